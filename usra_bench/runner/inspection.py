"""Answers a suite's questions from the real environments and learner, importing each when needed."""

from collections.abc import Iterator
from contextlib import contextmanager

from usra_bench.contracts import Spec
from usra_bench.envs import tasks
from usra_bench.errors import InputError
from usra_bench.registry import Registry, describe_fault
from usra_bench.suite.jobs import AssetChoice
from usra_bench.suite.method import Method


class Inspection:
    """The `inspect` of `usra_bench.suite.expansion.expand`."""

    canonical_task = staticmethod(tasks.canonical_task)
    action_repeat = staticmethod(tasks.action_repeat)

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def domain_data(self, domain: Spec, assets: AssetChoice) -> tuple[str, str]:
        with _building("the domain"):  # With no environment, which spares a plan MuJoCo's import.
            return self._registry.build("domain", domain, assets=assets).data()

    def check_method(self, method: Method, task: str) -> None:
        from usra_bench.training import costs

        with _building("the method's networks"):
            costs.check(method, self._registry, tasks.action_size(task))


@contextmanager
def _building(what: str) -> Iterator[None]:
    """A plugin's constructor refuses its options with any exception that it likes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot build {what}: {describe_fault(error)}") from error
