"""How numbers and lists are written."""

from collections.abc import Iterable


def number(value: float, digits: int = 0, *, signed: bool = False) -> str:
    rounded = round(value, digits)
    return f"{rounded:{'+' if signed else ''}.{digits}f}" if rounded else f"{0:.{digits}f}"


def short(value: float) -> str:
    """2M for 2,000,000, with no loss of digits."""
    for least, unit, suffix in ((1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if value >= least and value % (unit / 100) == 0:
            return f"{value / unit:g}{suffix}"
    return f"{value:,.10g}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], limit: int = 8, separator: str = ", ") -> str:
    """Each item once, and no more than `limit` of them."""
    names = list(dict.fromkeys(map(str, items)))
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return separator.join(names[:limit]) + rest


def sentence(text: str) -> str:
    return text.strip().removesuffix(".") + "."
