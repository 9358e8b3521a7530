"""The ray caster against MuJoCo's own renderer."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from usra_bench.contracts.scene import Palette
from usra_bench.envs.stock import suite
from usra_bench.envs.tasks import TASKS

pytestmark = pytest.mark.usefixtures("needs_opengl")
NEED_OPENGL = {task for task in TASKS if task.startswith("dog")} | {"quadruped-escape", "quadruped-fetch"}

SHOWROOM = """
<mujoco>
  <include file="./common/skybox.xml"/><include file="./common/materials.xml"/>
  <worldbody>
    <camera pos="0 -2 1.3" xyaxes="1 0 0 0 1 2"/>
    <light pos="1 -1 3" dir="-1 1 -3" diffuse=".6 .3 .3" attenuation=".5 .1 .02"/>
    <light pos="-1 0 3" dir="1 .3 -2" diffuse=".2 .4 .3" directional="true"/>
    <light pos="0 -2 1" dir="0 1 0" diffuse=".1 .1 .3" castshadow="false"/>
    <geom type="plane" size="2 1.5 .2" material="grid"/>
    <geom type="plane" size="1 .5 .2" pos="-1 1 .5" zaxis="1 -1 0" rgba=".8 .8 .5 1"/>
    <geom type="plane" size=".3 .3 .2" pos=".7 0 .4" zaxis="0 1 0" rgba=".9 .2 .9 1"/>
    <geom type="sphere" size=".15" pos="-.5 -.5 .1" material="self"/>
    <site name="a" pos="-.6 0 .9"/><site name="b" pos=".6 .3 1"/>
    {thing}
  </worldbody>
  <tendon><spatial width=".02" rgba="0 1 1 1"><site site="a"/><site site="b"/></spatial></tendon>
</mujoco>
"""
SIZES = {
    "sphere": ".35",
    "capsule": ".2 .25",
    "ellipsoid": ".4 .15 .3",
    "cylinder": ".3 .2",
    "box": ".3 .15 .25",
}


def assert_alike(build, physics, task, palette=None, size=84, renderers=None):
    renderers = renderers or [build(name, physics, task, size) for name in ("raycast", "opengl")]
    assert renderers[0].describe().startswith("ray casting")
    for renderer in renderers if palette else ():
        renderer.reset(palette)
    error = np.abs(renderers[0].render().astype(int) - renderers[1].render())
    print(f"{task}: {error.mean():.2f}")
    assert error.mean() <= 3
    # A small geom or shadow that is missing hardly moves the mean. Unlike an edge, it fills a 2 x 2 block.
    wrong = error.max(axis=-1) > 25
    assert np.count_nonzero(wrong[1:, 1:] & wrong[:-1, 1:] & wrong[1:, :-1] & wrong[:-1, :-1]) <= 5


@pytest.mark.parametrize("task", sorted(set(TASKS) - NEED_OPENGL))
def test_every_task(task, build, posed):
    assert_alike(build, posed(task, seed=100 + TASKS.index(task)), task)


@pytest.mark.parametrize("task", ["dog-run", "quadruped-escape", "quadruped-fetch"])
def test_the_other_tasks_go_to_opengl(task, build, posed):
    physics = posed(task)
    raycast, opengl = (build(name, physics, task) for name in ("raycast", "opengl"))
    assert raycast.describe().startswith(opengl.describe() + ", as the scene has")
    assert np.array_equal(raycast.render(), opengl.render())


@pytest.mark.parametrize("element, opacity", [("geom", 1), ("site", 0.4)])
@pytest.mark.parametrize("kind", SIZES)
def test_each_primitive_among_several_planes_and_lights(kind, element, opacity, build):
    look = f'size="{SIZES[kind]}" rgba=".9 .4 .2 {opacity}"'
    thing = f'<{element} type="{kind}" {look} pos="0 0 .5" euler="40 30 20"/>'
    physics = suite.cartpole.Physics.from_xml_string(SHOWROOM.format(thing=thing), suite.common.ASSETS)
    assert_alike(build, physics, f"{kind} {element}")


@pytest.mark.parametrize("task", ["walker-walk", "finger-spin", "manipulator-bring_ball"])
def test_from_any_side(task, build, posed):
    physics, random = posed(task), np.random.default_rng(1)
    renderers = [build(name, physics, task) for name in ("raycast", "opengl")]
    data, target = physics.data, physics.data.subtree_com[1].copy()
    distance = np.linalg.norm(data.cam_xpos[0] - target)
    for rotation in Rotation.random(8, rng=random).as_matrix():
        data.cam_xmat[0], data.cam_xpos[0] = rotation.ravel(), target + distance * rotation[:, 2]
        assert_alike(build, physics, task, renderers=renderers)


@pytest.mark.parametrize("opacity", [0, 0.3])
def test_a_see_through_floor(opacity, build, posed):
    assert_alike(build, posed("cartpole-swingup"), "cartpole-swingup", Palette(floor_opacity=opacity))


@pytest.mark.parametrize("size", [33, 42, 100, 255])
def test_other_image_sizes(size, build, posed):
    assert_alike(build, posed("walker-walk"), "walker-walk", size=size)


def test_far_along_the_track(build, posed):
    physics = posed("walker-run")
    physics.named.data.qpos["rootx"] += 403.3
    physics.forward()
    assert_alike(build, physics, "walker-run")
