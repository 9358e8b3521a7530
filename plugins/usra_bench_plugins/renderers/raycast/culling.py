"""Keeps a tile from testing the geoms that are nowhere near it.

In each view a geom is bounded by three strips: one across, one up, and one along its own axis, which fits
a slanting limb. A view's `strips` holds, for every geom, the numbers that the indices below name.
"""

from typing import Any

from numba.cpython.unsafe import numbers

from usra_bench_plugins.renderers.raycast.lanes import (
    LANES,
    Lanes,
    absolute,
    bits,
    compiled,
    greatest,
    inlined,
    least,
    load,
)
from usra_bench_plugins.renderers.raycast.shapes import MISS

trailing_zeros: Any = numbers.trailing_zeros
LEFT, RIGHT, BOTTOM, TOP, LOW, HIGH, NORMAL_X, NORMAL_Y = range(8)


@compiled
def bound(view: Any, index: int, x: Lanes, y: Lanes, depth: Lanes, axis_x: float, axis_y: float) -> None:
    """Records a geom's strips, from the corners of a box around it as the view sees them."""
    strips = view.strips[:, index]
    strips[NORMAL_X], strips[NORMAL_Y] = (axis_y, -axis_x) if least(depth) > 0 else (0.0, 0.0)
    for first, values in ((LEFT, x), (BOTTOM, y), (LOW, x * axis_y - y * axis_x)):
        if greatest(depth) <= 0:
            strips[first], strips[first + 1] = MISS, -MISS
        elif least(depth) <= 0:
            strips[first], strips[first + 1] = -MISS, MISS
        else:
            strips[first], strips[first + 1] = least(values), greatest(values)


@inlined
def find(view: Any, geom_count: int, left: float, right: float, bottom: float, top: float, found: Any) -> int:
    """Lists in `found`, in order, the geoms that may touch a rectangle of the view, and counts them."""
    count, strips = 0, view.strips
    for first in range(0, geom_count, LANES):
        normal_x, normal_y = load(strips[NORMAL_X, first:]), load(strips[NORMAL_Y, first:])
        middle = (normal_x * (left + right) + normal_y * (bottom + top)) * 0.5
        reach = (absolute(normal_x) * (right - left) + absolute(normal_y) * (top - bottom)) * 0.5
        touching = bits(
            (load(strips[LEFT, first:]) <= right)
            & (load(strips[RIGHT, first:]) >= left)
            & (load(strips[BOTTOM, first:]) <= top)
            & (load(strips[TOP, first:]) >= bottom)
            & (load(strips[LOW, first:]) <= middle + reach)
            & (load(strips[HIGH, first:]) >= middle - reach)
        ) & ((1 << min(geom_count - first, LANES)) - 1)
        while touching:
            found[count] = first + trailing_zeros(touching)
            count, touching = count + 1, touching & (touching - 1)
    return count
