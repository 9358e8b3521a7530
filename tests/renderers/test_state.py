"""An image depends on the present state alone: no cache outlives what it was made from."""

import copy
import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from usra_bench.contracts.scene import Palette
from usra_bench.envs.simulator import Simulator

TASK = "finger-turn_easy"


def roll(physics):
    physics.data.cam_xmat[0] = (
        physics.data.cam_xmat[0].reshape(3, 3) @ Rotation.from_rotvec([0, 0, 0.01]).as_matrix()
    ).ravel()


CHANGES = {
    "roll": roll,
    "slide": lambda physics: physics.data.cam_xpos[0].__iadd__(0.05),
    "zoom": lambda physics: physics.model.cam_fovy.fill(40),
    "material": lambda physics: physics.named.model.mat_rgba["self"].__imul__(0.5),
    "floor material": lambda physics: physics.named.model.mat_rgba["grid"].__imul__(0.5),
    "size": lambda physics: physics.model.site_size.__imul__(2),
    "hidden": lambda physics: physics.named.model.mat_rgba["target"].fill(0),
    "light": lambda physics: physics.model.light_active.fill(0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_two_images_shows(name, change, build, posed):
    physics = posed(TASK)
    renderer = build(name, physics, TASK)
    before = renderer.render()
    CHANGES[change](physics)
    after = renderer.render()
    assert not np.array_equal(before, after)
    assert np.array_equal(after, build(name, physics, TASK).render())


def test_each_colour_of_a_palette_shows_and_is_forgotten(name, build, posed):
    physics = posed("cartpole-swingup")
    renderer, neighbour = (build(name, physics, "cartpole-swingup") for _ in range(2))
    stock = renderer.render()
    for field in dataclasses.fields(Palette):
        renderer.reset(Palette(**{field.name: 0.5 if field.name == "floor_opacity" else (1, 0, 0)}))
        assert not np.array_equal(renderer.render(), stock), field.name
        assert np.array_equal(neighbour.render(), stock), field.name
    renderer.reset(Palette())
    assert np.array_equal(renderer.render(), stock)


def test_each_environment_keeps_its_own_terrain(needs_opengl, build):
    simulators = [Simulator("quadruped-escape") for _ in range(2)]
    renderers = [build("opengl", simulator.physics, "quadruped-escape") for simulator in simulators]

    def start(which, seed):
        simulators[which].reset(seed)
        renderers[which].reset(Palette())
        return renderers[which].render()

    first, second = start(0, seed=0), start(1, seed=1)
    assert np.abs(first.astype(int) - second).mean() > 1
    assert np.array_equal(renderers[0].render(), first)
    assert np.array_equal(start(0, seed=1), second)


@pytest.mark.parametrize("size", [1, 42, 84])
def test_images_are_fresh_contiguous_bytes(name, size, build, posed):
    renderer = build(name, posed(TASK), TASK, size)
    first, second = renderer.render(), renderer.render()
    assert (first.shape, first.dtype, first.flags.c_contiguous) == ((size, size, 3), np.uint8, True)
    assert not np.shares_memory(first, second)


def test_a_copy_is_refused(name, build, posed):
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(build(name, posed(TASK), TASK))
