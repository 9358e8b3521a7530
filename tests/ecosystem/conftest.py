import os
import re
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Stand-ins for the scripts that the virtualenv below lacks. pip stays offline.
PREAMBLE = """
set -e
pip() { python -m pip "$@" --quiet --no-index --no-build-isolation; }
pytest() { python -m pytest "$@"; }
[[ -x $VIRTUAL_ENV/bin/usra-bench ]] || usra-bench() { python -P -m usra_bench "$@"; }
"""


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def blocks():
    """The language and the text of each block of code in some Markdown."""
    return lambda markdown: re.findall(r"^```(\w+)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


@pytest.fixture
def shell(tmp_path):
    """Runs bash in a new virtualenv that borrows this one's packages, and returns what it printed."""
    for module in ("pip", "hatchling", "editables"):
        pytest.importorskip(module)
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    lines = [f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages()]
    (packages / "borrowed.pth").write_text("".join(lines))
    variables = {"VIRTUAL_ENV": str(home), "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def shell(script, folder):
        done = subprocess.run(
            ["bash", "-c", PREAMBLE + script],
            cwd=folder,
            env=os.environ | variables | {"COLUMNS": "160"},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return shell
