"""The package as users get it: outside the checkout, with a third party's plugin beside it."""

import json
import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import usra_bench
import usra_bench_plugins
from usra_bench.store import Store

under_tox = pytest.mark.skipif("TOX_ENV_NAME" not in os.environ, reason="tox builds and installs the wheel")


def assert_smoke_has_run(folder):
    table = usra_bench.results("smoke", folder / "runs")
    assert set(table.method) == {"USRA", "SVEA", "LUSR"}
    assert len(table) == 15 and (table.n == 2).all() and (table["mean"] > 0).all()


@pytest.fixture
def anywhere(tmp_path):
    folder = tmp_path / "any földer"
    folder.mkdir()
    return folder


@under_tox
def test_the_tests_and_their_subprocesses_import_the_wheel(root):
    script = "import usra_bench; print(usra_bench.__file__)"
    in_subprocess = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    for file in (usra_bench.__file__, usra_bench_plugins.__file__, in_subprocess):
        assert Path(file).is_relative_to(sys.prefix)
    assert find_spec("usra_bench_example")


@under_tox
def test_the_wheel_runs_smoke_in_any_folder(anywhere):
    subprocess.run([Path(sys.prefix, "bin/usra-bench"), "run", "smoke"], cwd=anywhere, check=True)
    assert_smoke_has_run(anywhere)


@under_tox
def test_an_installation_from_git_runs_smoke_in_any_folder(root, shell, anywhere, tmp_path):
    """It has only what is committed."""
    if not (root / ".git").exists():
        pytest.skip("this is not a git repository")
    script = f"""
        pip install --no-deps --ignore-installed {shlex.quote(f"git+{root.as_uri()}")}
        "$VIRTUAL_ENV/bin/usra-bench" run smoke >&2
        python -c 'import usra_bench; print(usra_bench.__file__)'
    """
    assert Path(shell(script, anywhere)).is_relative_to(tmp_path)
    assert_smoke_has_run(anywhere)


@pytest.mark.skipif(not find_spec("usra_bench_example"), reason="needs: pip install ./plugins/example")
def test_the_example_plugin_trains_in_worker_processes(root, tmp_path):
    table = usra_bench.run_suite(root / "plugins/example/suite.yaml", tmp_path, jobs=2, device="cpu")
    assert (table.n == 1).all() and table["mean"].nunique() == 6

    store = Store(tmp_path)
    runs = {cell.method: store.run(cell.run) for cell in store.manifest("suite").cells}
    method = json.dumps(runs["Example"].started().run["method"])
    assert all(f"example_{name}" in method for name in ("cutout", "residual", "td3", "reward"))
    errors = [
        line.values["reward/loss"] for line in runs["Example"].metrics() if "reward/loss" in line.values
    ]
    assert errors[-1] < errors[0]
