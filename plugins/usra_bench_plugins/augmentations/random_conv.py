from itertools import product

import numba
import numpy as np
import torch
from torch import Tensor

from usra_bench.contracts.learning import Augmentation


class RandomConv(Augmentation):
    """A 3 x 3, RGB to RGB kernel of standard normal weights, then a sigmoid."""

    def forward(self, images: Tensor) -> Tensor:
        return convolve(images, torch.randn(len(images), 3, 3, 3, 3, device=images.device)).sigmoid_()


def convolve(images: Tensor, kernels: Tensor) -> Tensor:
    """Each row's images under its own kernel [B, out, in, 3, 3], with edge padding."""
    pixels = images.movedim(1, -1)
    if images.is_cpu and not images.requires_grad and not torch.compiler.is_compiling():
        out = torch.empty(pixels.shape)
        _convolve_on_cpu(pixels.contiguous().numpy(), kernels.numpy(), out.numpy())
        return out.movedim(-1, 1)
    # Written as a sum of shifted images, which torch.compile fuses into one kernel.
    height, width = pixels.shape[1:3]
    rows, columns = (torch.arange(-1, n + 1, device=images.device).clamp(0, n - 1) for n in (height, width))
    padded = pixels[:, rows][:, :, columns].unflatten(3, (-1, 3))  # [B, H + 2, W + 2, stacked, in]
    terms = [
        padded[:, y : y + height, x : x + width, :, i, None] * kernels[:, None, None, None, :, i, y, x]
        for i, y, x in product(range(3), repeat=3)
    ]
    return sum(terms[1:], terms[0]).flatten(3).movedim(-1, 1)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _convolve_on_cpu(pixels: np.ndarray, kernels: np.ndarray, out: np.ndarray) -> None:
    """Splits a row into padded red, green and blue planes, so that each tap is one long vector operation."""
    count, height, width, channels = pixels.shape
    stacked = channels // 3
    line, pitch = width * stacked, (width + 2) * stacked
    planes = np.zeros((3, (height + 3) * pitch), np.float32)
    sums = np.empty((3, height * pitch), np.float32)
    for row in range(count):
        for y in range(height + 2):
            source = pixels[row, min(max(y - 1, 0), height - 1)].reshape(-1)
            for i in range(3):
                plane = planes[i, y * pitch : (y + 1) * pitch]
                inner = plane[stacked:]
                for j in range(line):
                    inner[j] = source[3 * j + i]
                for j in range(stacked):
                    plane[j], inner[line + j] = inner[j], plane[line + j]
        sums[:] = 0
        for o in range(3):
            total = sums[o]
            for i in range(3):
                for y in range(3):
                    left = planes[i, y * pitch :]
                    middle, right = left[stacked:], left[2 * stacked :]
                    a, b, c = kernels[row, o, i, y]
                    for j in range(len(total)):
                        total[j] += a * left[j] + b * middle[j] + c * right[j]
        for y in range(height):
            target = out[row, y].reshape(-1)
            red, green, blue = sums[0, y * pitch :], sums[1, y * pitch :], sums[2, y * pitch :]
            for j in range(line):
                target[3 * j], target[3 * j + 1], target[3 * j + 2] = red[j], green[j], blue[j]
