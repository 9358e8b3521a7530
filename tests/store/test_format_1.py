"""format-1 was written by `usra-bench run` 0.1.0, less its snapshots and logs. Never regenerate it."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from usra_bench.cli import main
from usra_bench.store import Store

FOLDER = Path(__file__).with_name("format-1")


def report(kind):
    arguments = ["report", "fixture", "--out", str(FOLDER), "--format", kind]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_every_record_opens():
    store = Store(FOLDER)
    cells = store.manifest("fixture").cells
    assert [(cell.method, cell.seed) for cell in cells] == [
        ("svea", 0),
        ("svea", 1),
        ("USRA", 0),
        ("USRA", 1),
    ]
    for cell in cells:
        folder = store.run(cell.run)
        assert folder.failure() is None
        assert folder.started().run["seed"] == cell.seed
        assert folder.metrics()[-1].frames == folder.trained().frames == 1200
        assert list(folder.scores(cell.curves["train"])) == [600, 1200]
        assert folder.media_path(f"{cell.final['train']}.gif").exists() == (cell.seed == 0)


def test_its_table_is_what_it_was():
    means = {(row["method"], row["domain"]): row["seed_means"] for row in json.loads(report("json"))}
    assert means == {
        ("svea", "train"): pytest.approx([22.627967, 34.244947]),
        ("svea", "color_hard"): pytest.approx([22.543895, 34.366995]),
        ("USRA", "train"): pytest.approx([22.268605, 22.683477]),
        ("USRA", "color_hard"): pytest.approx([22.228889, 22.670746]),
    }
    assert "28.4 ± 73.8" in report("terminal")
