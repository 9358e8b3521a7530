"""The default renderer: a ray caster that reproduces MuJoCo's classic OpenGL images on the CPU."""

from typing import Any

from usra_bench.contracts.scene import Image, Palette, Renderer
from usra_bench.errors import InputError
from usra_bench_plugins.renderers.opengl import OpenGL


class Raycast(Renderer):
    """Draws on the CPU, with no OpenGL. Hands meshes, terrain and textured solids to `opengl`."""

    def __init__(self, physics: Any, image_size: int, task: str) -> None:
        from usra_bench_plugins.renderers.raycast.caster import Caster
        from usra_bench_plugins.renderers.raycast.limits import obstacle

        self._obstacle = obstacle(physics.model.ptr)
        try:
            self._renderer = (
                OpenGL(physics, image_size, task) if self._obstacle else Caster(physics, image_size)
            )
        except InputError as error:
            raise InputError(f"{task} has {self._obstacle}, which only OpenGL draws, but {error}") from error

    def reset(self, palette: Palette) -> None:
        self._renderer.reset(palette)

    def render(self) -> Image:
        return self._renderer.render()

    def describe(self) -> str:
        reason = f", as the scene has {self._obstacle}" if self._obstacle else ""
        return self._renderer.describe() + reason
