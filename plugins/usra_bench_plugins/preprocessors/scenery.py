"""Generated backgrounds with the fine detail of rooms and streets: panels, lines and texture."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from usra_bench.envs.assets import cached

COUNT, REVISION = 1024, 1


@cache
def scenery(side: int) -> np.ndarray:
    """uint8 [COUNT, 3, side, side]. The set is fixed, as a data set would be, whatever the run's seed."""
    random = np.random.default_rng(0)
    return cached("scenery", (REVISION, side), lambda: [_picture(random, side) for _ in range(COUNT)])


def _picture(random: np.random.Generator, side: int) -> np.ndarray:
    def noise(cells: int) -> np.ndarray:
        coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        return np.asarray(coarse.resize((side, side), Image.Resampling.BILINEAR))

    shapes = np.asarray(_shapes(random, 2 * side).reduce(2)).transpose(2, 0, 1) / 255
    coarsest = side // 4
    grain, speckle = random.integers(coarsest, side, 2)
    texture = noise(grain) + 0.3 * np.stack([noise(speckle) for _ in range(3)])
    textured = 0.3 * random.random() * (noise(4) + random.normal(0, 0.7)).clip(0, 1)
    return (255 * (shapes * (1 + 0.2 * noise(6)) + textured * texture).clip(0, 1)).astype(np.uint8)


def _shapes(random: np.random.Generator, side: int) -> Image.Image:
    """Discs, boxes, slanted panels and lines, in shades of eight colours."""
    grey = random.random((8, 1))
    palette = 255 * (grey + random.random((8, 1)) ** 1.5 * (random.random((8, 3)) - grey))
    wash = Image.fromarray(palette[random.integers(8, size=(3, 3))].astype(np.uint8))
    picture = wash.resize((side, side), Image.Resampling.BILINEAR)
    count = int(20 + 200 * random.random() ** 1.5)
    shades = palette[random.integers(8, size=count)] * random.uniform(0.6, 1.3, (count, 1))
    colours = (shades + random.normal(0, 8, (count, 3))).clip(0, 255).astype(int).tolist()
    # Large shapes go first, or they would bury the small ones.
    sizes = 0.4 * side * 40 ** -np.sort(random.random((count, 1)) ** 0.8, axis=0)
    halves, centres = sizes * 2 ** random.uniform(-1.3, 1.3, (count, 2)), side * random.random((count, 2))
    pen = ImageDraw.Draw(picture)
    for centre, half, colour, kind in zip(centres, halves, colours, random.random(count), strict=True):
        if kind < 0.55:
            draw = pen.ellipse if kind < 0.25 else pen.rectangle
            draw([*(centre - half), *(centre + half)], fill=tuple(colour))
        elif kind < 0.75:
            corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) + random.normal(0, 0.5, (4, 2))
            pen.polygon((centre + half * corners).ravel().tolist(), fill=tuple(colour))
        else:
            angle = (0, np.pi / 2, random.uniform(0, np.pi))[random.integers(3)] + random.normal(0, 0.08)
            reach = side * random.uniform(0.02, 0.3) * np.array([np.cos(angle), np.sin(angle)])
            width = 1 + int(random.random() * side / 32)
            pen.line([*(centre - reach), *(centre + reach)], fill=tuple(colour), width=width)
    return picture
