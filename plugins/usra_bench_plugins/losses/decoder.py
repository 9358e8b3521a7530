from math import ceil

import torch
from torch import Tensor, nn

HIDDEN, INKS = 256, 4


class Decoder(nn.Module):
    """The general code draws a few maps for each image, and the specific code gives each map its colour."""

    def __init__(self, general: int, specific: int, width: int, stacked_images: int, image_size: int) -> None:
        super().__init__()
        self.image_size, coarse = image_size, ceil(image_size / 8)
        self.coarse_shape = (coarse, coarse, width)
        self.layout = nn.Sequential(
            nn.Linear(general, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, coarse**2 * width)
        )
        self.doublings = nn.ModuleList(
            nn.ConvTranspose2d(width, outputs, 4, stride=2, padding=1)
            for outputs in (width, width, stacked_images * INKS)
        )
        self.palette = nn.Sequential(
            nn.Linear(specific, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, (INKS + 1) * 3)
        )
        # torch's default shrinks the signal at each layer, and the general code then learns last.
        for layer in (*self.layout, *self.doublings):
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=(2 / layer.in_features) ** 0.5)
            elif isinstance(layer, nn.ConvTranspose2d):  # Each output sees 2 x 2 inputs.
                nn.init.normal_(layer.weight, std=(2 / (4 * width)) ** 0.5)

    def forward(self, general: Tensor, specific: Tensor) -> Tensor:
        maps = self.layout(general).unflatten(1, self.coarse_shape).movedim(-1, 1)
        for layer in self.doublings:
            maps = layer(maps.relu())
        maps = maps[..., : self.image_size, : self.image_size].movedim(1, -1)  # [B, H, W, stacked x INKS]
        colours = self.palette(specific).unflatten(1, (INKS + 1, 3))
        pixels = torch.baddbmm(colours[:, :1], maps.reshape(len(maps), -1, INKS), colours[:, 1:])
        return pixels.sigmoid().view(*maps.shape[:3], -1).movedim(-1, 1)
