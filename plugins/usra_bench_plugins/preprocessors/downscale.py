from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d

from usra_bench.contracts.learning import Preprocessor


class Downscale(Preprocessor):
    """Averages each square of `factor` pixels a side."""

    def __init__(self, *, factor: PositiveInt = 2) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, images: Tensor) -> Tensor:
        return avg_pool2d(images, self.factor)
