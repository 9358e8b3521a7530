"""The sky: a gradient, and stars looked up in a mipmapped cube."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usra_bench_plugins.renderers.raycast.lanes import (
    TILE,
    Lanes,
    Vector,
    absolute,
    anywhere,
    dot,
    floor,
    greatest,
    inlined,
    least,
    maximum,
    merged,
    minimum,
    sqrt,
    store,
    triple,
    unit,
    where,
)
from usra_bench_plugins.renderers.raycast.mipmaps import trilinear
from usra_bench_plugins.renderers.raycast.scene import CAMERA
from usra_bench_plugins.renderers.raycast.views import pixel_rays
from usra_bench_plugins.renderers.textures import SKY_SIZE, stars

LEVELS = 6


@cache
def star_mipmaps() -> NDArray[np.uint8]:
    """The stars' share of each texel, out of 255: level after level, each [6, side, side], flattened."""
    row, column = np.divmod(stars(), SKY_SIZE)
    levels = []
    for level in range(LEVELS):
        side = SKY_SIZE >> level
        places, counts = np.unique((row >> level) * side + (column >> level), return_counts=True)
        levels.append(np.zeros(6 * side**2, np.uint8))
        levels[-1][places] = np.rint(counts * 255 / 4**level)
    return np.concatenate(levels)


@inlined
def _cube(ray: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """OpenGL's face number, and the position on that face from -1 to 1."""
    x, y, z = ray.x, ray.z, 0 - ray.y
    on_x = absolute(x) >= maximum(absolute(y), absolute(z))
    on_y = absolute(y) >= absolute(z)
    major = where(on_x, x, where(on_y, y, z))
    s = where(on_x, 0 - z, x) / where(on_x, x, where(on_y, absolute(y), z))
    t = where(on_x, 0 - y / absolute(x), where(on_y, z / y, 0 - y / absolute(z)))
    return where(on_x, 0, where(on_y, 2, 4)) + where(major < 0, 1, 0), s, t


@merged
def _gradient(scene: Any, ray: Vector) -> Vector:
    height = unit(ray).z
    # The arcsine over a right angle, to 5e-5 (Abramowitz and Stegun 4.4.45).
    h = absolute(height)
    elevation = 1 - sqrt(maximum(1 - h, 0)) * (0.999957 + h * (-0.135036 + h * (0.047276 - h * 0.011923)))
    elevation = where(height < 0, 0 - elevation, elevation)
    blend = 0.5 + elevation / sqrt(2 + 2 * elevation * elevation)
    zenith, nadir = triple(scene.sky_colors[0]), triple(scene.sky_colors[1])
    return floor(nadir + (zenith - nadir) * blend + 1e-3)  # MuJoCo truncates its texels


@merged
def _starlight(mipmaps: Any, ray: Vector, across: Vector, down: Vector) -> Lanes:
    """The stars' share of each pixel."""
    face, s, t = _cube(ray)
    major = maximum(maximum(absolute(ray.x), absolute(ray.y)), absolute(ray.z))
    # A step of the ray moves its point on the cube by the step less its part along the ray.
    normal = where(absolute(ray) == major, 1 / ray, 0)
    step_x, step_y = across - ray * dot(across, normal), down - ray * dot(down, normal)
    footprint = sqrt(maximum(dot(step_x, step_x), dot(step_y, step_y))) / (2 * major)
    typical = (least(footprint) + greatest(footprint)) / 2
    return trilinear(mipmaps, 6, SKY_SIZE, face, (s + 1) * 0.5, (t + 1) * 0.5, typical) * (1 / 255)


@merged
def _has_turned(scene: Any, camera: Any) -> bool:
    turned = False
    for place, axis in enumerate((camera.right, camera.up, camera.forward)):
        for part in range(3):
            turned |= scene.sky_view[place, part] != axis[part] * camera.slope
            scene.sky_view[place, part] = axis[part] * camera.slope
    return turned


@merged
def update_sky(scene: Any, mipmaps: Any, sky: Any) -> None:
    """Draws the sky's tiles, [row, column, channel, lane], if the camera has turned since last time."""
    camera = scene.views[CAMERA]
    if not _has_turned(scene, camera):
        return
    for row in range(len(sky)):
        for column in range(len(sky)):
            ray, across, down = pixel_rays(camera, scene.size, TILE * row, TILE * column)
            color = _gradient(scene, ray)
            towards_star = floor(triple(scene.sky_colors[2])) - color
            if anywhere(dot(towards_star, towards_star) > 0):
                color += towards_star * _starlight(mipmaps, ray, across, down) + 0.5
            color = minimum(maximum(color, 0), 255)
            store(sky[row, column, 0], color.x)
            store(sky[row, column, 1], color.y)
            store(sky[row, column, 2], color.z)
