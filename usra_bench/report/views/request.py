"""What a reader asks of the views."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from usra_bench.errors import InputError


@dataclass(frozen=True)
class Request:
    show: Collection[str] = ()
    baseline: str | None = None
    """By default the suite's first method."""
    budgets: Sequence[int] = ()
    """Frames at which to read the curves."""
    target: float | None = None
    """The return to reach."""
    outside: Sequence[Path] = ()
    """CSV files of results from elsewhere."""

    @property
    def views(self) -> set[str]:
        """Those asked for by name, or by giving one of their settings."""
        implied = {
            "differences": self.baseline is not None,
            "efficiency": self.budgets or self.target is not None,
            "outside": self.outside,
        }
        return {*self.show, *(view for view, wanted in implied.items() if wanted)}


class NotApplicable(InputError):
    """The suite has nothing for this view. It is an error only if the view was asked for."""
