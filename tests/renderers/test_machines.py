"""Machines other than this one, each played by a fresh interpreter."""

import os
import subprocess
import sys
from ctypes.util import find_library

import numpy as np
import pytest

PRELUDE = """
import ctypes, os, sys
import numpy as np
from usra_bench.envs.simulator import Simulator
from usra_bench.errors import InputError
from usra_bench_plugins.renderers import COMPONENTS

def renderer(name, task="walker-walk"):
    simulator = Simulator(task)
    simulator.reset(0)
    return COMPONENTS[name](simulator.physics, 84, task)
"""
HIDE_LIBRARIES = """
def refuse(event, arguments):
    if event == "ctypes.dlopen" and any(part in str(arguments[0]) for part in ("GL", "OSMesa")):
        raise OSError("no such file")

import sys
sys.addaudithook(refuse)
"""


def run(code, **variables):
    kept = {key: value for key, value in os.environ.items() if key not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=kept | variables, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_without_a_library_raycast_draws_and_opengl_says_what_to_install():
    lines = run(
        HIDE_LIBRARIES
        + PRELUDE
        + """
print(renderer("raycast").render().shape, "libEGL" in open("/proc/self/maps").read())
for arguments in [("opengl",), ("raycast", "quadruped-fetch")]:
    try:
        renderer(*arguments).render()
    except InputError as error:
        print(error)
"""
    ).splitlines()
    assert lines[0] == "(84, 84, 3) False"
    assert "apt-get install lib" in lines[1]
    assert lines[2] == f"quadruped-fetch has textured solids, which only OpenGL draws, but {lines[1]}"


@pytest.mark.skipif(not find_library("OSMesa"), reason="needs Debian's libosmesa6")
def test_osmesa_draws_what_raycast_does(tmp_path):
    code = f"np.save({str(tmp_path / 'images')!r}, [renderer(name).render() for name in COMPONENTS])"
    assert run(PRELUDE + code + "; print(os.environ['PYOPENGL_PLATFORM'])", MUJOCO_GL="osmesa") == "osmesa\n"
    first, second = np.load(tmp_path / "images.npy").astype(int)
    assert np.abs(first - second).mean() <= 3


def test_a_fork_works_before_drawing_and_is_refused_after(needs_opengl):
    code = """
import warnings
warnings.simplefilter("ignore", DeprecationWarning)
opengl = renderer("opengl")
for _ in range(2):
    if not os.fork():
        try:
            print(opengl.render().shape, flush=True)
        except InputError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    opengl.render()
"""
    before, after = run(PRELUDE + code).splitlines()
    assert before == "(84, 84, 3)"
    assert "'spawn'" in after
