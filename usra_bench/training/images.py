"""Turns stored bytes into the images that networks read."""

import numba
import numpy as np
import torch
from torch import Tensor


def stack_images(images: Tensor, stacks: Tensor) -> Tensor:
    """Gathers uint8 [n, H, W, C] by indices [B, K] into channels-last floats [B, KC, H, W] in [0, 1]."""
    if not images.shape[1]:
        return torch.zeros(len(stacks), 3 * stacks.shape[1], 0, 0, device=stacks.device)
    if images.is_cpu and not torch.compiler.is_compiling():
        stacked = torch.empty(len(stacks), *images.shape[1:3], images.shape[3] * stacks.shape[1])
        # The lengths of tuples are constants to numba, and with those it can use vector instructions.
        sizes = (0,) * stacks.shape[1], (0,) * images.shape[3]
        _interleave(images.flatten(1).numpy(), stacks.numpy(), stacked.flatten(1).numpy(), *sizes)
    else:
        stacked = images[stacks].permute(0, 2, 3, 1, 4).flatten(3) / 255
    return stacked.permute(0, 3, 1, 2)


@numba.njit(cache=True, nogil=True)
def _interleave(images: np.ndarray, stacks: np.ndarray, out: np.ndarray, stack: tuple, pixel: tuple) -> None:
    stacked, colours = np.uint64(len(stack)), np.uint64(len(pixel))
    levels = np.empty(out.shape[1], np.uint8)
    for row in range(len(stacks)):
        for k in range(stacked):
            image = images[stacks[row, k]]
            for place in range(np.uint64(len(image)) // colours):
                for colour in range(colours):
                    levels[(place * stacked + k) * colours + colour] = image[place * colours + colour]
        floats = out[row]
        for place in range(len(levels)):
            floats[place] = np.float32(levels[place]) / np.float32(255)


def centre_crop(images: Tensor, size: int) -> Tensor:
    start = (images.shape[-1] - size) // 2
    return images[..., start : start + size, start : start + size]
