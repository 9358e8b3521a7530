"""The contracts for how a task looks: a domain dresses the scene and a renderer draws it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from usra_bench.contracts import Component

Color = tuple[float, float, float]
Image = NDArray[np.uint8]
"""[height, width, 3], RGB."""


@dataclass(frozen=True)
class Palette:
    """The colours of the floor's checker and of the sky's gradient, in [0, 1]. None keeps the model's."""

    floor_rgb1: Color | None = None
    floor_rgb2: Color | None = None
    floor_mark: Color | None = None
    sky_rgb1: Color | None = None
    sky_rgb2: Color | None = None
    sky_mark: Color | None = None
    floor_opacity: float | None = None


class Renderer(Component, ABC):
    """Draws camera 0. May ask for `physics` (dm_control's), `image_size` and `task`."""

    kind = "renderer"

    @abstractmethod
    def reset(self, palette: Palette) -> None:
        """A new episode: read again whatever the task or a domain changed in the model. Must be cheap."""

    @abstractmethod
    def render(self) -> Image:
        """The physics' current state, as a fresh array.

        Between two calls a domain may have written `model.mat_rgba`, `data.cam_xpos` or `data.cam_xmat`.
        """

    def describe(self) -> str:
        """What does the drawing, for `usra-bench doctor`."""
        return type(self).__name__
