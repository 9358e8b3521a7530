from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from usra_bench.contracts.learning import Augmentation

Amount = Annotated[float, Field(ge=0, le=1)]


class ColorJitter(Augmentation):
    """Turns the hue by up to `hue` of a turn either way, then scales saturation, contrast and brightness."""

    def __init__(
        self,
        *,
        hue: Amount = 7 / 18,
        saturation: Amount = 0.1,
        contrast: Amount = 0.1,
        brightness: Amount = 0.1,
    ) -> None:
        super().__init__()
        self.hue, self.saturation, self.contrast, self.brightness = hue, saturation, contrast, brightness

    def forward(self, images: Tensor) -> Tensor:
        hue, saturation, contrast, brightness = (
            2 * torch.rand(4, len(images), 1, 1, 1, 1, device=images.device) - 1
        )
        rgb = turn_hue(images.contiguous().unflatten(1, (-1, 3)), self.hue * hue)  # [B, stacked, 3, H, W]
        grey = 0.299 * rgb[:, :, :1] + 0.587 * rgb[:, :, 1:2] + 0.114 * rgb[:, :, 2:]
        rgb = grey.lerp(rgb, 1 + self.saturation * saturation)
        rgb = grey.mean((1, 3, 4), keepdim=True).lerp(rgb, 1 + self.contrast * contrast)
        return (rgb * (1 + self.brightness * brightness)).clamp(0, 1).flatten(1, 2)


def turn_hue(rgb: Tensor, turns: Tensor) -> Tensor:
    """Adds to HSV's hue, keeping its saturation and value."""
    red, green, blue = rgb.chunk(3, dim=2)
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    sixths = torch.where(
        value == red,
        green - blue,
        torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    ) / chroma.clamp(min=1e-12)
    k = (torch.arange(5, 0, -2, device=rgb.device)[:, None, None] + (sixths + 6 * turns)) % 6
    return value - chroma * k.minimum(4 - k).clamp(0, 1)
