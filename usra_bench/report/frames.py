"""A suite's results as pandas frames."""

import pandas as pd

from usra_bench.report import data
from usra_bench.report.results import Results, Snapshot
from usra_bench.store import Store
from usra_bench.store.records import Manifest


def results(store: Store, manifest: Manifest, snapshot: Snapshot | None = None) -> pd.DataFrame:
    """One row for each method, task, domain, seed and episode.

    Average the episodes within a seed before taking any interval: they are not independent runs.
    """
    return pd.DataFrame(data.episodes(Results(store, manifest, snapshot)), columns=data.Episode._fields)


def summary(store: Store, manifest: Manifest, snapshot: Snapshot | None = None) -> pd.DataFrame:
    """One row for each method, task and domain: the main table, with the seeds that it lacks."""
    frame = pd.DataFrame(data.summaries(Results(store, manifest, snapshot)), columns=data.Summary._fields)
    return frame.astype(dict.fromkeys(["mean", "ci_low", "ci_high"], float))


def curves(store: Store, manifest: Manifest) -> pd.DataFrame:
    """One row for each method, task, domain, seed and snapshot of the learning curves."""
    return pd.DataFrame(data.curve_points(Results(store, manifest)), columns=data.CurvePoint._fields)
