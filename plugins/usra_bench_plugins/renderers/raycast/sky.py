"""The sky: a gradient, and stars looked up in a mipmapped cube."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usra_bench_plugins.renderers.raycast.lanes import (
    Lanes,
    Vector,
    absolute,
    compiled,
    floor,
    gather,
    greatest,
    inlined,
    maximum,
    minimum,
    spread,
    sqrt,
    triple,
    unit,
    vector,
    where,
)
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


@compiled
def _bilinear(mipmaps: Any, level: int, face: Lanes, s: Lanes, t: Lanes) -> Lanes:
    side, start = SKY_SIZE >> level, 8 * (SKY_SIZE**2 - (SKY_SIZE >> level) ** 2)
    texel = minimum(maximum((vector(s, t, 0) + 1) * (side / 2) - 0.5, 0), side - 1.001)
    corner = floor(texel)
    share, index = texel - corner, start + (face * side + corner.y) * side + corner.x
    result = spread(0)
    for row, weight in ((index, 1 - share.y), (index + side, share.y)):
        result += (gather(mipmaps, row) * (1 - share.x) + gather(mipmaps, row + 1) * share.x) * weight
    return result


@compiled
def sky_color(scene: Any, mipmaps: Any, ray: Vector, pitch: float) -> Vector:
    """The sky along rays that are `pitch` apart, from 0 to 1."""
    height = unit(ray).z
    # The arcsine over a right angle, to 5e-5 (Abramowitz and Stegun 4.4.45).
    h = absolute(height)
    elevation = 1 - sqrt(maximum(1 - h, 0)) * (0.999957 + h * (-0.135036 + h * (0.047276 - h * 0.011923)))
    elevation = where(height < 0, 0 - elevation, elevation)
    blend = 0.5 + elevation / sqrt(2 + 2 * elevation * elevation)
    zenith, nadir, star = (
        triple(scene.sky_colors[0]),
        triple(scene.sky_colors[1]),
        triple(scene.sky_colors[2]),
    )
    gradient = floor(nadir + (zenith - nadir) * blend + 1e-3)

    face, s, t = _cube(ray)
    major = maximum(maximum(absolute(ray.x), absolute(ray.y)), absolute(ray.z))
    texels = pitch * SKY_SIZE / 2 * greatest(sqrt(1 + maximum(s * s, t * t)) / major)
    detail = min(max(math.log2(texels), 0.0), LEVELS - 1.001)
    level, coarse = int(detail), detail % 1
    starlight = (
        _bilinear(mipmaps, level, face, s, t) * (1 - coarse)
        + _bilinear(mipmaps, level + 1, face, s, t) * coarse
    )
    return (gradient + (floor(star) - gradient) * (starlight * (1 / 255))) * (1 / 255)
