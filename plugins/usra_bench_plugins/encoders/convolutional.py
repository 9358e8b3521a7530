from typing import Annotated, cast

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Encoder
from usra_bench.errors import InputError
from usra_bench_plugins.kernels.convolutions import convolve
from usra_bench_plugins.layers import convolution

Sizes = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=64)]


def first_stride(stride: int, input_shape: tuple[int, int, int], image_size: int) -> int:
    """A stem that has already halved the images takes the place of the first layer's stride."""
    return 1 if 2 * input_shape[-1] <= image_size else stride


def standardize(x: Tensor) -> Tensor:
    """Scales each channel of [B, C, H, W] to a mean of 0 and a variance of 1, keeping its memory layout."""
    x = x - x.mean((2, 3), keepdim=True)
    return x * (x.square().mean((2, 3), keepdim=True) + 1e-5).rsqrt()


class Deep(Encoder):
    """Unpadded 3 x 3 convolutions, the first with stride 2. The defaults are the paper's encoder."""

    replaceable = True

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        image_size: int,
        *,
        layers: Annotated[int, Field(ge=1, le=64)] = 11,
        channels: PositiveInt = 32,
        centred: bool = False,
        final_relu: bool = False,
    ) -> None:
        super().__init__()
        self.centred, self.final_relu = centred, final_relu
        self.first = convolution(input_shape[0], channels, stride=first_stride(2, input_shape, image_size))
        self.rest = nn.ModuleList(convolution(channels, channels) for _ in range(layers - 1))

    def forward(self, images: Tensor) -> Tensor:
        x = convolve(images - 0.5 if self.centred else images, self.first, self.rest)
        return x.relu() if self.final_relu else x


class Small(Encoder):
    """A few strided convolutions with ReLU, on centred pixels: many times cheaper than `deep`.

    `normalized` standardises each channel of the first map, which gets a very short run learning sooner.
    The first layer reads `(pixel - centre) * gain`. With `changes`, it reads that of the newest image alone,
    and the differences between successive images, times `changes` and `gain`.
    """

    replaceable = True

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        image_size: int,
        stacked_images: int = 1,
        *,
        channels: Sizes = (16, 32, 32),
        kernels: Sizes = (3, 3, 3),
        strides: Sizes = (2, 2, 1),
        normalized: bool = False,
        final_relu: bool = True,
        centre: float = 0.5,
        gain: PositiveFloat = 1.0,
        changes: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__()
        self.normalized, self.final_relu, self.centre, self.gain = normalized, final_relu, centre, gain
        self.changes, self.colours = changes, max(1, input_shape[0] // stacked_images)
        if not len(channels) == len(kernels) == len(strides):
            raise InputError("channels, kernels and strides need one value for each layer", ("channels",))
        strides = (first_stride(strides[0], input_shape, image_size), *strides[1:])
        sizes = zip((input_shape[0], *channels[:-1]), channels, kernels, strides, strict=True)
        self.layers = nn.ModuleList(nn.Conv2d(*size) for size in sizes)
        for name, parameter in self.named_parameters():
            with torch.no_grad():
                nn.init.orthogonal_(parameter, 2**0.5) if name.endswith("weight") else parameter.zero_()

    def forward(self, images: Tensor) -> Tensor:
        first, *rest = cast(list[nn.Conv2d], self.layers)
        # Centring and differencing go into the first layer's weights, which saves passes over the pixels.
        weight = self.gain * first.weight
        if self.changes:
            on_changes, on_newest = self.changes * weight[:, : -self.colours], weight[:, -self.colours :]
            none = torch.zeros_like(on_newest)
            weight = torch.cat([none, on_changes], dim=1) - torch.cat([on_changes, -on_newest], dim=1)
        bias = cast(Tensor, first.bias) - self.centre * weight.sum((1, 2, 3))
        x = torch.conv2d(images, weight, bias, first.stride)
        if self.normalized:
            x = standardize(x)
        for layer in rest:
            x = layer(x.relu())
        return x.relu() if self.final_relu else x
