from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from usra_bench.contracts.learning import Augmentation


class Cutout(Augmentation):
    """Blacks out a square at a random place. Its side is `share` of the image's."""

    def __init__(self, *, share: Annotated[float, Field(gt=0, le=1)] = 0.3) -> None:
        super().__init__()
        self.share = share

    def forward(self, images: Tensor) -> Tensor:
        size = images.shape[-1]
        side = round(self.share * size)
        corners = torch.randint(size - side + 1, (2, len(images), 1), device=images.device)
        offsets = torch.arange(size, device=images.device) - corners  # [2, B, size]
        rows, columns = (offsets >= 0) & (offsets < side)
        return images.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], 0)
