"""Finds the body in images of a plain scene, by colour alone."""

import torch
from torch import Tensor, nn

from usra_bench.errors import InputError
from usra_bench_plugins.augmentations.background import common_colours, soft_threshold, squared_distances

WIDEST_SPREADS = (0.04, 0.08)
"""A plain scene has one hue, lighter and darker. These limit its two deviations from that."""
LEAST_BODY, MOST_BODY, MOST_OF_BORDER = 0.0005, 0.25, 0.1


class BodyFinder(nn.Module):
    """A pixel is body if it lies about `threshold` standard deviations from the scene's common colours."""

    mean: Tensor
    precision: Tensor
    tone: Tensor
    """[3, 1, 1]: the body's mean colour, scaled to a mean of 1."""

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.register_buffer("mean", torch.zeros(3, 1))
        self.register_buffer("precision", torch.eye(3))
        self.register_buffer("tone", torch.ones(3, 1, 1))

    def fit(self, images: Tensor) -> None:
        """Learns the scene's colours from images [n, 3, H, W]. Raises if they do not single out a body."""
        mean, precision = common_colours(images.movedim(1, 0).flatten(1))
        self.mean.copy_(mean)
        self.precision.copy_(precision)
        mask = self(images)
        if doubt := self._doubt(mask):
            raise InputError(
                f"`redraw` cannot tell the body from the training scene by colour: {doubt}. "
                "Train on a plain scene, or use another preprocessor."
            )
        colour = (images * mask).mean((0, 2, 3))
        self.tone.copy_((colour / colour.mean())[:, None, None])

    def _doubt(self, mask: Tensor) -> str | None:
        spreads = torch.linalg.eigvalsh(self.precision).rsqrt().sort().values.tolist()
        if any(spread > widest for spread, widest in zip(spreads, WIDEST_SPREADS, strict=False)):
            return "the background has too many colours"
        least, most = mask.mean((1, 2, 3)).aminmax()
        if least < LEAST_BODY:
            return "in some images nothing stands out"
        border = torch.cat([mask[..., [0, -1], :], mask[..., [0, -1]].mT], dim=2)
        if most > MOST_BODY or border.mean((1, 2, 3)).max() > MOST_OF_BORDER:
            return "parts of the background stand out too"
        return None

    def forward(self, images: Tensor) -> Tensor:
        """Returns the mask [B, 1, H, W], which rises from 0 to 1 around the threshold."""
        distances = squared_distances(images.contiguous().flatten(2), self.mean, self.precision)
        return soft_threshold(distances, self.threshold).unflatten(1, (1, *images.shape[2:]))
