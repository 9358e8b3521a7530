"""Generated pictures that stand in for photographs."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

COUNT = 2048
MOST_SHAPES = 150


@lru_cache(maxsize=2)
def clutter(side: int) -> np.ndarray:
    """uint8 [COUNT, 3, side, side]. The set is fixed, as a data set would be, whatever the run's seed."""
    random = np.random.default_rng(0)
    return np.array([np.asarray(_picture(random, side)).transpose(2, 0, 1) for _ in range(COUNT)])


def _picture(random: np.random.Generator, side: int) -> Image.Image:
    """Overlapping boxes and discs of all sizes on smooth noise, from nearly bare to crowded."""
    saturation = random.uniform(0.2, 1)

    def colours(*shape: int) -> np.ndarray:
        grey, colour = random.random((*shape, 1)), random.random((*shape, 3))
        return (255 * (grey + saturation * (colour - grey))).astype(np.uint8)

    knots = int(random.integers(2, 12))
    picture = Image.fromarray(colours(knots, knots)).resize((side, side), Image.Resampling.BILINEAR)
    count = int(MOST_SHAPES * random.random() ** 1.5)
    # Large shapes go first, or they would bury the small ones.
    radii = 0.3 * side * 30 ** -np.sort(random.random((count, 1)) ** 0.7, axis=0)
    halves, centres = radii * 2 ** random.uniform(-1, 1, (count, 2)), side * random.random((count, 2))
    boxes = np.hstack([centres - halves, centres + halves])
    draw = ImageDraw.Draw(picture)
    for box, colour, is_disc in zip(
        boxes.tolist(), colours(count).tolist(), random.random(count) < 0.5, strict=True
    ):
        (draw.ellipse if is_disc else draw.rectangle)(box, fill=tuple(colour))
    return picture
