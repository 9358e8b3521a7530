"""The columns of a suite's table: its domains, composed, swept and resolved."""

from dataclasses import dataclass
from functools import reduce

from usra_bench.contracts import Spec
from usra_bench.registry import Registry, canonical
from usra_bench.store.records import DomainColumn
from usra_bench.suite import grids
from usra_bench.suite.identity import Identities
from usra_bench.suite.labels import Labelled
from usra_bench.suite.loading import Suite
from usra_bench.suite.merging import merge, settle
from usra_bench.suite.origins import locating


@dataclass(frozen=True)
class Column:
    record: DomainColumn
    domain: Spec
    identity: str
    shifts: set[str]


def columns(labelled: Labelled, registry: Registry, identities: Identities) -> list[Column]:
    found: dict[str, Column] = {}
    for label, definition in labelled.items():
        for point in grids.points(label, definition):
            document = reduce(merge, point.changes, grids.without_grid(definition))
            with locating(document, label.origin):
                domain = registry.resolve("domain", settle(document, Spec))
                identity = identities.component("domain", domain)
                notes = domain_notes(domain, registry, identities)
            if point.label in found:
                raise label.origin.error(f"the label {point.label!r} is given twice")
            changes = shifts(domain, registry)
            record = DomainColumn(
                label=point.label,
                unshifted=not changes,
                assets_note="; ".join(notes),
                sweep=_sweep(label, point),
            )
            found[point.label] = Column(record, domain, identity, changes)
    return list(found.values())


def curve_domains(suite: Suite) -> Labelled:
    """A bare name among the curves is first a label of `evaluate.domains`."""
    labels = {canonical(label): label for label in suite.domains}
    curves: Labelled = {}
    for name, definition in suite.curve_domains.items():
        label = labels.get(canonical(name))
        if label is not None and definition == {"type": name}:
            curves[label] = suite.domains[label]
        else:
            curves[name] = definition
    return curves


def domain_notes(domain: Spec, registry: Registry, identities: Identities) -> list[str]:
    notes = [identities.domain_data(domain)[1], *registry.notes("domain", domain)]
    return list(dict.fromkeys(filter(None, notes)))


def shifts(domain: Spec, registry: Registry) -> set[str]:
    """The types of domain in it that change the scene."""
    types = {spec["type"] for kind, spec in registry.walk("domain", domain) if kind == "domain"}
    return types - {"train", "compose"}


def _sweep(label: str, point: grids.Point) -> tuple[str, str, float] | None:
    """The last numeric axis is the sweep. Any others tell its lines apart."""
    numeric = [name for name, value in point.values.items() if type(value) in (int, float)]
    if not numeric:
        return None
    others = {name: value for name, value in point.values.items() if name != numeric[-1]}
    return grids.labelled(label, others), numeric[-1], point.values[numeric[-1]]
