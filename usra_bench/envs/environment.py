"""The environment: a task, a domain and a renderer together."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from usra_bench.contracts import Spec
from usra_bench.contracts.scene import Color, Domain, Episode, Image, Palette, Renderer
from usra_bench.envs import tasks
from usra_bench.envs.dynamics import Guard, look_arrays
from usra_bench.envs.simulator import Simulator
from usra_bench.envs.stock import mujoco
from usra_bench.errors import unknown
from usra_bench.registry import Registry
from usra_bench.specs.jobs import AssetChoice

BLACK, WHITE = (0, 0, 0), (1, 1, 1)
BODY_SHARE = 0.27
"""A pixel shows a body that hides more than this share of it. See-through targets hide 0.3."""
VECTOR_READINGS = {"proprioception": Simulator.proprioception, "state": Simulator.state}
READINGS = ("actions", "reward", *VECTOR_READINGS, "segmentation")
"""What an agent may observe besides images."""


@cache
def reading_size(task: str, name: str) -> int:
    """Returns the length of the reading `state` or `proprioception` on a task."""
    if name not in VECTOR_READINGS:
        raise unknown("vector reading", name, VECTOR_READINGS)
    simulator = Simulator(tasks.canonical_task(task))
    simulator.reset(0)
    return len(VECTOR_READINGS[name](simulator))


def _plain_sky(palette: Palette, color: Color) -> Palette:
    return replace(palette, sky_rgb1=color, sky_rgb2=color, sky_mark=color)


class Environment:
    def __init__(
        self,
        registry: Registry,
        task: str,
        *,
        domain: Spec,
        renderer: Spec,
        assets: AssetChoice,
        image_size: int,
        action_repeat: int,
        approximate: bool = False,
        images: bool = True,
        stacked_actions: int = 1,
    ) -> None:
        """With `approximate`, the renderer may simplify whatever it would need OpenGL for.

        Without `images`, `reset` and `step` draw nothing and return an array of shape (0, 0, 3).
        """
        self.task = tasks.canonical_task(task)
        self.action_size = tasks.action_size(task)
        self.action_repeat = action_repeat
        self.image_size = image_size
        self._domain: Domain = registry.build("domain", domain, assets=assets)
        self._simulator = Simulator(self.task)
        self.physics = self._simulator.physics
        self.step_seconds = action_repeat * self._simulator.frame_seconds
        self._model, self._data = self.physics.model.ptr, self.physics.data.ptr
        self._stock_look = [(array, array.copy()) for array in look_arrays(self._model)]
        self.guard: AbstractContextManager[None] = Guard(self._model, self._data, domain["type"])
        context = {"physics": self.physics, "image_size": image_size, "task": self.task}
        self._new_renderer = partial(registry.build, "renderer", renderer, approximate=approximate, **context)
        self._renderers: dict[str, tuple[Renderer, Palette | None]] = {}
        self._images = images
        if images:  # A renderer that cannot work here says so at once.
            self._renderers["image"] = self._new_renderer(), None
        self._materials, self._stock_materials = self._model.mat_rgba, self._model.mat_rgba.copy()
        self._step: int | None = None
        self._reward = 0.0
        self._actions = np.zeros((stacked_actions, self.action_size), np.float32)

    def reset(self, seed: int, episode: int, progress: float = 1.0) -> Image:
        """Starts an episode and returns its first image. It depends only on the arguments.

        `seed` shuffles the domain's settings and clips, and `episode` is the place in that order. The initial
        state is the same in every domain. `progress` is the share of training done.
        """
        for array, stock in self._stock_look:
            array[:] = stock
        plan = Episode(
            self.physics,
            self.task,
            self.image_size,
            self.action_repeat,
            agent_steps=-(-tasks.EPISODE_FRAMES // self.action_repeat),
            seed=seed,
            index=episode,
            redraw=self._redraw,
            progress=progress,
        )
        self._simulator.reset(plan.random("initial state").integers(2**32, size=4))
        with self.guard:
            palette = self._domain.reset(plan, Palette())
            self._stage(0)
            has_sky = self._domain.sky(0) is not None
        self._step, self._actions[:], self._reward = 0, 0, 0.0
        self._palette = _plain_sky(palette, BLACK) if has_sky else palette
        self._renderers = {purpose: (renderer, None) for purpose, (renderer, _) in self._renderers.items()}
        return self._observe()

    def step(self, action: ArrayLike) -> tuple[Image, float, bool, bool]:
        """Returns the image, reward, terminated and truncated. Only the time limit ends these tasks."""
        self._reward = reward = self._simulator.step(action, self.action_repeat)
        self._step = self._current_step() + 1
        self._actions[:-1], self._actions[-1] = self._actions[1:], action
        return self._observe(), reward, False, not self._simulator.frames_left

    def render(self) -> Image:
        """Returns the image of the physics' current state, as the domain shows it at this step."""
        step = self._current_step()
        with self.guard:
            self._stage(step)
            self._drawn = image = self._draw("image", self._palette)
            sky = self._domain.sky(step)
            if sky is not None:
                # What a white sky adds to a black one is the share of sky in a pixel, even behind glass.
                white = self._draw("white sky", _plain_sky(self._palette, WHITE))
                share = np.subtract(white, image, dtype=np.float32) / 255
                image = np.rint(image + share * sky).astype(np.uint8)
            return self._domain.paint(image.copy(), step)

    def read(self, name: str) -> np.ndarray:
        """Returns one of the `READINGS` of the current step.

        `state`, `proprioception`, the latest `actions`, oldest first, and the last step's `reward` for each
        frame are float32 vectors. `segmentation` is uint8 [height, width]: 255 where the image shows a
        body, and 0 on the floor and the sky.
        """
        step = self._current_step()
        if name not in READINGS:
            raise unknown("reading", name, READINGS)
        if name == "actions":
            return self._actions.clip(-1, 1).ravel()
        if name == "reward":
            return np.array([self._reward / self.action_repeat], np.float32)
        if name in VECTOR_READINGS:
            return VECTOR_READINGS[name](self._simulator)
        with self.guard:
            self._stage(step)
        black = self._draw("bodies on black", _plain_sky(Palette(floor_opacity=0), BLACK))
        white = self._draw("bodies on white", _plain_sky(Palette(floor_opacity=0), WHITE))
        sky_share = np.subtract(white[..., 1], black[..., 1], dtype=np.float32) / 255
        return np.where(sky_share < 1 - BODY_SHARE, np.uint8(255), np.uint8(0))

    @property
    def renderer(self) -> Renderer:
        """The renderer that draws the images."""
        return self._renderers["image"][0]

    def _observe(self) -> Image:
        return self.render() if self._images else np.empty((0, 0, 3), np.uint8)

    def _current_step(self) -> int:
        if self._step is None:
            raise RuntimeError("no episode is under way: call reset")
        return self._step

    def _stage(self, step: int) -> None:
        mujoco.mj_camlight(self._model, self._data)  # a domain moves the camera from its stock pose
        self._domain.stage(step)

    def _draw(self, purpose: str, palette: Palette) -> Image:
        """Each purpose has a renderer of its own, because a change of palette costs more than an image."""
        renderer, current = self._renderers.get(purpose) or (self._new_renderer(), None)
        if palette != current:
            renderer.reset(palette)
            self._renderers[purpose] = renderer, palette
        return renderer.render()

    def _redraw(self, palette: Palette) -> Image:
        if palette == self._palette and self._materials.tobytes() == self._stock_materials.tobytes():
            return self._drawn
        chosen = self._materials.copy()
        self._materials[:] = self._stock_materials
        image = self._draw("redraw", palette)
        self._materials[:] = chosen
        return image
