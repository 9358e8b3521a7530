"""Tells the body from the background by the images alone, and changes both."""

from pathlib import Path

import torch
from pydantic import PositiveFloat
from torch import Tensor

from usra_bench.contracts.learning import Augmentation
from usra_bench_plugins.augmentations.overlay import Backdrops, Fraction, Overlay

LEAST_SPREAD = 0.03
"""Differences of colour this small never count, however plain the background is."""


class ReplaceBackground(Augmentation):
    """Puts a picture behind the body, and moves the body up to `recolour` of the way to a random colour.

    The background is whatever has the batch's common colours, so it must cover most of the image. A pixel
    is body if its colour lies about `threshold` standard deviations from those. See `overlay` for the rest.
    """

    revised = staticmethod(Overlay.revised)
    files = staticmethod(Overlay.files)
    imagery = staticmethod(Overlay.imagery)

    def __init__(
        self,
        image_size: int,
        *,
        photographs: Path | None = None,
        slide: Fraction = 0.05,
        threshold: PositiveFloat = 5.0,
        recolour: Fraction = 1.0,
    ) -> None:
        super().__init__()
        self.backdrops = Backdrops(image_size, photographs, slide)
        self.threshold, self.recolour = threshold, recolour

    def forward(self, images: Tensor) -> Tensor:
        rgb = images.contiguous().unflatten(1, (-1, 3))  # [B, stacked, 3, H, W]
        strictness, amount = torch.rand(2, len(images), 1, 1, 1, 1, device=images.device)
        colour, dark, light = torch.rand(3, len(images), 1, 3, 1, 1, device=images.device)
        # No one threshold is right for every outline, so the policy learns to depend on none.
        mask = body_mask(rgb, self.threshold * (0.75 + 0.5 * strictness))
        amount = self.recolour * amount
        body = ((1 - amount) * rgb).addcmul_(rgb.amax(2, keepdim=True), amount * (0.1 + 1.1 * colour))
        # A tint for each row keeps a finite bank of pictures from being learned by heart.
        dark, light = 0.4 * dark - 0.2, 0.7 + 0.6 * light
        scene = self.backdrops(images).float().mul_((light - dark) / 255).add_(dark).lerp_(body, mask)
        return scene.clamp_(0, 1).flatten(1, 2).contiguous(memory_format=torch.channels_last)


def body_mask(rgb: Tensor, threshold: Tensor | float) -> Tensor:
    """[B, stacked, 1, H, W], rising from 0 to 1 around the threshold."""
    step = max(1, rgb.shape[-1] // 12)
    mean, precision = common_colours(rgb[:32, -1, :, ::step, ::step].movedim(1, 0).flatten(1))
    distances = squared_distances(rgb.flatten(3), mean, precision).view_as(rgb[:, :, :1])
    return soft_threshold(distances, threshold)


def soft_threshold(distances: Tensor, threshold: Tensor | float) -> Tensor:
    """Takes squared distances to a mask that is one half at `threshold` standard deviations."""
    return (distances * (2 / threshold**2)).sub_(1.5).clamp_(0, 1)


def common_colours(colours: Tensor) -> tuple[Tensor, Tensor]:
    """The mean [3, 1] and the inverse covariance of colours [3, N], refitted without their outliers."""
    floor = LEAST_SPREAD**2 * torch.eye(3, device=colours.device)

    def fit(weights: Tensor) -> tuple[Tensor, Tensor]:
        weights = weights / weights.sum()
        mean = (weights * colours).sum(1, keepdim=True)
        centred = colours - mean
        return mean, _inverse((weights * centred * centred[:, None]).sum(2) + floor)

    estimate = fit(torch.ones_like(colours[0]))
    # The first cut is close, because the body has stretched the first fit towards itself.
    for deviations in (2, 3):
        estimate = fit((squared_distances(colours, *estimate) < deviations**2).float())
    return estimate


def squared_distances(colours: Tensor, mean: Tensor, precision: Tensor) -> Tensor:
    """Mahalanobis's, from [..., 3, N] to [..., N], term by term so that a compiler can fuse it."""
    red, green, blue = (colours - mean).unbind(-2)
    p = 2 * precision.triu() - precision.diag().diag()
    total = (p[0, 0] * red).addcmul_(p[0, 1], green).addcmul_(p[0, 2], blue).mul_(red)
    return total.addcmul_((p[1, 1] * green).addcmul_(p[1, 2], blue), green).addcmul_(p[2, 2] * blue, blue)


def _inverse(symmetric: Tensor) -> Tensor:
    """By cofactors, since torch.linalg.inv waits for the device."""
    cofactors = torch.linalg.cross(symmetric.roll(-1, 0), symmetric.roll(-2, 0))
    return cofactors / (cofactors[0] * symmetric[0]).sum()
