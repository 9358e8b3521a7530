"""MuJoCo's own classic renderer, with the floor and the sky as the benchmark had them."""

from typing import Any

from usra_bench.contracts.scene import Image, Palette, Renderer
from usra_bench_plugins.renderers.opengl.context import context


class OpenGL(Renderer):
    """Draws with MuJoCo's OpenGL renderer, on EGL or OSMesa. Slow without a GPU."""

    def __init__(self, physics: Any, image_size: int, task: str) -> None:
        self._current = context().as_current  # first, as it decides which library PyOpenGL binds
        from usra_bench_plugins.renderers.opengl.graphics import shared_graphics
        from usra_bench_plugins.renderers.stage import Stage

        self._stage = Stage(physics)
        with self._current():
            self._graphics = shared_graphics(self._stage.model, task, image_size)
        self._look: Any = None

    def reset(self, palette: Palette) -> None:
        self._stage.palette, self._look = palette, None

    def render(self) -> Image:
        self._stage.update()
        with self._current():
            if self._look is None:
                self._look = self._graphics.look(self._stage)
            return self._graphics.draw(self._stage, self._look)

    def describe(self) -> str:
        return self._graphics.driver
