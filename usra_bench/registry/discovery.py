"""Finds plugins and calls their hooks, so that the fault of one spoils nothing of another's."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

import pluggy

from usra_bench import hookspecs
from usra_bench.contracts import Component
from usra_bench.errors import InputError, unknown
from usra_bench.hookspecs import PROJECT

KINDS = ("method", "augmentation", "stem", "encoder", "neck", "agent", "loss", "domain", "renderer", "logger")


def plural(kind: str) -> str:
    return f"{kind}es" if kind.endswith("s") else f"{kind}s"


HOOKS = {kind: f"{PROJECT}_{plural(kind)}" for kind in KINDS}


@dataclass(frozen=True)
class Entry:
    """A component's class or a method's file, and the package or file that provides it."""

    kind: str
    name: str
    provider: str
    value: Any


@dataclass(frozen=True)
class Problem:
    """Why a plugin provides less than it means to."""

    provider: str
    message: str
    kind: str | None = None
    """The one kind that is affected, if the rest of the plugin works."""

    def __str__(self) -> str:
        return f"plugin {self.provider}: {self.message}"


class Plugins:
    """The installed plugins, and any single files added to them."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._providers: dict[int, str] = {}
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(hookspecs)

    def add_installed(self) -> None:
        # pluggy's own loader stops at the first broken plugin, and drops a second entry point of one name.
        for entry_point in entry_points(group=PROJECT):
            provider = entry_point.dist.name if entry_point.dist else entry_point.value
            if problem := self.add(provider, entry_point.load):
                self.problems.append(problem)

    def add_file(self, path: Path) -> None:
        """The user asked for this plugin by name, so its fault is an error."""
        if not path.is_file() or path.suffix != ".py":
            raise InputError(f"plugin {path}: there is no such Python file")
        if problem := self.add(str(path), lambda: _import_file(path)):
            raise InputError(str(problem))

    def add(self, provider: str, load: Callable[[], object]) -> Problem | None:
        """Registers what `load` returns, or says why it cannot."""
        try:
            plugin = load()
            if not self._manager.is_registered(plugin):
                self._check_hooks(plugin)
                self._providers[id(plugin)] = provider
                self._manager.register(plugin, name=str(id(plugin)))
        except (Exception, SystemExit) as error:
            return Problem(provider, describe_fault(error))
        return None

    def _check_hooks(self, plugin: object) -> None:
        marked = [name for name in dir(plugin) if self._manager.parse_hookimpl_opts(plugin, name) is not None]
        for name in marked:
            if name not in HOOKS.values():
                raise unknown("hook", name, HOOKS.values())
        for name in dir(plugin):
            if name.startswith(f"{PROJECT}_") and name not in marked and callable(getattr(plugin, name)):
                raise InputError(f"{name} needs the decorator @usra_bench.hookimpl")
        if not marked:
            raise InputError(f"it implements no hook, such as {HOOKS['loss']}")

    def entries(self, kind: str) -> list[Entry]:
        """Calls every plugin's hook for `kind`. Each call adds its failures to `problems`."""
        found = []
        for hook in getattr(self._manager.hook, HOOKS[kind]).get_hookimpls():
            provider = self._providers[id(hook.plugin)]
            try:
                found += _entries(kind, provider, hook.function())
            except (Exception, SystemExit) as error:
                self.problems.append(
                    Problem(provider, f"{HOOKS[kind]} failed: {describe_fault(error)}", kind)
                )
        return found


def _entries(kind: str, provider: str, provided: object) -> list[Entry]:
    if not isinstance(provided, Mapping) or not all(isinstance(name, str) for name in provided):
        raise InputError(f"it must return a mapping from name to {kind}")
    if kind == "method":
        return [Entry(kind, name, provider, Path(file)) for name, file in provided.items()]
    for name, value in provided.items():
        if not (isinstance(value, type) and issubclass(value, Component) and value.kind == kind):
            raise InputError(f"{name!r} must be a subclass of {kind.title()}, not {value!r}")
    return [Entry(kind, name, provider, value) for name, value in provided.items()]


def _import_file(path: Path) -> ModuleType:
    # The same name in every process, and none that could hide an installed module.
    name = f"{PROJECT}_file_{sha256(bytes(path)).hexdigest()[:12]}"
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_fault(error: BaseException) -> str:
    """An exception from a plugin's code, in one line that says where it was raised."""
    if isinstance(error, InputError):
        return str(error)
    frame = extract_tb(error.__traceback__)[-1]
    place = "" if frame.filename.startswith("<") else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
