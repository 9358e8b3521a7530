"""The contract for sending training metrics elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from usra_bench.contracts import Component, Spec


class Logger(Component, ABC):
    """Receives one run's metrics. May ask for `folder` (a Path of its own) and `run_name`."""

    kind = "logger"

    @staticmethod
    def check(options: Spec) -> None:
        """Called before any training. Raises InputError, with the remedy, if it could not log."""

    @abstractmethod
    def log(self, frames: int, values: Mapping[str, float]) -> None:
        """After a resume, `frames` may go back to the last checkpoint."""

    def close(self) -> None:
        """Called when the run ends or stops."""
