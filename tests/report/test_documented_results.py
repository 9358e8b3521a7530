"""The tables in the docs are those that `report` builds from the records in `results/`."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from usra_bench.cli import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/results.md").read_text("utf-8")
# A command's tables are those with Markdown's alignment marks, up to the next heading or command.
SECTIONS = re.findall(
    r"^usra-bench (report [^\n]*)\n```\n(.*?)(?=^#|^```|\Z)", PAGE, re.MULTILINE | re.DOTALL
)


@pytest.fixture
def printed(monkeypatch):
    monkeypatch.chdir(ROOT)
    return lambda command: CliRunner().invoke(main, shlex.split(command), env={"COLUMNS": "80"}).stdout


@pytest.mark.parametrize(("command", "section"), SECTIONS, ids=[command for command, _ in SECTIONS])
def test_a_table_of_results_is_what_its_command_prints(printed, command, section):
    tables = re.findall(r"^\|.*\n\| :--.*\n(?:\|.*\n)+", section, re.MULTILINE)
    markdown = printed(f"{command} --format markdown")
    assert tables and all(table in markdown for table in tables)


def test_the_readme_shows_the_stored_quickstart(printed):
    report = printed("report quickstart --out results/quickstart").strip()
    assert f"```\n{report}\n```" in (ROOT / "README.md").read_text("utf-8")
