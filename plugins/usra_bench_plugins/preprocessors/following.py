"""Moves a drawing as if the camera followed the body."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from usra_bench_plugins.encoders.spectrum import FAINTEST

OUTSIDE = 0.15
"""The grey of what lies outside the image. Its extent tells where the body was."""


def follow(drawings: Tensor, slack: float) -> Tensor:
    """Moves each drawing until its centre of brightness is `slack` pixels from the middle, or less."""
    size = drawings.shape[-1]  # Of [B, 1, S, S].
    places = torch.arange(size, device=drawings.device) - (size - 1) / 2
    weights = drawings.square()  # So that a faint haze counts for little.
    profiles = torch.cat([weights.sum(2), weights.sum(3)], dim=1)  # [B, 2, S]: across, and then down.
    centre = (profiles * places).sum(2) / (profiles.sum(2) + FAINTEST)
    sources = places + (centre - centre.clamp(-slack, slack))[..., None]  # [B, 2, S]
    grid = torch.stack(torch.broadcast_tensors(sources[:, 0, None], sources[:, 1, :, None]), dim=3)
    return grid_sample(drawings - OUTSIDE, grid * (2 / size), align_corners=False) + OUTSIDE
