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


def installed_files(module_file):
    """The content of the installation that has this usra_bench/__init__.py, less what Python compiled."""
    site = Path(module_file).parents[1]
    patterns = ("usra_bench/**/*", "usra_bench_plugins/**/*", "usra_bench-*/entry_points.txt")
    files = (path for pattern in patterns for path in site.glob(pattern) if path.is_file())
    return {path.relative_to(site): path.read_bytes() for path in files if "__pycache__" not in path.parts}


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
def test_an_installation_from_git_is_the_wheel_or_runs_smoke_too(root, shell, anywhere, tmp_path):
    """It has only what is committed. Where that is the wheel byte for byte, the test above has run it."""
    if not (root / ".git").exists():
        pytest.skip("this is not a git repository")
    script = f"""
        pip install --no-deps --ignore-installed {shlex.quote(f"git+{root.as_uri()}")}
        "$VIRTUAL_ENV/bin/usra-bench" plugins method >&2
        python -c 'import usra_bench; print(usra_bench.__file__)'
    """
    from_git = Path(shell(script, anywhere).strip())
    assert from_git.is_relative_to(tmp_path)
    if installed_files(from_git) != installed_files(usra_bench.__file__):
        shell('"$VIRTUAL_ENV/bin/usra-bench" run smoke', anywhere)
        assert_smoke_has_run(anywhere)


@pytest.mark.skipif(not find_spec("usra_bench_example"), reason="needs: pip install ./plugins/example")
def test_the_example_plugin_trains_in_worker_processes(root, warm_workers, tmp_path):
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
