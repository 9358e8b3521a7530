"""Charts in a terminal. Each line has its own sign, so that none depends on colour."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from math import floor, log10
from string import ascii_letters

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from usra_bench.report.model import Chart, Plot, one_line
from usra_bench.report.text_table import wrap
from usra_bench.wording import short

SIGNS = "●○▲▽■◇+x" + ascii_letters.replace("x", "")
COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
ROUND_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
HEIGHT = 13
AXIS = 6
NARROWEST, WIDEST = 38, 60


def chart_lines(chart: Chart, width: int) -> Iterator[Text]:
    signs = [Text(sign, colour) for _, sign, colour in zip(chart.labels, cycle(SIGNS), cycle(COLOURS))]
    points = [point for plot in chart.plots for series in plot.series.values() for point in series.items()]
    xs = [x for x, _ in points] or [0]
    x_range = (min(0, *xs), max(xs) or 1)
    top = _round_up(max((y.value for _, y in points), default=0))
    across = min(len(chart.plots), max(1, width // NARROWEST))
    each = max(2 * AXIS, min(width // across, WIDEST))
    yield Text(one_line(f"{chart.y_label} against {chart.x_label}"), "dim")
    for start in range(0, len(chart.plots), across):
        plots = [_plot_lines(plot, signs, x_range, top, each) for plot in chart.plots[start : start + across]]
        yield from (Text().join(parts) for parts in zip(*plots, strict=True))
    yield from _legend(chart.labels, signs, width)


def _plot_lines(
    plot: Plot, signs: list[Text], x_range: tuple[float, float], top: float, width: int
) -> list[Text]:
    columns = width - AXIS - 3
    cells: list[list[list[Text]]] = [[[] for _ in range(columns)] for _ in range(HEIGHT)]
    for sign, series in zip(signs, plot.series.values(), strict=True):
        if series:
            places = np.interp(list(series), x_range, (0, columns - 1))
            for column in range(round(places[0]), round(places[-1]) + 1):
                y = np.interp(column, places, [point.value for point in series.values()])
                cells[max(0, round(y / top * (HEIGHT - 1)))][column].append(sign)
    lines = [Text(set_cell_size(" " * (AXIS + 1) + one_line(plot.title), width), "bold")]
    for row in reversed(range(HEIGHT)):
        tick = f"{top * row / (HEIGHT - 1):g} ┤" if row % 3 == 0 else "│"
        # Where lines coincide they take turns, so that none is hidden.
        drawn = (here[column % len(here)] if here else " " for column, here in enumerate(cells[row]))
        lines.append(Text.assemble((tick.rjust(AXIS + 1), "dim"), *drawn, "  "))
    low, middle, high = (short(x) for x in (x_range[0], sum(x_range) / 2, x_range[1]))
    ticks = low.ljust(columns // 2 - len(middle) // 2) + middle
    axis = "└" + "".join(
        "┬" if column in (0, columns // 2, columns - 1) else "─" for column in range(columns)
    )
    for line in (axis, " " + ticks + high.rjust(columns - len(ticks))):
        lines.append(Text(set_cell_size(" " * AXIS + line, width), "dim"))
    return lines


def _legend(labels: Sequence[str], signs: Sequence[Text], width: int) -> Iterator[Text]:
    line = Text()
    for sign, label in zip(signs, labels, strict=True):
        for index, part in enumerate(wrap(one_line(label), width - 2)):
            if line and (index or line.cell_len + 2 + cell_len(part) > width):
                yield line
                line = Text()
            line += Text.assemble(" " if index else sign, f" {part}   ")
    yield line


def _round_up(value: float) -> float:
    """The least top of an axis that has four round steps."""
    if value <= 0:
        return 1
    unit = 10.0 ** floor(log10(value / 4))
    return next(4 * step * unit for step in ROUND_STEPS if round(value / 4 / unit, 9) <= step)
