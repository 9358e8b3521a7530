"""`preview` and `doctor`."""

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from usra_bench.cli import main
from usra_bench.preview.sheet import GAP, LINE, TILE

PLUGIN = """
from usra_bench import hookimpl
from usra_bench.contracts.learning import Augmentation
from usra_bench.contracts.scene import Domain


class Red(Domain):
    def __init__(self, *, level: int = 255):
        self.level = level

    def paint(self, image, step):
        image[:] = (self.level, 0, 0)
        return image


class Invert(Augmentation):
    def forward(self, images):
        return 1 - images


@hookimpl
def usra_bench_domains():
    return {"red": Red}


@hookimpl
def usra_bench_augmentations():
    return {"invert": Invert}


@hookimpl
def usra_bench_loggers():
    import a_missing_library
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    return lambda *arguments: CliRunner().invoke(
        main, [*arguments, "--plugin", "mine.py"], catch_exceptions=False
    )


def tile(path, strip=0):
    """The first image of a strip in the first row."""
    top, left = GAP + 2 * LINE, GAP + strip * (3 * TILE + GAP)
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))[top : top + TILE, left : left + TILE]


def test_a_sheet_of_every_domain(run, registry):
    result = run("preview", "domains", "finger_spin", "--assets", "synthetic", "--image-size", "16")
    assert result.exit_code == 0
    assert "Left out video_folder" in result.stderr
    shown = len(registry.names("domain")) + 1 - result.stderr.count("Left out")
    with Image.open("domains.png") as picture:
        assert picture.height == GAP + LINE + -(-shown // 3) * (GAP + LINE + TILE)


def test_a_domain_with_options_and_an_animation(run):
    run("preview", "domains", "--domain", "{type: red, level: 99}", "-o", "new/a.PNG")
    assert (tile("new/a.PNG") == (99, 0, 0)).all()
    run("preview", "domains", "--domain", "train", "-o", "a.gif")
    with Image.open("a.gif") as animation:
        assert animation.n_frames == 61


def test_an_augmentation_beside_the_unchanged_image(run):
    run("preview", "augmentations", "--augmentation", "invert")
    np.testing.assert_array_equal(tile("augmentations.png", 1), 255 - tile("augmentations.png", 0))
    assert run("preview", "augmentations").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["domains", "walker"], "unknown task"),
        (["domains"], "usra-bench assets fetch"),
        (["domains", "--domain", "{type: red"], "not valid YAML"),
        (["domains", "--domain", "{type: distracting, intensity: 2}"], "intensity"),
        (["domains", "-o", "a.mp4"], "must end in .png"),
        (["domains", "--domain", "train", "-o", "mine.py/a.png"], "mine.py"),
        (["episodes", "smoke"], "Run it first"),
    ],
)
def test_preview_explains_mistakes(run, arguments, message):
    result = run("preview", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_doctor_gives_each_fault_a_remedy(run, monkeypatch):
    monkeypatch.setattr(
        "usra_bench_plugins.renderers.raycast.Raycast.describe", lambda _: "llvmpipe (LLVM 15)"
    )
    lines = run("doctor").output.splitlines()

    def line_after(words):
        return next(lines[index + 1] for index, line in enumerate(lines) if words in line)

    assert "software fallback" in line_after("ms an image: llvmpipe")
    assert "usra-bench assets fetch" in line_after("0 of 100")
    assert "uninstall" in line_after("No module named 'a_missing_library'")
    assert not any("check failed" in line for line in lines)


def test_a_trained_run_plays_in_each_domain(run, warm_workers, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "{extends: smoke, methods: [svea: {grid: {n_step: [2]}}], seeds: [3], tasks: [cartpole-swingup],"
        " train: {frames: 400}, scale: {random_agent_steps: 20}, evaluate: {domains: [train], media: false}}"
    )
    assert run("run", "tiny.yaml").exit_code == 0
    assert "no run of walker-walk" in run("preview", "episodes", "tiny", "--task", "walker-walk").stderr
    assert "Did you mean" in run("preview", "episodes", "tiny", "--method", "22").stderr
    chosen = ["--method", "2", "--domain", "train", "--domain", "red"]
    run("preview", "episodes", "tiny.yaml", *chosen, "-o", "a.png")
    assert tile("a.png", 0).std(axis=(0, 1)).min() > 5
    assert (tile("a.png", 1) == (255, 0, 0)).all()


def test_a_method_that_adapts_at_test_time_does_so_in_its_preview(run, warm_workers, tmp_path, monkeypatch):
    (tmp_path / "tiny.yaml").write_text(
        "{extends: smoke, methods: [pad_unadapted, pad], seeds: [0], train: {frames: 120},"
        " scale: {random_agent_steps: 9, phases: {pretrain: {updates: 1}}, batch_size: 2}}"
    )
    assert run("run", "tiny.yaml", "--no-evaluate").exit_code == 0
    adaptations = []

    def record(policy, evaluation, registry):
        adaptations.append(evaluation.adapt and evaluation.adapt.loss)
        return np.zeros((3, 1, 8, 8, 3), np.uint8)

    monkeypatch.setattr("usra_bench.preview.episodes.record", record)
    run("preview", "episodes", "tiny", "--domain", "train", "-o", "a.png")
    assert adaptations == [None, "inverse_dynamics"]


def test_a_method_that_sees_no_images_is_shown_too(run, warm_workers, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        "{extends: smoke, methods: [Blind: {extends: sac, observation: [proprioception]}], seeds: [0],"
        " train: {frames: 120}, scale: {random_agent_steps: 9, phases: {pretrain: {updates: 1}}}}"
    )
    assert run("run", "tiny.yaml", "--no-evaluate").exit_code == 0
    assert run("preview", "episodes", "tiny", "--domain", "train", "-o", "a.png").exit_code == 0
    assert tile("a.png").std(axis=(0, 1)).min() > 5
