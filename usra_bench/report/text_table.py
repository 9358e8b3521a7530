"""Tables in a terminal, ruled as in a paper. One too wide is cut into panels: no number is ever wrapped.

The lines are laid out here because rich's own table is too slow for a thousand rows, and has no heading
that spans its columns.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.text import Text

from usra_bench.report.model import Entry, Table, even_slices, one_line

GAP = 2
NARROWEST_LABEL = 14
WIDEST_PROSE = 24

Lines = list[str]


def table_lines(table: Table, width: int) -> Iterator[Text]:
    rows = table.rows
    stubs = [_widest([stub, *(row.labels[i] for row in rows)]) for i, stub in enumerate(table.stubs)]
    cells, widths = [], []
    for index, header in enumerate(table.columns):
        column = [row.entries[index] for row in rows]
        texts = [[one_line(entry.text)] for entry in column] if table.prose else _aligned(column)
        widest = _widest([line for cell in texts for line in cell])
        if table.prose:
            widest = min(widest, max(WIDEST_PROSE, (width - sum(stubs)) // len(table.columns) - GAP))
        # A long header wraps, between its words if it can.
        unbroken = [header] if _widest([header]) <= NARROWEST_LABEL else header.split()
        widths.append(max(widest, min(_widest(unbroken), WIDEST_PROSE)))
        cells.append(texts)

    # The longest labels give way first, down to a width that is still readable.
    longest = stubs.index(max(stubs))
    others = sum(stubs) - stubs[longest] + GAP * (len(stubs) - 1)
    floor = min(stubs[longest], NARROWEST_LABEL)
    if others + floor + sum(widths) + GAP * len(widths) > width:  # Panels are needed in any case.
        floor = min(stubs[longest], width * 2 // 5)
    for panel in _panels(widths, width - others - floor):
        room = width - others - sum(widths[panel]) - GAP * len(widths[panel])
        label_widths = [max(min(w, room), floor) if i == longest else w for i, w in enumerate(stubs)]
        yield from _panel_lines(table.panel(panel), cells[panel], label_widths, widths[panel], width)


def _panels(widths: Sequence[int], room: int) -> list[slice]:
    """The fewest that fit, with the columns shared evenly."""
    for count in range(1, len(widths) + 1):
        panels = even_slices(len(widths), count)
        if all(sum(GAP + width for width in widths[panel]) <= room for panel in panels):
            break
    return panels


def _panel_lines(
    table: Table, cells: Sequence[Sequence[Lines]], stubs: list[int], columns: list[int], page: int
) -> Iterator[Text]:
    widths = [*stubs, *columns]
    spare = page - sum(widths)
    gap = max(GAP, min(2 * GAP, spare // (len(widths) - 1)))
    total = sum(widths) + gap * (len(widths) - 1)

    def lines(texts: Sequence[Lines], styles: Sequence[str]) -> Iterator[Text]:
        wrapped = [
            [part for line in cell for part in wrap(line, w)] for cell, w in zip(texts, widths, strict=True)
        ]
        for parts in zip_longest(*wrapped, fillvalue=""):
            line = Text()
            for index, (part, width, style) in enumerate(zip(parts, widths, styles, strict=True)):
                padding = width - cell_len(part)
                before = 0 if table.prose or index < len(stubs) else (padding + 1) // 2
                line.append(" " * before + part + " " * (padding - before + gap), style)
            yield line

    yield Text("━" * total, "dim")
    yield from lines([[one_line(text)] for text in (*table.stubs, *table.columns)], ["bold"] * len(widths))
    row_cells = zip(*cells, strict=True)
    for heading, rows in table.groups:
        yield Text("─" * total, "dim")
        if heading:
            yield from (Text(line, "bold cyan") for line in wrap(one_line(heading), page))
        for labels, entries in rows:
            texts = [*([one_line(label)] for label in labels), *next(row_cells)]
            if any(entry.text for entry in entries):  # A row may have nothing in this panel.
                yield from lines(texts, [""] * len(labels) + [_style(entry) for entry in entries])
    yield Text("━" * total, "dim")


def _aligned(column: Sequence[Entry]) -> list[Lines]:
    """Values under values and spreads under spreads. A mark stays beside what it marks."""
    text, spread, marks = (_widest(parts) for parts in zip(*(entry[:3] for entry in column), strict=True))
    cells = []
    for entry in column:
        sign, _, size = entry.spread.rpartition(" ")
        spaced = f"{sign} {size.rjust(spread - 2)}" if sign else size.rjust(spread)
        rest = f" {spaced}" * bool(entry.spread) + entry.marks
        line = one_line(entry.text).rjust(text) + rest.ljust(bool(spread) + spread + marks)
        cells.append([line, entry.below] if entry.below else [line])
    return cells


def _style(entry: Entry) -> str:
    return "bold green" if entry.strong else "yellow" if entry.marks else ""


def _widest(texts: Sequence[str]) -> int:
    return max((cell_len(one_line(text)) for text in texts), default=0)


def wrap(text: str, width: int) -> Lines:
    """Breaks at spaces, or failing that after punctuation, counting terminal cells and not characters."""
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        parts = [word] if cell_len(word) <= width else re.findall(r"[^./=]*[./=]|[^./=]+", word)
        for index, part in enumerate(parts):
            joined = lines[-1] + " " * (index == 0) + part
            if lines[-1] and cell_len(joined) <= width:
                lines[-1] = joined
            else:
                lines += chop_cells(part, width)
    return lines[1:]
