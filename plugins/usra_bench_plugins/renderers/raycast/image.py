"""The compiled entry point, which draws a whole image."""

import hashlib
from pathlib import Path
from typing import Any

import numba

from usra_bench_plugins.renderers.raycast.lanes import (
    TILE_HEIGHT,
    TILE_WIDTH,
    Lanes,
    Vector,
    anywhere,
    compiled,
    minimum,
    spread,
    store,
)
from usra_bench_plugins.renderers.raycast.lighting import prepare_lights
from usra_bench_plugins.renderers.raycast.scene import CAMERA
from usra_bench_plugins.renderers.raycast.sky import sky_color
from usra_bench_plugins.renderers.raycast.tiles import trace
from usra_bench_plugins.renderers.raycast.views import aim_camera, arrange, pixel_rays


@compiled
def _blend(scene: Any, image: Any, row: int, column: int, color: Vector, through: Lanes) -> None:
    """Lays a tile over an image."""
    pixels, color = scene.pixels, minimum(color, 1) * 255 + 0.5
    store(pixels[0], color.x)
    store(pixels[1], color.y)
    store(pixels[2], color.z)
    store(pixels[3], through)
    for y in range(min(TILE_HEIGHT, scene.size - row)):
        for x in range(min(TILE_WIDTH, scene.size - column)):
            lane = y * TILE_WIDTH + x
            for channel in range(3):
                behind = pixels[3, lane] * image[row + y, column + x, channel]
                image[row + y, column + x, channel] = min(int(pixels[channel, lane] + behind), 255)


def _compile(sources: str) -> Any:
    # numba renews its cache when this file or a closure's contents change, but not when a callee does.
    def draw(
        scenes: Any,
        geoms: Any,
        geom_count: int,
        lights: Any,
        light_count: int,
        position: Any,
        rotation: Any,
        fovy: float,
        mipmaps: Any,
        sky: Any,
        stale: bool,
        image: Any,
    ) -> None:
        sources  # noqa: B018
        scene = scenes[0]
        scene.size, scene.geom_count, scene.light_count = len(image), geom_count, light_count
        for index in range(geom_count):
            scene.geoms[index] = geoms[index]
        for index in range(light_count):
            scene.lights[index] = lights[index]
        aim_camera(scene, position, rotation, fovy)
        arrange(scene)
        prepare_lights(scene)
        camera = scene.views[CAMERA]
        for row in range(0, scene.size, TILE_HEIGHT):
            for column in range(0, scene.size, TILE_WIDTH):
                if stale:
                    ray = pixel_rays(camera, scene.size, row, column)[0]
                    _blend(
                        scene,
                        sky,
                        row,
                        column,
                        sky_color(scene, mipmaps, ray, 2 * camera.slope / scene.size),
                        spread(0),
                    )
        for index in range(image.size):
            image.flat[index] = sky.flat[index]
        for row in range(0, scene.size, TILE_HEIGHT):
            for column in range(0, scene.size, TILE_WIDTH):
                color, through = trace(scene, row, column)
                if anywhere(through < 1):
                    _blend(scene, image, row, column, color, through)

    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(draw)


_files = sorted(Path(__file__).parents[1].rglob("*.py"))
draw = _compile(hashlib.sha256(b"".join(file.read_bytes() for file in _files)).hexdigest())
