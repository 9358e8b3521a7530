"""Gives each image of the training scene another look, and leaves the body's pose as it is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from usra_bench_plugins.preprocessors.scenery import COUNT, scenery


class Disguise(nn.Module):
    """Puts 70% of the images before scenery and recolours 29%. It does neither to 8%."""

    pictures: Tensor

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.side = image_size + image_size // 3
        self.register_buffer("pictures", torch.tensor(scenery(self.side)).flatten(), persistent=False)

    def forward(self, images: Tensor, mask: Tensor, tone: Tensor) -> Tensor:
        """`mask` [B, 1, H, W] is the body's, and `tone` [3, 1, 1] its colour."""

        def uniform(low: float = 0, high: float = 1, colours: int = 1) -> Tensor:
            return images.new_empty(len(images), colours, 1, 1).uniform_(low, high)

        images, kind = images.contiguous(), uniform()
        is_replaced, is_recoloured = kind < 0.7, (kind < 0.07) | (kind > 0.78)
        depth = torch.linspace(0, 1, images.shape[2], device=images.device)[:, None]  # 0 at the top.

        body = images.lerp(images.amax(1, keepdim=True) * uniform(0.15, 1.3, 3), is_recoloured.float())
        tint = uniform(-0.3, 0.6, 3) + uniform(-0.4, 0.4, 3) * (depth < uniform())  # The sky has its own.
        tinted = tint.addcmul(images.mean(1, keepdim=True), uniform(0.3, 2.5, 3))
        scene = images.lerp(tinted, is_recoloured.float())

        # Scenery of the body's own colour is the hardest to see past.
        backdrop = self._windows(images)
        camouflage = backdrop.mean(1, keepdim=True) * (tone * uniform(0.6, 2.2) * uniform(0.8, 1.2, 3))
        backdrop.lerp_(camouflage, (uniform() < 0.4) * uniform())
        dark, light = uniform(-0.2, 0.25), uniform(0.6, 1.3)
        backdrop.mul_((light - dark) / 255).add_(dark).clamp_(0, 1)
        keeps_floor = (uniform() < 0.25) & (depth > uniform(0.35, 0.85))
        scene.lerp_(backdrop, (is_replaced & ~keeps_floor).float())

        # Keying leaves a fringe of the former background around a body.
        fringe = _outline(mask) * ((uniform() < 0.5) * uniform(0, 0.6))
        return scene.lerp_(uniform(colours=3), fringe).lerp_(body, mask).clamp_(0, 1)

    def _windows(self, images: Tensor) -> Tensor:
        """Returns a random part of a random picture for each image, in levels from 0 to 255."""
        count, size, device = len(images), images.shape[-1], images.device
        top, left = torch.randint(self.side - size + 1, (2, count, 1, 1), device=device)
        chosen = torch.randint(COUNT, (count, 1, 1), device=device)
        lines = (
            torch.arange(3 * self.side, device=device).view(3, -1)[:, :size] + 3 * self.side * chosen + top
        )
        runs = self.pictures.unfold(0, size, 1)
        return runs.index_select(0, (lines * self.side + left).flatten()).view_as(images).float()


def _outline(mask: Tensor) -> Tensor:
    """Returns how much more of the body each pixel's four neighbours show than it does."""
    wide = pad(mask, (1, 1, 1, 1))
    beside, above = wide[..., 1:-1, 2:].maximum(wide[..., 1:-1, :-2]), wide[..., :-2, 1:-1]
    return (beside.maximum(above).maximum(wide[..., 2:, 1:-1]) - mask).clamp_(min=0)
