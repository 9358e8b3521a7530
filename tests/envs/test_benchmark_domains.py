"""DMC-GB's colours and videos, against its own images and definitions."""

import colorsys
import itertools

import numpy as np
import pytest
import torch

from usra_bench.contracts.scene import Episode
from usra_bench.envs.assets import catalogue
from usra_bench_plugins.domains import colors, pixels
from usra_bench_plugins.domains.synthetic import SyntheticClip
from usra_bench_plugins.domains.videos import BenchmarkClip

GOLDEN_TASKS = ["walker-walk", "cartpole-swingup", "ball_in_cup-catch", "finger-spin", "cheetah-run"]


@pytest.fixture(scope="module")
def golden(shared):
    return dict(np.load(shared / "golden" / "frames.npz"))


def keyed_pixels(image):
    keyed = image.copy()
    pixels.key_green(keyed, image, ~image)
    return (keyed != image).all(axis=-1)


def test_keying_follows_its_definition_on_and_around_every_limit():
    levels = [*range(0, 256, 5), 69, 71, 174, 176]
    image = np.array([list(itertools.product(levels, repeat=3))], np.uint8)
    hsv = (colorsys.rgb_to_hsv(*pixel) for pixel in (image[0] / 255).tolist())
    expected = [100 <= h * 360 <= 185 and s * 255 >= 80 and v * 255 >= 70 for h, s, v in hsv]
    np.testing.assert_array_equal(keyed_pixels(image)[0], expected)


@pytest.mark.parametrize("domain", ["video_easy", "video_hard"])
def test_keying_the_green_references_replaces_the_same_pixels(golden, dmcgb, domain):
    file = next(file for file in catalogue()[domain] if file.name.endswith("/video1.mp4"))
    clip = BenchmarkClip(file).images(84, 31)
    for task, pose in itertools.product(GOLDEN_TASKS, range(4)):
        image, reference = golden[f"{task}/{domain}_green"][pose].copy(), golden[f"{task}/{domain}"][pose]
        np.testing.assert_array_equal(keyed_pixels(image), (image != reference).any(axis=-1))
        pixels.key_green(image, image, clip[10 * pose])
        error = np.abs(image.astype(int) - reference)
        assert error.max() <= 1  # float32 rounding, ahead of the truncation
        assert error.mean() < 0.05


@pytest.mark.parametrize("shape", [(240, 240), (30, 200), (84, 84)])
def test_resizing_is_bilinear_with_no_antialiasing(shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    floats = torch.from_numpy(image).permute(2, 0, 1)[None] / 255
    expected = (255 * torch.nn.functional.interpolate(floats, (84, 84), mode="bilinear")).byte()
    error = np.abs(pixels.resize(image, 84).astype(int) - expected[0].permute(1, 2, 0).numpy())
    assert error.max() <= 1
    assert error.mean() < 0.02


def episode_with(purpose, count, choice):
    return next(
        n for n in range(count) if Episode(None, "", 0, 0, 0, 0, n, None).pick(purpose, count) == choice
    )


def posed(environment, positions):
    environment.physics.data.qpos[:] = positions
    environment.physics.forward()
    return environment.render().astype(int)


@pytest.mark.parametrize("task", GOLDEN_TASKS)
def test_whole_domains_look_like_the_references(make, golden, dmcgb, task):
    environment = make("color_hard", task, "dmcgb", 84)
    for pose in range(4):
        environment.reset(0, episode_with("color_hard", 100, pose))
        image = posed(environment, golden[f"{task}/qpos"][pose])
        assert np.abs(image - golden[f"{task}/color_hard"][pose]).mean() < 3

    environment = make("video_hard", task, "dmcgb", 84, repeat=40)
    environment.reset(0, episode_with("clips", 100, 1))
    for _ in range(10):
        environment.step(np.zeros(environment.action_size))
    image = posed(environment, golden[f"{task}/qpos"][1])
    assert np.abs(image - golden[f"{task}/video_hard"][1]).mean() < 3


@pytest.mark.parametrize(("name", "deviation"), [("color_easy", 0.1), ("color_hard", 0.2)])
def test_synthetic_colours_are_distributed_like_the_benchmarks(dmcgb, name, deviation):
    real, synthetic = (
        colors.benchmark_settings(catalogue()[name][0]),
        colors.synthetic_settings(name, deviation),
    )
    assert real.shape == synthetic.shape == (100, 4, 3)
    np.testing.assert_allclose(synthetic.mean(axis=0), real.mean(axis=0), atol=0.45 * deviation)
    assert synthetic.std(axis=0).mean() == pytest.approx(real.std(axis=0).mean(), rel=0.08)
    for settings in (real, synthetic):
        np.testing.assert_allclose(settings[:, 1] - settings[:, 0], 0.1)


def test_synthetic_clips_move_differ_and_show_one_scene_at_any_size():
    def distance(first, second):
        return np.abs(first.astype(float) - second).mean()

    clip, large = SyntheticClip("a", 600).images(42, 60), SyntheticClip("a", 600).images(84, 60)
    assert 1 < distance(clip[1:], clip[:-1]) < distance(clip[30:], clip[:30])
    assert distance(clip, SyntheticClip("b", 600).images(42, 60)) > 30
    assert distance(clip, large.reshape(60, 42, 2, 42, 2, 3).mean(axis=(2, 4))) < 8
