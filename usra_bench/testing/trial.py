"""What the checks of every kind of component have in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

from usra_bench.contracts import Component, Spec
from usra_bench.registry import Registry


class Breach(Exception):
    """A check's finding, in words for the component's author."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Breach(complaint)


@dataclass(frozen=True)
class Subject:
    component: type[Component]
    registry: Registry
    spec: Spec
    method: str | dict[str, Any] | None


class Trial:
    """Has a method `check_<name>` for each of its `checks`. Those after the first rely on it."""

    checks: ClassVar[tuple[str, ...]]

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
