"""The compiled entry point, which draws a whole image."""

import hashlib
from pathlib import Path
from typing import Any

from usra_bench_plugins.renderers.raycast.lanes import (
    TILE,
    entry_point,
    load,
    maximum,
    minimum,
    store_pixels,
    vector,
)
from usra_bench_plugins.renderers.raycast.sky import update_sky
from usra_bench_plugins.renderers.raycast.tiles import trace
from usra_bench_plugins.renderers.raycast.views import aim_camera, arrange


def _compile(sources: str) -> Any:
    def draw(
        scenes: Any,
        geoms: Any,
        lights: Any,
        position: Any,
        rotation: Any,
        fovy: Any,
        stars: Any,
        picture: Any,
        sky: Any,
        image: Any,
    ) -> None:
        # numba renews its cache when this file or this closure's contents change, but not when a callee does.
        sources  # noqa: B018
        scene = scenes[0]
        aim_camera(scene, position, rotation, fovy[0])
        arrange(scene, geoms, lights)
        update_sky(scene, stars, sky)
        for row in range(len(sky)):
            for column in range(len(sky)):
                color, through = trace(scene, picture, TILE * row, TILE * column)
                behind = vector(
                    load(sky[row, column, 0]), load(sky[row, column, 1]), load(sky[row, column, 2])
                )
                color = minimum(maximum(color * 255 + behind * through + 0.5, 0), 255)
                store_pixels(image[TILE * row, TILE * column], image.strides[0], color)

    return entry_point(draw)


_files = sorted(Path(__file__).parents[1].rglob("*.py"))
draw = _compile(hashlib.sha256(b"".join(file.read_bytes() for file in _files)).hexdigest())
