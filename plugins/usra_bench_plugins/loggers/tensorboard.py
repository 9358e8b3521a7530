"""Training metrics as TensorBoard events."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from usra_bench.contracts import Spec
from usra_bench.contracts.logger import Logger
from usra_bench.errors import InputError


class TensorBoard(Logger):
    """Writes each metric against frames, for `tensorboard --logdir` on the results folder."""

    @staticmethod
    def check(options: Spec) -> None:
        if find_spec("tensorboard") is None:
            raise InputError("the tensorboard logger needs an extra: pip install 'usra-bench[tensorboard]'")

    def __init__(self, folder: Path, run_name: str) -> None:
        # TensorBoard names a run after its folder.
        self.folder = folder / ("run-" + re.sub(r"[^\w.=,]+", "-", run_name)[:60])
        self.writer: Any = None

    def log(self, frames: int, values: Mapping[str, float]) -> None:
        if self.writer is None:
            from torch.utils.tensorboard import SummaryWriter

            # The purge hides what an interrupted attempt logged after its last checkpoint.
            self.writer = SummaryWriter(str(self.folder), purge_step=frames)
        for name, value in values.items():
            self.writer.add_scalar(name, value, frames)
        self.writer.flush()

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()
