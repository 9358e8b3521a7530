"""The camera shifts and the Distracting Control Suite, against their published figures."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from usra_bench.envs.stock import mujoco
from usra_bench.errors import InputError
from usra_bench_plugins.domains.distracting import DAVIS_TRAINING_CLIPS
from usra_bench_plugins.domains.pixels import view_of_cube


def turns(environment):
    """Pan, tilt and roll of each of 100 episodes, in degrees."""
    orientation = environment.physics.data.cam_xmat[0].reshape(3, 3)
    stock, angles = orientation.copy(), []
    for episode in range(100):
        environment.reset(0, episode)
        environment.step(np.zeros(environment.action_size))
        angles.append(Rotation.from_matrix(stock.T @ orientation).as_euler("YXZ", degrees=True))
    return np.round(angles, 6)


@pytest.mark.parametrize(("domain", "limit"), [("rotate_easy", 90), ("rotate_hard", 180)])
def test_rolls_are_even(make, domain, limit):
    angles = turns(make(domain, size=16))
    np.testing.assert_allclose(angles[:, :2], 0, atol=1e-5)
    rolls = np.sort((angles[:, 2] + 180) % 360 - 180)
    np.testing.assert_allclose(rolls, np.linspace(-limit, limit, 100, endpoint=False), atol=1e-5)


@pytest.mark.parametrize(
    ("domain", "task", "wide", "low", "high"),
    [
        ("shift_hard", "walker-walk", 10, -10, 10),
        ("shift_hard", "cartpole-swingup", 8, -10, 10),
        ("shift_easy", "finger-spin", 4, -4, 8),
        ("rotate_shift_hard", "ball_in_cup-catch", 6, -6, 12),
    ],
)
def test_shifts_lie_evenly_on_a_rectangles_border(make, domain, task, wide, low, high):
    pans, tilts = np.linspace(-wide, wide, 26).round(6), np.linspace(low, high, 26).round(6)
    border = {(pan, tilt) for pan in pans for tilt in tilts if abs(pan) == wide or tilt in (low, high)}
    angles = turns(make(domain, task, size=16))
    assert {(pan, tilt) for pan, tilt, _ in angles} == border
    assert len(set(angles[:, 2])) == (100 if "rotate" in domain else 1)


def test_the_distracting_camera_and_colours_wander_within_their_limits(make):
    intensity, poses, drifts = 0.3, [], []
    environment = make({"type": "distracting", "intensity": intensity}, "cartpole-swingup", size=16)
    data, materials = environment.physics.data, environment.physics.model.mat_rgba
    stock = materials.copy()
    for episode in range(8):
        environment.reset(0, episode)
        for _ in range(125):
            environment.step([0])
            (x, y, z), orientation = data.cam_xpos[0], data.cam_xmat[0].reshape(3, 3)
            roll = np.arctan2(orientation[2, 0], orientation[2, 1])
            radius = np.hypot(np.hypot(x, y), z)
            poses.append(
                [radius / np.hypot(4, 1), *np.degrees([np.arctan2(x, -y), np.arcsin(z / radius), roll])]
            )
            drifts.append(np.abs(materials - stock).max())
            miss = np.cross(orientation[:, 2], data.cam_xpos[0] - [0, 0, 1])
            assert np.linalg.norm(miss) < 0.02  # it keeps looking at the cart's start
    np.testing.assert_allclose(np.min(poses, axis=0), [0.85, -27, 0, -27], atol=1e-6)
    np.testing.assert_allclose(
        np.max(poses, axis=0), [1.45, 27, np.degrees(np.arctan(1 / 4)) + 27, 27], atol=1e-6
    )
    assert max(drifts) == pytest.approx(intensity, abs=1e-6)


def test_no_intensity_is_the_stock_scene(make):
    np.testing.assert_array_equal(
        make({"type": "distracting", "intensity": 0}).reset(0, 0), make().reset(0, 0)
    )


@pytest.fixture
def davis(tmp_path):
    """Clip n is red to the level 20 n, and its three images are blue to 0, 100 and 200."""
    for number, name in enumerate(DAVIS_TRAINING_CLIPS[:8]):
        folder = tmp_path / "DAVIS/JPEGImages/480p" / name
        folder.mkdir(parents=True)
        for index in range(3):
            Image.new("RGB", (32, 18), (20 * number, 0, 100 * index)).save(folder / f"{index:05}.png")
    return tmp_path / "DAVIS"


@pytest.mark.parametrize(("intensity", "count"), [(0.025, 2), (0.05, 2), (0.1, 4), (0.15, 6), (0.2, 8)])
def test_the_intensity_decides_how_many_clips_are_used(make, davis, intensity, count):
    environment = make(
        {"type": "distracting", "intensity": intensity, "davis": str(davis)}, "cartpole-swingup"
    )
    assert {round(environment.reset(0, episode)[0, 16, 0] / 20) for episode in range(16)} == set(range(count))


def test_the_clip_plays_back_and_forth_every_second_frame(make, davis):
    environment = make({"type": "distracting", "davis": str(davis)}, "finger-spin")
    environment.reset(0, 0)
    shown = "".join(str(round(environment.step([0, 0])[0][0, 16, 2] / 100)) for _ in range(9))
    assert shown in "0121" * 4


def test_davis_is_checked_and_anything_else_is_labelled(data_of, davis):
    assert data_of({"type": "distracting", "davis": str(davis)}).note == ""
    assert "substitute" in data_of({"type": "distracting", "substitute": str(davis)}).note
    assert "substitute" in data_of("distracting").note
    with pytest.raises(InputError, match="lacks DAVIS 2017's clip 'classic-car'"):
        data_of({"type": "distracting", "intensity": 0.3, "davis": str(davis)})


def test_the_sky_is_laid_out_as_mujoco_lays_out_a_skybox():
    from usra_bench_plugins.renderers.opengl.context import current

    try:
        context = current()
    except InputError as error:
        pytest.skip(str(error))
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><asset><texture type="skybox" builtin="flat" width="64" height="64"/></asset>
        <worldbody><camera/></worldbody></mujoco>"""
    )
    ramp = np.linspace(0, 255, 64)
    face = np.stack(np.broadcast_arrays(ramp[:, None], ramp, 128), axis=-1).astype(np.uint8)
    model.tex_data[:] = np.tile(face.ravel(), 6)
    data, scene, camera = mujoco.MjData(model), mujoco.MjvScene(model, 9), mujoco.MjvCamera()
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
    viewport, image = mujoco.MjrRect(0, 0, 48, 48), np.empty((48, 48, 3), np.uint8)
    with context:
        graphics = mujoco.MjrContext(model, 50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, graphics)
        for orientation in Rotation.random(24, random_state=0).as_matrix():
            data.cam_xmat[0] = orientation.ravel()
            mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 7, scene)
            mujoco.mjr_render(viewport, scene, graphics)
            mujoco.mjr_readPixels(image, None, viewport, graphics)
            assert (
                np.abs(view_of_cube(face, orientation.ravel(), 45.0, 48) - image[::-1].astype(int)).mean() < 4
            )
        graphics.free()
