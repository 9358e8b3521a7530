"""The built-in components and methods, registered through the same hooks as anyone's."""

from importlib import import_module
from pathlib import Path

from usra_bench.hookspecs import Components, hookimpl


def _components(package: str) -> Components:
    """Imports one kind alone, so that an environment needs no torch."""
    return import_module(f"{__name__}.{package}").COMPONENTS


@hookimpl
def usra_bench_augmentations() -> Components:
    return _components("augmentations")


@hookimpl
def usra_bench_preprocessors() -> Components:
    return _components("preprocessors")


@hookimpl
def usra_bench_stems() -> Components:
    return _components("stems")


@hookimpl
def usra_bench_encoders() -> Components:
    return _components("encoders")


@hookimpl
def usra_bench_necks() -> Components:
    return _components("necks")


@hookimpl
def usra_bench_agents() -> Components:
    return _components("agents")


@hookimpl
def usra_bench_losses() -> Components:
    return _components("losses")


@hookimpl
def usra_bench_optimizers() -> Components:
    return _components("optimizers")


@hookimpl
def usra_bench_schedules() -> Components:
    return _components("schedules")


@hookimpl
def usra_bench_samplers() -> Components:
    return _components("samplers")


@hookimpl
def usra_bench_domains() -> Components:
    return _components("domains")


@hookimpl
def usra_bench_renderers() -> Components:
    return _components("renderers")


@hookimpl
def usra_bench_loggers() -> Components:
    return _components("loggers")


@hookimpl
def usra_bench_methods() -> dict[str, Path]:
    return {path.stem: path for path in Path(__file__).with_name("methods").glob("*.yaml")}
