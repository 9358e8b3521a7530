"""Turns a method's name and overrides into a checked `Method`."""

from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any

from usra_bench.envs.tasks import canonical_task
from usra_bench.errors import InputError
from usra_bench.registry import Registry
from usra_bench.registry.validation import validate
from usra_bench.specs.checks import check_method
from usra_bench.specs.method import Architecture, Method, slots
from usra_bench.suite.documents import read_file
from usra_bench.suite.inheritance import Ancestry, file_named
from usra_bench.suite.merging import merge, on_task, settle, with_task_names
from usra_bench.suite.origins import Origin, Text, locating, text
from usra_bench.suite.settings import as_list


def load_method(registry: Registry, spec: str | dict[str, Any], task: str | None = None) -> Method:
    """Returns a method by name, or from `{"extends": name, **overrides}`, as it is on `task`."""
    changes = dict(spec) if isinstance(spec, dict) else {"extends": spec}
    origin = Origin("method")
    names = [text(name, origin) for name in as_list(changes.pop("extends", []))]
    document = merge(Methods(registry).document(names, origin), with_task_names(changes))
    document = on_task(document, task and canonical_task(task))
    with locating(document, origin):
        return resolve_method(registry, document)


class Methods:
    """Reads and resolves each method once, however many of a suite's rows extend it."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._read = cache(lambda path, named_at: with_task_names(read_file(path, named_at)))
        self._settings: dict[str, dict[str, Any]] = {}
        self.paths: set[Path] = set()
        """The files read so far, but for the built-in ones."""

    def document(self, extends: Any, origin: Origin) -> dict[str, Any]:
        """Returns the methods that `extends` names, merged in order."""
        ancestry = Ancestry(self._find, self._read)
        ancestry.add({"extends": extends}, origin)
        return reduce(merge, ancestry.layers)

    def settings(self, document: dict[str, Any]) -> dict[str, Any]:
        """Returns the resolved settings, or none for a file that works only when it is extended."""
        if (key := repr(document)) not in self._settings:
            self._settings[key] = {}
            with suppress(InputError):
                self._settings[key] = resolve_method(self._registry, document).model_dump()
        return self._settings[key]

    def _find(self, name: Text) -> Path:
        if not name.endswith((".yaml", ".yml")):
            entry = self._registry.entry("method", name)
            self.paths.update([] if entry.is_built_in else [entry.value])
            return entry.value
        if file := file_named(name):
            self.paths.add(file)
            return file
        raise InputError(f"there is no file {name.folder / name}")


def resolve_method(registry: Registry, document: dict[str, Any]) -> Method:
    """Returns the checked method, with every default. The keys of errors lead into `document`."""
    own = {
        name: document[name] for name in Architecture.model_fields if name in document and name != "losses"
    }
    others = {name: merge(own, changes) for name, changes in _entries(document, "networks").items()}
    data = {"train_domain": "train"} | settle(merge(document, {"networks": others} if others else {}), Method)
    for holder in (data, *_entries(data, "networks").values(), *_entries(data, "phases").values()):
        for name in {"observation", "critic_observation", "privileged", "run"} | (
            {"losses"} if holder is not data else set()
        ):
            if name in holder:
                holder[name] = as_list(holder[name])
    # A scale gives every method an encoder, which must not tell apart the runs that have no use for one.
    architectures = (data, *_entries(data, "networks").values())
    blind = [each for each in architectures if "images" not in each.get("observation", ["images"])]
    for each in blind:
        each.update(stem=None, encoder=None, neck=None)
    if len(blind) == len(architectures):
        data.update(augmentation=None, preprocessor=None)
    for key, kind, holder in slots(data):
        holder[key[-1]] = registry.resolve(kind, holder[key[-1]], key)
    method = validate(Method, _in_order(data))
    check_method(method)
    return method


def _entries(data: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    """Returns the mappings under `key`. Anything else there is left for validation to refuse."""
    held = data[key] if isinstance(data.get(key), dict) else {}
    return {name: each for name, each in held.items() if isinstance(each, dict)}


def _in_order(data: dict[str, Any], keep: bool = False) -> dict[str, Any]:
    """Sorts all keys but the phases. Ids ignore their order, which would change sums and random draws."""
    return {
        name: _in_order(data[name], name == "phases") if isinstance(data[name], dict) else data[name]
        for name in (data if keep else sorted(data))
    }
