from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from usra_bench.contracts.learning import Neck
from usra_bench_plugins.layers import convolution, linear

Depth = Annotated[int, Field(ge=0, le=64)]


class Branch(Neck):
    """PAD's layers that one task has to itself: 3 x 3 convolutions on a map, or linear layers on a vector.

    The convolutions are unpadded, unless that would cost the map more than half of its width.
    """

    def __init__(self, input_shape: tuple[int, ...], *, layers: Depth = 3) -> None:
        super().__init__()
        channels, *sides = input_shape
        padding = int(any(side < 4 * layers for side in sides))
        self.output_shape = (channels, *(side - 2 * layers * (1 - padding) for side in sides))
        self.layers = nn.ModuleList(
            convolution(channels, channels, padding=padding) if sides else linear(channels, channels)
            for _ in range(layers)
        )

    def forward(self, encoded: Tensor) -> Tensor:
        for layer in self.layers:
            encoded = layer(encoded.relu())
        return encoded
