from itertools import accumulate, pairwise
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from usra_bench.contracts.learning import Augmentation
from usra_bench.errors import InputError

Several = Annotated[list[Augmentation], Field(min_length=1)]


class Chain(Augmentation):
    """Applies each in turn."""

    def __init__(self, *, of: Several) -> None:
        super().__init__()
        self.steps = nn.Sequential(*of)

    def forward(self, images: Tensor) -> Tensor:
        return self.steps(images)


class Choice(Augmentation):
    """Gives each row one of several augmentations, in equal shares or by their `weights`.

    The rows of a batch are already in random order, so each augmentation takes a fixed run of them.
    """

    def __init__(self, *, of: Several, weights: list[PositiveFloat] | None = None) -> None:
        super().__init__()
        weights = weights or [1.0] * len(of)
        if len(weights) != len(of):
            raise InputError(f"there are {len(weights)} weights for {len(of)} augmentations", ("weights",))
        self.choices = nn.ModuleList(of)
        self.bounds = [total / sum(weights) for total in accumulate(weights, initial=0.0)]

    def forward(self, images: Tensor) -> Tensor:
        shares = [round(high * len(images)) - round(low * len(images)) for low, high in pairwise(self.bounds)]
        if min(shares) > 0:
            return torch.cat(
                [augment(rows) for augment, rows in zip(self.choices, images.split(shares), strict=True)]
            )
        # With too few rows to go round, compute every choice and draw one for each row.
        draw = torch.rand(len(images), 1, 1, 1, device=images.device)
        chosen, *others = (augment(images) for augment in self.choices)
        for low, other in zip(self.bounds[1:-1], others, strict=True):
            chosen = other.where(draw >= low, chosen)
        return chosen
