from math import radians
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import grid_sample

from usra_bench.contracts.learning import Augmentation
from usra_bench_plugins.augmentations.color_jitter import Amount
from usra_bench_plugins.augmentations.windows import RandomShift


class RandomRotation(Augmentation):
    """Turns about the centre by up to `degrees` either way, bilinearly, repeating the edge."""

    def __init__(self, *, degrees: Annotated[float, Field(ge=0, le=180)] = 180.0) -> None:
        super().__init__()
        self.limit = radians(degrees)

    def forward(self, images: Tensor) -> Tensor:
        angle = self.limit * (2 * torch.rand(len(images), 1, 1, device=images.device) - 1)
        x = torch.linspace(-1, 1, images.shape[-1], device=images.device)
        y, cos, sin = x[:, None], angle.cos(), angle.sin()
        grid = torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1)
        turned = grid_sample(images, grid, padding_mode="border", align_corners=True)
        return turned.clamp_(0, 1).contiguous(memory_format=torch.channels_last)


class RandomTranslation(RandomShift):
    """A `random_shift` by up to `reach` of the width, at any image size. The default is 16 px of 84."""

    def __init__(self, image_size: int, *, reach: Amount = 0.19) -> None:
        super().__init__(pad=round(reach * image_size))
