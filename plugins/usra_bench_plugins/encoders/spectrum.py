"""A fixed code for a drawing of a body: its coarse shape, its place, and how both change."""

from math import pi
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from usra_bench.contracts.learning import Encoder

FAINTEST = 0.3
"""Added to a drawing's total brightness, so that an empty one has its centre in the middle."""


class Spectrum(Encoder):
    """The lowest `frequencies` of each image's cosine transform, taken around its centre of brightness.

    It is meant for a body on black, whose shape it tells apart from its place. It has no weights, so each
    observation is encoded once. Its channels are the changes from image to image, and then the newest image.
    """

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        stacked_images: int,
        *,
        frequencies: Annotated[int, Field(ge=2, le=256)] = 10,
    ) -> None:
        super().__init__()
        self.frequencies, self.colours = frequencies, max(1, input_shape[0] // stacked_images)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):  # The changes are small.
            spectra = self._spectra(images.to(torch.promote_types(images.dtype, torch.float32)))
        changes = spectra[:, self.colours :] - spectra[:, : -self.colours]
        return torch.cat([changes, spectra[:, -self.colours :]], dim=1)

    def _spectra(self, images: Tensor) -> Tensor:
        """Takes [B, C, H, W] to [B, C, frequencies, frequencies]."""
        frequency = torch.arange(self.frequencies, device=images.device, dtype=images.dtype)[:, None]
        waves, offsets = [], []
        for profile in images.sum(3), images.sum(2):  # [B, C, size]: down, and then across.
            size = profile.shape[2]
            angle = (torch.arange(size, device=images.device, dtype=images.dtype) + 0.5) * pi / size
            offsets.append(profile @ (angle - pi / 2))
            centre = offsets[-1] / (profile.sum(2) + FAINTEST)
            waves.append((frequency * (angle - centre[..., None, None])).cos())  # [B, C, frequencies, size]
        spectra = waves[0] @ images @ waves[1].mT
        # Around the centre, the two longest waves give nearly zero. The centre itself takes their place.
        spectra[..., 1, 0], spectra[..., 0, 1] = offsets
        return spectra / (2 + frequency.hypot(frequency.T))
