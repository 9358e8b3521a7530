"""Samplers of the replay."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from usra_bench.contracts.optimization import Sampler
from usra_bench.hookspecs import Components


class Recent(Sampler):
    """Draws the n-th oldest transition in proportion to n to the `power`, and weighs all errors alike."""

    newest: Tensor

    def __init__(self, *, power: NonNegativeFloat = 2.0) -> None:
        super().__init__()
        self.power = power
        self.register_buffer("newest", torch.zeros((), dtype=torch.int64))

    def added(self, rows: Tensor, progress: float) -> None:
        self.newest.copy_(rows[-1])

    def draw(self, count: int, size: Tensor) -> tuple[Tensor, Tensor]:
        rank = torch.rand(count, device=size.device) ** (1 / (1 + self.power))
        return (self.newest - ((1 - rank) * size).long()) % size, torch.ones_like(rank)


COMPONENTS: Components = {"recent": Recent}
