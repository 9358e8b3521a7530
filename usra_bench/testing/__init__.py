"""Checks a component against its contract, in one call and on a CPU."""

from collections.abc import Collection, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from usra_bench.contracts import Component
from usra_bench.errors import InputError, unknown
from usra_bench.hookspecs import hookimpl
from usra_bench.registry import Registry, describe_fault
from usra_bench.registry.discovery import HOOKS, Plugins
from usra_bench.registry.sources import look_beside
from usra_bench.testing import learning, optimization, scene
from usra_bench.testing.trial import Breach, Trial
from usra_bench.training import devices

__all__ = ["ContractError", "check"]

TRIALS: dict[str, type[Trial]] = {
    "augmentation": learning.AugmentationTrial,
    "preprocessor": learning.PreprocessorTrial,
    "stem": learning.PerceptionTrial,
    "encoder": learning.PerceptionTrial,
    "neck": learning.PerceptionTrial,
    "agent": learning.AgentTrial,
    "loss": learning.LossTrial,
    "schedule": optimization.ScheduleTrial,
    "optimizer": optimization.OptimizerTrial,
    "sampler": optimization.SamplerTrial,
    "rule": optimization.RuleTrial,
    "domain": scene.DomainTrial,
    "renderer": scene.RendererTrial,
    "logger": scene.LoggerTrial,
}


class ContractError(AssertionError):
    def __init__(self, name: str, failures: dict[str, str]) -> None:
        lines = [f"  {check}: {message}" for check, message in failures.items()]
        super().__init__("\n".join([f"{name} breaks its contract:", *lines]))
        self.failures = failures
        """The name of each check that failed, and why it did."""


def check(
    component: type[Component],
    options: dict[str, Any] | None = None,
    *,
    method: str | dict[str, Any] | None = None,
    plugins: Sequence[str | Path] = (),
    skip: Collection[str] = (),
) -> list[str]:
    """Returns the names of the checks that `component` passed, or raises ContractError with those it failed.

    `options` are as a method's file would give them. A method's component is tried among the others of
    `method`, a name or `{"extends": name, **overrides}`, and takes that method's options for it by default.
    Unless given, `method` is the first installed one that uses the component, or else `sac`.
    The class need not be registered. `plugins` are single files that `options` or `method` refer to.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if not (isinstance(component, type) and getattr(component, "kind", None) in TRIALS):
        raise InputError(f"expected a subclass of a contract, such as Loss, not {component!r}")
    alias = f"checked_{component.__name__}"
    registry = _registry(component, alias, plugins)
    checks = TRIALS[component.kind].checks
    for name in sorted(set(skip) - set(checks)):
        raise unknown("check", name, checks)
    chosen = [name for name in checks if name not in skip]

    cpu = torch.device("cpu")
    state = devices.random_state(cpu)
    try:
        devices.seed_everything(0)
        trial = TRIALS[component.kind](component, registry, {**(options or {}), "type": alias}, method)
        errors = _run(trial, chosen)
    finally:
        devices.set_random_state(state, cpu)
    if errors:
        crash = next((error for error in errors.values() if not isinstance(error, Breach)), None)
        words = {name: str(e) if isinstance(e, Breach) else describe_fault(e) for name, e in errors.items()}
        raise ContractError(component.__name__, words) from crash
    return chosen


def _run(trial: Trial, checks: list[str]) -> dict[str, Exception]:
    errors = {}
    for name in checks:
        try:
            getattr(trial, f"check_{name}")()
        except InputError:
            raise
        except Exception as error:
            errors[name] = error
            if name == trial.checks[0]:  # The others would only repeat it.
                break
    return errors


def _registry(component: type[Component], alias: str, files: Sequence[str | Path]) -> Registry:
    plugins = Plugins()
    look_beside([Path(file).resolve() for file in files])
    plugins.add_installed()
    for file in files:
        plugins.add_file(Path(file).resolve())
    hooks = {HOOKS[component.kind]: hookimpl(lambda: {alias: component})}
    plugins.add(component.__name__, lambda: SimpleNamespace(**hooks))
    return Registry(plugins)
