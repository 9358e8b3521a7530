"""Pictures that a report shows, stored by the run because they need torch or MuJoCo."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image

from usra_bench.evaluation.policy import Policy, own_random_stream
from usra_bench.training.freezing import trains_preprocessor
from usra_bench.training.images import centre_crop

PICTURED_OBSERVATIONS = 6


def save_animation(images: Sequence[np.ndarray], file: Path | IO[bytes]) -> None:
    first, *rest = (Image.fromarray(image).quantize(method=Image.Quantize.FASTOCTREE) for image in images)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=50, loop=0)


@torch.no_grad()
def loss_pictures(
    policy: Policy, losses: Sequence[str], observations: Sequence[np.ndarray]
) -> dict[str, Image.Image]:
    """Each loss's picture, drawn from observations spread over an episode."""
    chosen = np.linspace(0, len(observations) - 1, PICTURED_OBSERVATIONS).astype(int)
    originals = np.stack(observations)[chosen]
    images = centre_crop(policy.images(policy.preprocess_stacks(originals)), policy.model.image_shape[-1])
    pictures = {}
    with own_random_stream(policy.device, policy.run.seed):
        for name in losses:
            loss = policy.model.named_losses()[name]
            shown = policy.images(originals) if trains_preprocessor(loss) else images
            if (picture := loss.picture(policy.model.by_name[policy.model.owners[name]], shown)) is not None:
                pixels = (255 * picture.clamp(0, 1)).round().byte().permute(1, 2, 0)
                pictures[name] = Image.fromarray(pixels.cpu().numpy())
    return pictures
