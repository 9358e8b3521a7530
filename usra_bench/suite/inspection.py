"""What a suite needs to know from the environments and the learner, whose imports it must not pay for."""

from typing import Protocol

from usra_bench.contracts import Spec
from usra_bench.suite.jobs import AssetChoice
from usra_bench.suite.method import Method


class Inspect(Protocol):
    """Each method raises InputError for what cannot run."""

    def canonical_task(self, name: str) -> str: ...

    def action_repeat(self, task: str) -> int: ...

    def domain_data(self, domain: Spec, assets: AssetChoice) -> tuple[str, str]:
        """The digest of the data that the domain reads, and what a caption must say of it."""

    def check_method(self, method: Method, task: str) -> None:
        """Whether the method's components fit together."""
