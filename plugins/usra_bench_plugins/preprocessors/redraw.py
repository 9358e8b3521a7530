"""Draws the body alone, whatever its colours and its background."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from usra_bench.contracts import Spec
from usra_bench.contracts.learning import Preprocessor
from usra_bench_plugins.augmentations.overlay import Fraction
from usra_bench_plugins.imagery import SHAPES
from usra_bench_plugins.preprocessors.disguise import Disguise
from usra_bench_plugins.preprocessors.finder import BodyFinder
from usra_bench_plugins.preprocessors.following import follow


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (kernel - 1) // 2
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation), nn.ReLU(inplace=True))


class Drawer(nn.Module):
    """A small U-Net, from images [B, 3, H, W] to the logits [B, 1, H / 2, W / 2] of their drawings."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.fine, self.coarse = _layer(3, channels, 4, 2), _layer(channels, wide, 3, 2)
        self.context = nn.Sequential(_layer(wide, wide, 3, 2), _layer(wide, wide, 3, dilation=2))
        self.merge, self.refine = _layer(wide, channels, 3), _layer(channels, channels, 3)
        self.out = nn.Conv2d(channels, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(((images - 0.45) * 4).contiguous(memory_format=torch.channels_last))
        coarse = self.coarse(fine)
        coarse = self.merge(coarse + interpolate(self.context(coarse), coarse.shape[2:]))
        return self.out(self.refine(fine + interpolate(coarse, fine.shape[2:]))) - 3  # Most is black.


class Redraw(Preprocessor):
    """Draws the body in grey on black, at half the size. The loss `redrawing` teaches it to.

    Until then it cuts out whatever lies `threshold` standard deviations from the first images' common
    colours, which works on the training scene alone. From then on a network draws it. So that the agent gets
    used to that network's mistakes, the share `practice` of the images that a run collects are disguised.

    It moves the drawing to keep the body within `slack` of its pixels of the middle. Null moves nothing.
    """

    is_trained: Tensor

    def __init__(
        self,
        image_size: int,
        *,
        threshold: PositiveFloat = 7.0,
        channels: Annotated[int, Field(ge=1, le=256)] = 16,
        practice: Fraction = 1.0,
        slack: NonNegativeFloat | None = 2.0,
    ) -> None:
        super().__init__()
        self.finder, self.disguise, self.drawer = (
            BodyFinder(threshold),
            Disguise(image_size),
            Drawer(channels),
        )
        self.practice, self.slack = practice, slack
        self.register_buffer("is_trained", torch.tensor(False))

    @staticmethod
    def imagery(options: Spec, assets: str) -> str | None:
        return SHAPES

    def start(self, images: Tensor) -> None:
        self.finder.fit(images)

    @staticmethod
    def cut_out(images: Tensor, mask: Tensor) -> Tensor:
        """Returns the drawing [B, 1, H / 2, W / 2] of the body under `mask`."""
        return avg_pool2d(images.amax(1, keepdim=True) * mask, 2)

    def reference(self, images: Tensor) -> Tensor:
        return self._place(self.cut_out(images, self.finder(images)))

    def forward(self, images: Tensor) -> Tensor:
        if images.is_meta or not self.is_trained:
            return self.reference(images)
        if self.training:
            is_disguised = torch.rand(len(images), 1, 1, 1, device=images.device) < self.practice
            images = self.disguise(images, self.finder(images), self.finder.tone).where(is_disguised, images)
        return self._place(self.drawer(images).float().sigmoid())

    def _place(self, drawings: Tensor) -> Tensor:
        return drawings if self.slack is None else follow(drawings, self.slack)
