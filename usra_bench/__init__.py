"""A harness for research on visual generalization in reinforcement learning."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that importing the package loads neither torch nor MuJoCo.
_HOMES = {
    "hookimpl": "usra_bench.hookspecs",
    "make_env": "usra_bench.envs.gym",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
