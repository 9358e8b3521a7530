"""A report in a terminal. A table too wide is cut into panels, so that no number is ever wrapped."""

from collections.abc import Sequence
from itertools import zip_longest

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from usra_bench.report.model import Entry, Report, Table, one_line
from usra_bench.report.results import Results
from usra_bench.report.views import Request, compose

WIDEST_CAPTION = 100
SHORT_TEXT, LONGEST_WORD = 14, 24
ASCII_SIGNS = str.maketrans("─†‡§¶°◊‖", "-^#$&~@|")
"""For a terminal or a job's log that is not in UTF-8."""
RULES = box.Box(str(box.SIMPLE_HEAD), ascii=True)  # Or rich would draw a grid there.


def print_report(results: Results, console: Console) -> None:
    """Prints the views that are always shown."""
    report = compose(results, Request())
    print(render(report, console), end="", file=console.file, flush=True)


def render(report: Report, console: Console | None = None) -> str:
    console = console or Console()
    with console.capture() as capture:
        for table in (block for block in report.blocks if isinstance(block, Table)):
            console.print(Text(f"\n{one_line(table.title)}", "bold"))
            for index, panel in enumerate(_fitted(table, console.width)):
                console.line(min(index, 1))
                console.print(_to_rich(panel))
            for line in table.caption:
                console.print(Text(one_line(line), "dim"), width=WIDEST_CAPTION)
    text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    if console.options.ascii_only:
        text = text.replace("± ", "+-").translate(ASCII_SIGNS)
    return text.encode(console.encoding, "replace").decode(console.encoding)


def _fitted(table: Table, width: int) -> list[Table]:
    """Returns the fewest panels that fit."""
    labels = zip_longest(table.stubs, *(row.labels for row in table.rows), fillvalue="")
    room = width + 1 - sum(1 + table.prose + _wrapped_width(column) for column in labels)
    widths = [1 + table.prose + _column(table, index)[0] for index in range(len(table.columns))]
    for count in range(1, len(widths)):
        panels, remaining = table.panels(count), iter(widths)
        if all(sum(next(remaining) for _ in panel.columns) <= room for panel in panels):
            return panels
    return table.panels(len(widths))


def _to_rich(table: Table) -> RichTable:
    # Numbers bring their own spaces, since rich's padding doubles the time of a long table.
    padding = (0, int(table.prose), 0, 0)
    rich = RichTable(box=RULES, show_edge=False, padding=padding, pad_edge=False, header_style="bold")
    columns = [_column(table, index) for index in range(len(table.columns))]
    for stub in _labels(table.stubs):
        rich.add_column(stub, overflow="fold")
    for header, (width, _) in zip(map(one_line, table.columns), columns, strict=True):
        if table.prose:
            rich.add_column(Text(header), overflow="fold")
        else:
            rich.add_column(Text(header), width=width, justify="center", overflow="fold")
    cells = zip(*(texts for _, texts in columns), strict=True)
    for labels, entries in table.rows:
        texts = _labels(labels, "" if entries else "bold cyan")
        rich.add_row(*texts, *(next(cells) if entries else ()))
    return rich


def _labels(labels: Sequence[str], style: str = "") -> list[Text]:
    """Gives each label but the last a space, to set it off from the next."""
    return [Text(one_line(label), style) for label in [*(f"{label} " for label in labels[:-1]), labels[-1]]]


def _column(table: Table, index: int) -> tuple[int, list[Text]]:
    """Returns the least width of a column, and its cells, padded so that values stand under values."""
    entries = [row.entries[index] for row in table.rows if row.entries]
    header = _wrapped_width([table.columns[index]])
    if table.prose:
        texts = [one_line(entry.text) for entry in entries]
        return max(header, _wrapped_width(texts)), list(map(Text, texts))
    tails = [(entry.spread and f" {entry.spread}") + entry.marks for entry in entries]
    left, right = _widest([entry.text for entry in entries]), _widest(tails)
    width = 1 + max(left + right, header, _widest([entry.below for entry in entries]))

    def cell(entry: Entry, tail: str) -> Text:
        lines = [one_line(entry.text).rjust(left) + tail.ljust(right), *filter(None, [entry.below])]
        style = "bold green" if entry.strong else "yellow" if entry.marks else ""
        return Text("\n".join(" " + line.center(width - 1) for line in lines), style, justify="left")

    return width, list(map(cell, entries, tails))


def _wrapped_width(texts: Sequence[str]) -> int:
    """Returns how narrow a column of words may get, to make room for numbers."""
    longest_word = _widest(" ".join(texts).split())
    return min(_widest(texts), max(SHORT_TEXT, min(longest_word, LONGEST_WORD)))


def _widest(texts: Sequence[str]) -> int:
    return max(map(cell_len, texts), default=0)
