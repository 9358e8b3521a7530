"""Pictures of the episodes that trained policies play."""

from collections.abc import Mapping, Sequence

import numpy as np

from usra_bench.contracts import Spec
from usra_bench.envs.tasks import canonical_task
from usra_bench.errors import InputError
from usra_bench.evaluation.playback import Player
from usra_bench.evaluation.rollouts import record
from usra_bench.preview.scenes import EXAMPLES, with_notes
from usra_bench.preview.sheet import Sheet
from usra_bench.registry import Registry
from usra_bench.report.results import Results
from usra_bench.specs.jobs import AssetChoice
from usra_bench.store import Store
from usra_bench.store.records import Cell, Manifest
from usra_bench.suite.labels import find_label
from usra_bench.wording import listed

ANIMATION_IMAGES = 130
"""The most images in an animation. A longer episode is thinned out evenly, to keep the file small."""


def choose_cells(
    manifest: Manifest, methods: tuple[str, ...], task: str | None, seed: int | None
) -> list[Cell]:
    """Returns one run of each method: by default all methods, on the suite's first task and seed."""
    first = manifest.cells[0]
    task, seed = canonical_task(task) if task else first.task, first.seed if seed is None else seed
    cells = {c.method: c for c in manifest.cells if (c.task, c.seed) == (task, seed)}
    if not cells:
        raise InputError(f"the suite {manifest.name!r} has no run of {task} with the seed {seed}")
    labels = [find_label("method", typed, manifest.row_names()) for typed in methods]
    return [cells[label] for label in labels or cells]


def played(
    store: Store,
    manifest: Manifest,
    cells: Sequence[Cell],
    domains: Mapping[str, Spec],
    assets: AssetChoice,
    registry: Registry,
    still: bool,
) -> Sheet:
    """Returns each run's first scored episode in each domain: whole, or if `still` a few moments of it."""
    strips, trained, domains = {}, [], with_notes(domains, registry, assets)
    for cell in cells:
        [scored] = Results(store, manifest.model_copy(update={"cells": [cell]})).all_runs
        if scored.frames is None:
            raise InputError(f"the best snapshot of {cell.method!r} is not known until its run has finished")
        player = Player(store, manifest, cell, scored.frames, registry)
        trained.append(f"{scored.frames:,}")
        for label, domain in domains.items():
            with player.as_scored():
                images = record(player.policy, player.evaluation(domain, assets), registry)
            moments = np.linspace(0, len(images) - 1, EXAMPLES // images.shape[1] + 1).astype(int)[1:]
            strip = (
                np.concatenate(images[moments])[None]
                if still
                else images[:: 1 + len(images) // ANIMATION_IMAGES]
            )
            strips[f"{cell.method}: {label}"] = strip
    frames = listed(trained, separator=" / ")
    title = f"{cell.task}, seed {cell.seed}, after {frames} frames, assets: {assets.source}"
    return Sheet(title, strips, columns=min(len(domains), 6))
