from typing import cast

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from usra_bench.contracts.learning import Batch, Loss, Networks, Objective
from usra_bench.errors import InputError
from usra_bench_plugins.preprocessors.redraw import Redraw


class Redrawing(Loss):
    """Teaches the preprocessor `redraw` to draw a disguised body as it would cut it out of the original."""

    trains = ("preprocessor",)
    reads_pixels = False

    def __init__(self, networks: Networks, *, batch_size: PositiveInt = 16) -> None:
        super().__init__()
        if not isinstance(networks.preprocessor, Redraw):
            raise InputError("it needs the preprocessor `redraw`")
        self.batch_size = batch_size

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        redraw, images = cast(Redraw, networks.preprocessor), batch.memory.originals(self.batch_size)
        mask = redraw.finder(images)  # [B, 1, H, W]
        logits = networks.cast(redraw.drawer, redraw.disguise(images, mask, redraw.finder.tone)).float()
        wanted = redraw.cut_out(images, mask)  # [B, 1, H / 2, W / 2]
        error = (logits.sigmoid() - wanted).abs().sum() / wanted.sum().clamp(min=1e-6)
        return Objective(binary_cross_entropy_with_logits(logits, wanted), {"relative_error": error})

    def after_step(self, networks: Networks) -> None:
        cast(Redraw, networks.preprocessor).is_trained.fill_(True)

    def picture(self, networks: Networks, observations: Tensor) -> Tensor:
        """From the top: images, their bodies cut out, the images disguised, and those redrawn."""
        redraw, images = cast(Redraw, networks.preprocessor), observations[:, -3:]
        mask = redraw.finder(images)
        disguised = redraw.disguise(images, mask, redraw.finder.tone)
        rows = images, redraw.cut_out(images, mask), disguised, redraw.drawer(disguised).sigmoid()
        tiles = torch.stack([interpolate(row, images.shape[2:]).expand_as(images) for row in rows])
        return tiles.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)
