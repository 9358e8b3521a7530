from itertools import pairwise

from pydantic import PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Encoder


class Residual(Encoder):
    """For each of `channels`, a convolution that halves the image and then a residual one."""

    def __init__(
        self, input_shape: tuple[int, int, int], *, channels: tuple[PositiveInt, ...] = (16, 32, 32)
    ) -> None:
        super().__init__()
        sizes = pairwise((input_shape[0], *channels))
        self.halving = nn.ModuleList(nn.Conv2d(*size, 3, stride=2, padding=1) for size in sizes)
        self.residual = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in channels)

    def forward(self, images: Tensor) -> Tensor:
        x = images - 0.5
        for halving, residual in zip(self.halving, self.residual, strict=True):
            x = halving(x)
            x = (x + residual(x.relu())).relu()
        return x
