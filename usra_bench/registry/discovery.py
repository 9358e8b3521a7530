"""Finds plugins and calls their hooks, so that the fault of one spoils nothing of another's."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import entry_points
from importlib.util import module_from_spec
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any

import pluggy

from usra_bench import hookspecs
from usra_bench.contracts import Component
from usra_bench.errors import InputError, under, unknown
from usra_bench.hookspecs import PROJECT
from usra_bench.registry import sources
from usra_bench.registry.code import CodeReader

KINDS = (
    *("method", "augmentation", "preprocessor", "stem", "encoder", "neck", "agent", "loss"),
    *("optimizer", "schedule", "sampler", "rule", "domain", "renderer", "logger"),
)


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
    module: str
    """The name of the module that holds its hook."""

    @property
    def is_built_in(self) -> bool:
        return self.provider == sources.DISTRIBUTION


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

    def __init__(self, planned: Mapping[str, sources.Source] | None = None) -> None:
        """The modules in `planned` are imported from there, and not from their files."""
        if planned:
            sys.meta_path.insert(0, sources.Pinned(planned))
        self.code = CodeReader(planned or {})
        self.problems: list[Problem] = []
        self._providers: dict[int, str] = {}
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(hookspecs)

    def refresh(self, files: Sequence[Path]) -> None:
        """Reads the installed plugins and `files` before they are imported, so that none is stale."""
        singles = [self.code.read(_module_name(file), file).module for file in files if file.is_file()]
        sources.forget_edited(
            self.code.imported([*(point.module for point in entry_points(group=PROJECT)), *singles])
        )

    def add_installed(self) -> None:
        # pluggy's own loader stops at the first broken plugin, and drops a second entry point of one name.
        for entry_point in entry_points(group=PROJECT):
            provider = entry_point.dist.name if entry_point.dist else entry_point.value
            if problem := self.add(provider, entry_point.load):
                self.problems.append(problem)

    def add_file(self, path: Path) -> None:
        """Registers a single-file plugin. The user asked for it by name, so its fault is an error."""
        name = _module_name(path)
        if name not in self.code.sources and (not path.is_file() or path.suffix != ".py"):
            raise InputError(f"plugin {path}: there is no such Python file")
        if problem := self.add(str(path), lambda: _import_file(self.code.read(name, path))):
            raise InputError(str(problem))
        for source in self.code.imported([name]):
            if (beside := path.parent / source.label).is_file() and beside.resolve() != source.path.resolve():
                raise InputError(
                    f"plugin {path}: it would import {source.path} in place of {beside}. Rename one."
                )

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

    def modules(self) -> list[str]:
        """Returns the names of the modules that hold hooks."""
        callers = (getattr(self._manager.hook, name) for name in HOOKS.values())
        return [hook.function.__module__ for caller in callers for hook in caller.get_hookimpls()]

    def entries(self, kind: str) -> list[Entry]:
        """Calls every plugin's hook for `kind`. Each call adds its failures to `problems`."""
        found = []
        for hook in getattr(self._manager.hook, HOOKS[kind]).get_hookimpls():
            provider = self._providers[id(hook.plugin)]
            try:
                found += _entries(kind, provider, hook.function(), hook.function.__module__)
            except (Exception, SystemExit) as error:
                self.problems.append(
                    Problem(provider, f"{HOOKS[kind]} failed: {describe_fault(error)}", kind)
                )
        return found


def _entries(kind: str, provider: str, provided: object, module: str) -> list[Entry]:
    if not isinstance(provided, Mapping) or not all(isinstance(name, str) for name in provided):
        raise InputError(f"it must return a mapping from name to {kind}")
    if kind == "method":
        return [Entry(kind, name, provider, Path(file), module) for name, file in provided.items()]
    for name, value in provided.items():
        if not (isinstance(value, type) and issubclass(value, Component) and value.kind == kind):
            raise InputError(f"{name!r} must be a subclass of {kind.title()}, not {value!r}")
    return [Entry(kind, name, provider, value, module) for name, value in provided.items()]


def _module_name(file: Path) -> str:
    """Returns a name that is the same in every process and hides no installed module."""
    return sources.SINGLE_FILE + sha256(bytes(file)).hexdigest()[:12]


def _import_file(source: sources.Source) -> ModuleType:
    spec = source.spec()
    assert spec.loader
    sys.modules[source.module] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def blaming(words: str, *key: str) -> Iterator[None]:
    """Turns any exception in the block into an InputError about the component at `key`."""
    with under(*key):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{words}: {describe_fault(error)}") from error


def describe_fault(error: BaseException) -> str:
    """Returns an exception as one line, with the component that raised it and its place in a plugin."""
    if isinstance(error, InputError):
        return str(error)
    outside, built_in, component = [], [], ""
    for frame, line in walk_tb(error.__traceback__):
        module, path = frame.f_globals.get("__name__") or "", Path(frame.f_code.co_filename)
        if isinstance(owner := frame.f_locals.get("self"), Component):
            component = f"in the {owner.kind} {type(owner).__name__}, "
        if path.is_absolute() and sources.is_outside(module, path):
            outside.append(f"{path}, line {line}")
        elif component and sources.is_built_in(module):
            built_in.append(f"{path.name}, line {line}")
    places = outside or built_in
    return f"{type(error).__name__}: {error}" + (f" ({component}{places[-1]})" if places else "")
