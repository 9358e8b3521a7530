"""Planes, which OpenGL lights only at the vertices of a coarse grid, and the floor's checker."""

from typing import Any

import mujoco

from usra_bench_plugins.renderers.raycast.lanes import (
    Lanes,
    Vector,
    absolute,
    compiled,
    dot,
    floor,
    inlined,
    maximum,
    minimum,
    sqrt,
    triple,
    vector,
    where,
)
from usra_bench_plugins.renderers.raycast.lighting import illuminate
from usra_bench_plugins.renderers.raycast.shapes import to_world

MOST_CELLS = mujoco.mjMAXPLANEGRID - 2
BLUR = 1.5
"""The width, in pixels, of the box filter that is closest to OpenGL's trilinear mipmapping."""


@inlined
def _cell(position: Lanes, half_size: float, spacing: float) -> tuple[Lanes, Lanes, Lanes]:
    """Along one axis: the grid lines on either side of a position, and its share of the way between."""
    width = 2 * max(spacing, half_size / MOST_CELLS)
    low = floor(position * (1 / width)) * width
    low, high = maximum(low, -half_size), minimum(low + width, half_size)
    return low, high, (position - low) / maximum(high - low, 1e-6)


@compiled
def light_plane(scene: Any, side: int, plane: Any, p: Vector) -> Vector:
    """The lighting at the corners of the triangle around the local point p, interpolated."""
    left, right, u = _cell(p.x, plane.size[0], plane.size[2])
    bottom, top, v = _cell(p.y, plane.size[1], plane.size[2])
    normal, lower = to_world(plane, vector(0, 0, 1)), u > v
    color = vector(0, 0, 0)
    for x, y, weight in (
        (left, bottom, 1 - maximum(u, v)),
        (right, top, minimum(u, v)),
        (where(lower, right, left), where(lower, bottom, top), absolute(u - v)),
    ):
        color += (
            illuminate(scene, side, plane, triple(plane.pos) + to_world(plane, vector(x, y, 0)), normal)
            * weight
        )
    return color


@inlined
def _stripes(position: Lanes, width: Lanes, duty: float) -> Lanes:
    """The mean, over `width`, of a wave that is 1 for the first `duty` of each unit and then 0."""
    start = position - width * 0.5
    start -= floor(start)
    end = start + width
    whole = floor(end)
    return (whole * duty + minimum(end - whole, duty) - minimum(start, duty)) / width


@compiled
def checker(
    scene: Any, plane: Any, p: Vector, ray: Vector, across: Vector, down: Vector, depth: Lanes
) -> Vector:
    """The floor's texture at p, blurred to a pixel's footprint. All vectors are in the plane's frame."""
    scale = vector(0.5 * plane.texrepeat[0], -0.5 * plane.texrepeat[1], 0)
    if not plane.texuniform:
        scale /= vector(plane.size[0], plane.size[1], 1)
    slide = ray * (1 / ray.z)
    step_x, step_y = (across - slide * across.z) * scale, (down - slide * down.z) * scale
    footprint = depth * sqrt(maximum(dot(step_x, step_x), dot(step_y, step_y)))
    width = minimum(maximum(footprint * BLUR, scene.floor_edge / 2), 1)
    s, t = p.x * scale.x - 0.5, p.y * scale.y - 0.5
    a, b = _stripes(s, width, 0.5), _stripes(t, width, 0.5)
    first, second, edge = (
        triple(scene.floor_colors[0]),
        triple(scene.floor_colors[1]),
        triple(scene.floor_colors[2]),
    )
    inside = _stripes(s - scene.floor_edge / 2, width, 1 - scene.floor_edge)
    inside *= _stripes(t - scene.floor_edge / 2, width, 1 - scene.floor_edge)
    return edge + (first + (second - first) * (a + b - 2 * a * b) - edge) * inside
