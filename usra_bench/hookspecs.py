"""The hooks through which every component arrives. Each returns a mapping from name to class.

A hook is called only when its kind is needed, so a plugin may import heavy libraries inside it.
"""

from collections.abc import Mapping
from pathlib import Path

import pluggy

from usra_bench.contracts import Component

PROJECT = "usra_bench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

Components = Mapping[str, type[Component]]


@hookspec
def usra_bench_augmentations() -> Components:
    """Subclasses of `Augmentation`."""
    raise NotImplementedError


@hookspec
def usra_bench_preprocessors() -> Components:
    """Subclasses of `Preprocessor`."""
    raise NotImplementedError


@hookspec
def usra_bench_stems() -> Components:
    """Subclasses of `Stem`."""
    raise NotImplementedError


@hookspec
def usra_bench_encoders() -> Components:
    """Subclasses of `Encoder`."""
    raise NotImplementedError


@hookspec
def usra_bench_necks() -> Components:
    """Subclasses of `Neck`."""
    raise NotImplementedError


@hookspec
def usra_bench_agents() -> Components:
    """Subclasses of `Agent`."""
    raise NotImplementedError


@hookspec
def usra_bench_losses() -> Components:
    """Subclasses of `Loss`."""
    raise NotImplementedError


@hookspec
def usra_bench_optimizers() -> Components:
    """Subclasses of `Optimizer`."""
    raise NotImplementedError


@hookspec
def usra_bench_schedules() -> Components:
    """Subclasses of `Schedule`."""
    raise NotImplementedError


@hookspec
def usra_bench_samplers() -> Components:
    """Subclasses of `Sampler`."""
    raise NotImplementedError


@hookspec
def usra_bench_rules() -> Components:
    """Subclasses of `Rule`."""
    raise NotImplementedError


@hookspec
def usra_bench_domains() -> Components:
    """Subclasses of `Domain`."""
    raise NotImplementedError


@hookspec
def usra_bench_renderers() -> Components:
    """Subclasses of `Renderer`."""
    raise NotImplementedError


@hookspec
def usra_bench_loggers() -> Components:
    """Subclasses of `Logger`."""
    raise NotImplementedError


@hookspec
def usra_bench_methods() -> Mapping[str, Path]:
    """Method files, in YAML."""
    raise NotImplementedError
