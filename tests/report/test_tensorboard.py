import sys

import pytest
from click.testing import CliRunner

from usra_bench.cli import main


def test_a_resumed_run_reads_as_one_curve(registry, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for attempt in ({1000: 1.0, 2000: -1.0, 3000: -1.0}, {2000: 2.0, 3000: 3.0}):
        logger = registry.build(
            "logger", "tensorboard", folder=tmp_path, run_name="../USRA walker-walk seed 0"
        )
        for frames, value in attempt.items():
            logger.log(frames, {"return": value})
        logger.close()
    [folder] = tmp_path.iterdir()
    assert folder.name.endswith("USRA-walker-walk-seed-0")
    points = events.EventAccumulator(str(folder)).Reload().Scalars("return")
    assert [(point.step, point.value) for point in points] == [(1000, 1), (2000, 2), (3000, 3)]


def test_without_the_extra_nothing_starts_and_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    result = CliRunner().invoke(
        main, ["run", "smoke", "--set", "loggers=tensorboard", "--out", str(tmp_path)]
    )
    assert result.exit_code == 2
    assert "usra-bench[tensorboard]" in result.stderr
    assert not list(tmp_path.iterdir())
