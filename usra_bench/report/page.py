"""A report as one HTML page that holds its own styles and images, and runs no script."""

import base64
import html
from collections.abc import Iterator
from pathlib import Path

from usra_bench.report import figures
from usra_bench.report.model import Block, Chart, Entry, Gallery, Report, Table, one_line

IMAGE_BYTES = 50_000_000
"""A gallery embeds no more than this, so that a browser can still open the page."""


def to_html(report: Report) -> str:
    titles = ["Returns", *(block.title for block in report.blocks[1:])]
    links = [f'<a href="#part-{index}">{escape(title)}</a>' for index, title in enumerate(titles)]
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(report.title)}</title>",
        f"<style>\n{Path(__file__).with_name('page.css').read_text(encoding='utf-8')}</style>",
        f"<h1>{escape(report.title)}</h1>",
        f"<nav>{' '.join(links)}</nav>",
    ]
    for index, (title, block) in enumerate(zip(titles, report.blocks, strict=True)):
        lines += [f'<section id="part-{index}">', f"<h2>{escape(title)}</h2>", *_block(block), "</section>"]
    return "\n".join([*lines, "</html>\n"])


def escape(text: str) -> str:
    return html.escape(one_line(text))


def _block(block: Block) -> Iterator[str]:
    caption = block.caption
    if isinstance(block, Table):
        yield from _table(block)
    elif isinstance(block, Chart):
        yield _image(figures.draw(block, ["svg"])[0], "svg+xml", block.title, "chart")
        caption = block.figure_caption
    else:
        yield from _gallery(block)
    yield from (f'<p class="caption">{escape(paragraph)}</p>' for paragraph in caption)


def _table(table: Table) -> Iterator[str]:
    columns = zip(*(row.entries for row in table.rows), strict=True)
    widths = [(max(len(e.text) for e in column), max(len(_rest(e)) for e in column)) for column in columns]
    headers = [f'<th scope="col" class="stub">{escape(stub)}</th>' for stub in table.stubs]
    headers += [f'<th scope="col">{escape(column)}</th>' for column in table.columns]
    yield f'<div class="scroll"><table class="{"prose" if table.prose else "numbers"}">'
    yield f"<thead><tr>{''.join(headers)}</tr></thead>"
    for heading, rows in table.groups:
        yield "<tbody>"
        if heading:
            yield f'<tr><th scope="rowgroup" colspan="{len(headers)}">{escape(heading)}</th></tr>'
        for labels, entries in rows:
            cells = [f'<th scope="row">{escape(label)}</th>' for label in labels]
            for entry, width in zip(entries, widths, strict=True):
                cells.append(f"<td>{escape(entry.text) if table.prose else _entry(entry, *width)}</td>")
            yield f"<tr>{''.join(cells)}</tr>"
        yield "</tbody>"
    yield "</table></div>"


def _entry(entry: Entry, text_width: int, rest_width: int) -> str:
    text = f"<strong>{escape(entry.text)}</strong>" if entry.strong else escape(entry.text)
    return (
        f'<span class="value" style="min-width:{text_width}ch">{text}</span>'
        f'<span class="rest" style="width:{rest_width}ch">{escape(_rest(entry))}</span>'
        + (f'<span class="below">{escape(entry.below)}</span>' if entry.below else "")
    )


def _rest(entry: Entry) -> str:
    return (entry.spread and f" {entry.spread}") + entry.marks


def _gallery(gallery: Gallery) -> Iterator[str]:
    room = IMAGE_BYTES
    for heading, strip in gallery.strips.items():
        yield f"<h3>{escape(heading)}</h3>"
        room -= sum(path.stat().st_size for path in strip.values())
        if room < 0:
            folder = "/".join(next(iter(strip.values())).parts[-4:-1])
            yield f'<p class="caption">Left out to keep the page small. See {escape(folder)}.</p>'
            continue
        yield '<div class="strip">'
        for label, path in strip.items():
            kind = path.suffix.removeprefix(".")
            image = _image(path.read_bytes(), kind, f"{heading}: {label}", kind)
            yield f"<figure>{image}<figcaption>{escape(label)}</figcaption></figure>"
        yield "</div>"


def _image(data: bytes, kind: str, description: str, style: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img class="{style}" alt="{escape(description)}" src="{source}">'
