"""Finds what a results folder holds of a suite."""

from pathlib import Path

from usra_bench.errors import InputError
from usra_bench.store import Store
from usra_bench.store.records import Manifest


def stored_manifest(store: Store, suite: str | Path) -> Manifest:
    """`suite` is a name or a path. The results outlive the suite's file."""
    names = store.suite_names()
    for name in (str(suite), Path(suite).stem):
        if name in names and not Path(suite).is_file():
            return store.manifest(name)
    from usra_bench.suite.loading import load_suite

    try:
        name = load_suite(suite).name
    except InputError as error:
        raise InputError(
            f"{error}\n{store.path} has results for: {', '.join(names) or 'no suite'}."
        ) from error
    return store.manifest(name)
