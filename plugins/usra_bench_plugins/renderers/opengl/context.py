"""The process's headless OpenGL context."""

import importlib
import os
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache
from typing import Any
from weakref import finalize

from usra_bench.errors import InputError

PACKAGES = {"egl": "libegl1 libopengl0 libgl1-mesa-dri", "osmesa": "libosmesa6"}


def _platform() -> str:
    """PyOpenGL binds one library for the life of the process, so the choice comes before any attempt."""
    for variable in ("PYOPENGL_PLATFORM", "MUJOCO_GL"):
        if (wanted := os.environ.get(variable, "").strip().lower()) in PACKAGES:
            return wanted
    return "osmesa" if not find_library("EGL") and find_library("OSMesa") else "egl"


@cache
def context() -> Any:
    platform = _platform()
    try:
        return importlib.import_module(f"mujoco.{platform}").GLContext(1, 1)
    except Exception as error:  # PyOpenGL reports a missing library through several unrelated types
        raise InputError(
            f"the opengl renderer cannot start {platform.upper()} ({error}). On Debian or Ubuntu, run "
            f"`apt-get install {PACKAGES[platform]}`. MUJOCO_GL=egl or MUJOCO_GL=osmesa chooses the library."
        ) from error


def release(owner: object, free: Callable[[], None]) -> None:
    """Calls `free` when `owner` is collected, in our context, as the user may have another one current."""

    def free_in_context() -> None:
        with context().as_current():
            free()

    finalize(owner, free_in_context)
