"""Mixes each row with its neighbour in the batch. A row keeps its own action and reward, so it dominates."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from usra_bench.contracts.learning import Augmentation

Minority = Annotated[float, Field(ge=0, le=0.5)]


class MixUp(Augmentation):
    """Blends in another observation, with a weight drawn evenly from 0 to `most`."""

    def __init__(self, *, most: Minority = 0.5) -> None:
        super().__init__()
        self.most = most

    def forward(self, images: Tensor) -> Tensor:
        weight = self.most * torch.rand(len(images), 1, 1, 1, device=images.device)
        return images.lerp(neighbours(images), weight)


class CutMix(Augmentation):
    """Takes a square from another observation, its share of the area drawn evenly from 0 to `most`."""

    def __init__(self, *, most: Minority = 0.5) -> None:
        super().__init__()
        self.most = most

    def forward(self, images: Tensor) -> Tensor:
        size = images.shape[-1]
        side = (size * (self.most * torch.rand(len(images), 1, device=images.device)).sqrt()).floor()
        corner = ((size - side + 1) * torch.rand(2, len(images), 1, device=images.device)).floor()
        offsets = torch.arange(size, device=images.device) - corner
        rows, columns = (offsets >= 0) & (offsets < side)
        inside = rows[:, :, None, None] & columns[:, None, :, None]
        return neighbours(images).movedim(1, -1).where(inside, images.movedim(1, -1)).movedim(-1, 1)


def neighbours(images: Tensor) -> Tensor:
    return torch.cat([images[1:], images[:1]]).contiguous(memory_format=torch.channels_last)
