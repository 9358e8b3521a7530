"""Writes a new plugin package from the files in `template`."""

import re
from importlib.metadata import distributions
from importlib.util import find_spec
from keyword import iskeyword
from pathlib import Path
from string import Template

from usra_bench.errors import InputError
from usra_bench.registry import Registry, canonical

TEMPLATE = Path(__file__).with_name("template")
LONGEST_NAME = 40


def write_plugin(name: str, parent: Path) -> list[Path]:
    """The files that it wrote, in the folder `name` of `parent`."""
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"{name!r} cannot name a package. Use up to {LONGEST_NAME} letters and digits, "
            "starting with a letter, with - or _ between words: my-idea, for example."
        )
    folder, package = parent / name, canonical(name)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another name, or move it away.")
    if owner := _owner(package):
        raise InputError(f"{package!r} is already the name of {owner}. Choose another, such as my-{name}.")

    words = {"name": name, "package": package, "Loss": package.title().replace("_", "") + "Loss"}
    written = []
    for template in sorted(TEMPLATE.rglob("*.in")):
        parts = template.relative_to(TEMPLATE).with_suffix("").parts
        file = folder.joinpath(*(package if part == "package" else part for part in parts))
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(Template(template.read_text()).substitute(words))
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from error
        written.append(file)
    return written


def _owner(package: str) -> str | None:
    """What installing a plugin of this name would replace, hide or clash with."""
    if iskeyword(package):
        return "a Python keyword"
    if (module := find_spec(package)) and module.origin:
        return "a Python module"
    if any(canonical(installed.name or "") == package for installed in distributions()):
        return "an installed package"
    registry = Registry.discover()
    return next((f"a {kind}" for kind in ("method", "loss") if package in registry.names(kind)), None)
