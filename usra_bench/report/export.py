"""A report in every format, as files."""

from collections.abc import Iterator
from pathlib import Path

from usra_bench.errors import InputError
from usra_bench.report import data, figures
from usra_bench.report.latex import to_latex
from usra_bench.report.markdown import to_markdown
from usra_bench.report.model import Chart, Report
from usra_bench.report.page import to_html
from usra_bench.report.results import Results
from usra_bench.store.atomic import atomic_write

FIGURE_FORMATS = ("pdf", "png")


def export(results: Results, report: Report, folder: Path) -> Iterator[Path]:
    """Writes the files one by one, and gives the path of each."""
    for name, content in _files(results, report):
        try:
            with atomic_write(folder / name) as file:
                file.write(content)
        except OSError as error:
            raise InputError(f"cannot write {folder / name}: {error.strerror}.") from error
        yield folder / name


def _files(results: Results, report: Report) -> Iterator[tuple[str, bytes]]:
    texts = {
        "summary.json": data.to_json(results),
        "summary.csv": data.to_csv(data.Summary._fields, data.summaries(results)),
        "episodes.csv": data.to_csv(data.Episode._fields, data.episodes(results)),
        "curves.csv": data.to_csv(data.CurvePoint._fields, data.curve_points(results)),
        "report.md": to_markdown(report),
        "report.tex": to_latex(report),
        "report.html": to_html(report),
    }
    for ending, text in texts.items():
        yield report.file(ending), text.encode()
    for chart in report.blocks:
        if isinstance(chart, Chart):
            for suffix, content in zip(FIGURE_FORMATS, figures.draw(chart, FIGURE_FORMATS), strict=True):
                yield report.figure_file(chart, suffix), content
