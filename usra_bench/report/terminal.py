"""A report in a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from usra_bench.report.model import Report, Table, one_line
from usra_bench.report.results import Results
from usra_bench.report.text_table import table_lines, wrap
from usra_bench.report.views.returns import main_table
from usra_bench.store import Store
from usra_bench.store.records import Manifest

WIDEST_CAPTION = 100


def print_report(store: Store, manifest: Manifest, console: Console) -> None:
    """The main table and its caption."""
    show(Report(manifest.title, [main_table(Results(store, manifest))]), console)


def show(report: Report, console: Console) -> None:
    for block in report.blocks:
        if isinstance(block, Table):
            console.print(Text("\n").join(_lines(block, console.width)), soft_wrap=True)


def _lines(block: Table, width: int) -> Iterator[Text]:
    yield Text()
    yield from (Text(line, "bold") for line in wrap(one_line(block.title), width))
    yield from table_lines(block, width)
    for paragraph in block.caption:
        yield from (Text(line, "dim") for line in wrap(one_line(paragraph), min(width, WIDEST_CAPTION)))
