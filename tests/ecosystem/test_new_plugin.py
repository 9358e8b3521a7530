import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from usra_bench.cli import main


@pytest.fixture
def new_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: CliRunner().invoke(main, ["new-plugin", "--", name])


def test_the_package_works_as_it_is_written(new_plugin, shell):
    # YAML would read this name as no value at all, if the files did not quote it.
    assert new_plugin("Null").exit_code == 0
    script = "pip install .; pytest >&2; usra-bench plan suite.yaml --json"
    assert {run["method"] for run in json.loads(shell(script, "Null"))} == {"drq", "svea", "null"}


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *((name, "cannot name a package") for name in ("", "../up", "a b", "3d", "é", "a-", "x" * 41)),
        ("class", "a Python keyword"),
        ("json", "a Python module"),
        ("Pillow", "an installed package"),
        ("SVEA", "a method"),
        ("cycle-vae", "a loss"),
    ],
)
def test_a_name_that_would_break_something_is_refused(new_plugin, name, reason):
    result = new_plugin(name)
    assert (result.exit_code, list(Path().iterdir())) == (2, [])
    assert reason in result.output


def test_an_empty_folder_is_filled_and_any_other_is_left_alone(new_plugin):
    Path("mine").mkdir()
    assert "mine/src/mine/loss.py" in new_plugin("mine").output
    loss = Path("mine/src/mine/loss.py")
    loss.write_text("a day's work")
    assert "already exists" in new_plugin("mine").output
    assert loss.read_text() == "a day's work"
