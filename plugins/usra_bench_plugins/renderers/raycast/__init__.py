"""The default renderer: a ray caster that reproduces MuJoCo's classic OpenGL images on the CPU."""

from typing import Any

import numpy as np

from usra_bench.contracts.scene import Image, Palette, Renderer
from usra_bench_plugins.renderers.raycast.image import draw
from usra_bench_plugins.renderers.raycast.scene import MAX_LIGHTS, SCENE
from usra_bench_plugins.renderers.raycast.sky import star_mipmaps
from usra_bench_plugins.renderers.stage import Stage, floor_texture, sky_texture
from usra_bench_plugins.renderers.textures import floor_colors, sky_colors

SKY_DISTANCE = 0.7
"""MuJoCo hangs the sky at this share of the far clipping distance."""


class Raycast(Renderer):
    """Draws on the CPU with no OpenGL library or display."""

    def __init__(self, physics: Any, image_size: int) -> None:
        self._stage = Stage(physics)
        self._scene = np.zeros(1, SCENE)
        self._sky = np.zeros((image_size, image_size, 3), np.uint8)
        self._position, self._rotation = physics.data.cam_xpos[0], physics.data.cam_xmat[0]
        self._fovy = physics.model.cam_fovy
        self.reset(Palette())

    def reset(self, palette: Palette) -> None:
        model, scene = self._stage.model, self._scene
        self._stage.palette = palette
        if (floor := floor_texture(model)) >= 0:
            scene["floor_colors"] = floor_colors(model, floor, palette) / 255
            scene["floor_edge"] = 2 / model.tex_width[floor]
        scene["sky_colors"] = sky_colors(palette) if sky_texture(model) >= 0 else 0
        extent, settings = model.stat.extent, model.vis.map
        scene["near"], scene["far"] = settings.znear * extent, SKY_DISTANCE * settings.zfar * extent
        scene["shadow_clip"], scene["shadow_scale"] = settings.shadowclip * extent, settings.shadowscale
        self._sky_view: tuple[bytes, float] | None = None

    def render(self) -> Image:
        stage, image = self._stage, np.empty_like(self._sky)
        stage.update()
        view = self._rotation.tobytes(), self._fovy[0]
        stale, self._sky_view = view != self._sky_view, view
        draw(
            self._scene,
            stage.geoms,
            stage.scene.ngeom,
            stage.lights,
            min(stage.scene.nlight, MAX_LIGHTS),
            self._position,
            self._rotation,
            view[1],
            star_mipmaps(),
            self._sky,
            stale,
            image,
        )
        return image
