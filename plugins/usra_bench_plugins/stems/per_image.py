"""Stems that see each of the stacked images alone."""

from typing import Annotated

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Stem
from usra_bench_plugins.layers import convolution


def separately(layers: nn.Module, images: Tensor) -> Tensor:
    """Applies `layers` to each RGB image. Gives [B, H, W, stacked, channels]: channels-last, once merged."""
    pixels = images.movedim(1, -1).unflatten(3, (-1, 3)).movedim(3, 1).flatten(0, 1)  # [B x stacked, H, W, 3]
    maps = layers(pixels.contiguous().movedim(-1, 1))
    return maps.unflatten(0, (len(images), -1)).permute(0, 3, 4, 1, 2)


class PerImage(Stem):
    """SimGRL's first layers: unpadded 3 x 3 convolutions with ReLU, the first with stride 2."""

    def __init__(self, *, layers: Annotated[int, Field(ge=1, le=64)] = 3, channels: PositiveInt = 16) -> None:
        super().__init__()
        self.layers = nn.Sequential(convolution(3, channels, stride=2), nn.ReLU(inplace=True))
        for _ in range(layers - 1):
            self.layers.extend([convolution(channels, channels), nn.ReLU(inplace=True)])

    def forward(self, images: Tensor) -> Tensor:
        return separately(self.layers, images).flatten(3).movedim(-1, 1)


class SoftMask(Stem):
    """MaDi's masker: padded 3 x 3 convolutions and a sigmoid give each pixel a factor."""

    def __init__(self, *, layers: Annotated[int, Field(ge=2, le=64)] = 3, channels: PositiveInt = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for inputs in [3] + [channels] * (layers - 2):
            self.layers.extend([convolution(inputs, channels, padding=1), nn.ReLU(inplace=True)])
        self.layers.extend([convolution(channels, 1, padding=1), nn.Sigmoid()])

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.movedim(1, -1).unflatten(3, (-1, 3))
        return (pixels * separately(self.layers, images)).flatten(3).movedim(-1, 1)
