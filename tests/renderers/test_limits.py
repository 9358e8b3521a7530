import pytest

from usra_bench.envs.stock import mujoco
from usra_bench_plugins.renderers.raycast.limits import obstacle

MODEL = """
<mujoco>
  <asset>
    <mesh name="mesh" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/>
    <hfield name="hills" nrow="2" ncol="2" size="1 1 1 1"/>
    <texture name="one" type="2d" builtin="flat" width="4" height="4"/><material name="one" texture="one"/>
    <texture name="two" type="2d" builtin="flat" width="4" height="8"/><material name="two" texture="two"/>
    <material name="mirror" reflectance=".5"/>
  </asset>
  <worldbody>{}<camera/></worldbody>
</mujoco>
"""
PLANE = '<geom type="plane" size="1 1 1" material="{}"/>'


@pytest.mark.parametrize(
    "contents, expected",
    [
        (PLANE.format("one") + PLANE.format("mirror") + "<light/>" * 7, None),
        ('<geom type="mesh" mesh="mesh"/>', "meshes or terrain"),
        ('<geom type="hfield" hfield="hills"/>', "meshes or terrain"),
        ('<site size="1" material="one"/>', "textured solids"),
        ('<geom type="box" size="1 1 1" material="mirror"/>', "reflective boxes"),
        ('<geom type="plane" size="0 0 1"/>', "an endless plane"),
        (PLANE.format("one") + PLANE.format("two"), "several pictures on its planes"),
        (PLANE.format("two"), "an unusual picture"),
        ('<camera projection="orthographic"/>', "a camera other than a plain perspective one"),
        ('<light type="point"/>', "lights other than spot and directional ones"),
        ("<light/>" * 8, "more than 7 lights"),
        ('<geom size="1"/>' * 300, "too many geoms"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_rule(contents, expected):
    assert obstacle(mujoco.MjModel.from_xml_string(MODEL.format(contents))) == expected
