"""A report in GitHub's Markdown."""

import re
from collections.abc import Iterator, Sequence

from usra_bench.report.model import Chart, Entry, Report, Table, one_line


def to_markdown(report: Report) -> str:
    parts = []
    for block in report.blocks:
        if isinstance(block, Table):
            body, caption = "\n".join(_table(block)), block.caption
        elif isinstance(block, Chart):
            body, caption = (
                f"![{escape(block.title)}]({report.figure_file(block, 'png')})",
                block.figure_caption,
            )
        else:
            continue
        parts += [f"## {escape(block.title)}", body, *map(escape, caption)]
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    """An underscore inside a word means nothing, and is left readable."""
    text = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text).strip())
    return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", text)  # Or it would start a list.


def _table(table: Table) -> Iterator[str]:
    yield _row([escape(header) for header in (*table.stubs, *table.columns)])
    yield _row([":--"] * len(table.stubs) + [":--" if table.prose else "--:"] * len(table.columns))
    for heading, rows in table.groups:
        if heading:
            yield _row([f"**{escape(heading)}**", *[""] * (len(table.stubs) + len(table.columns) - 1)])
        for labels, entries in rows:
            yield _row([*map(escape, labels), *map(_entry, entries)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _entry(entry: Entry) -> str:
    text = f"**{escape(entry.text)}**" if entry.strong else escape(entry.text)
    return " ".join(filter(None, [text, escape(entry.spread), escape(entry.below), escape(entry.marks)]))
