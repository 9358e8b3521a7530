"""The numbers as plain records, for JSON, CSV and pandas."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from usra_bench.report import statistics
from usra_bench.report.results import Results

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Summary(NamedTuple):
    """One value of the main table, with what its caption and marks would say."""

    method: str
    task: str
    domain: str
    n: int
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    seed_means: list[float]
    seeds: list[int]
    unfinished_seeds: list[int]
    failed_seeds: list[int]
    frames: int
    episodes: int
    snapshot: str
    assets: str
    assets_note: str
    scale: str | None
    seen_in_training: bool


class Episode(NamedTuple):
    method: str
    task: str
    domain: str
    seed: int
    episode: int
    episode_return: float
    frames: int
    """Of the snapshot that played it."""
    assets: str
    run: str


class CurvePoint(NamedTuple):
    method: str
    task: str
    domain: str
    seed: int
    frames: int
    mean_return: float
    assets: str
    run: str


def summaries(results: Results) -> Iterator[Summary]:
    manifest = results.manifest
    for task in results.tasks:
        for method in results.methods:
            runs = results.runs(method, task)
            for column in manifest.domains:
                domain = column.label
                sample = results.sample(method, task, domain)
                missing = [run for run in runs if domain not in run.means]
                mean, low, high = statistics.mean(sample) if sample else (None, None, None)
                yield Summary(
                    *(method, task, domain, len(sample), mean, low, high, sample),
                    seeds=[run.cell.seed for run in runs if domain in run.means],
                    unfinished_seeds=[run.cell.seed for run in missing if run.failure is None],
                    failed_seeds=[run.cell.seed for run in missing if run.failure is not None],
                    frames=manifest.frames,
                    episodes=manifest.episodes,
                    snapshot=results.snapshot,
                    assets=manifest.assets,
                    assets_note=column.assets_note,
                    scale=manifest.scale,
                    seen_in_training=results.has_seen(method, domain),
                )


def episodes(results: Results) -> Iterator[Episode]:
    assets = results.manifest.assets
    for run in results.all_runs:
        cell = run.cell
        for domain, scores in run.final.items():
            for index, value in enumerate(scores.returns):
                yield Episode(
                    cell.method, cell.task, domain, cell.seed, index, value, scores.frames, assets, cell.run
                )


def curve_points(results: Results) -> Iterator[CurvePoint]:
    assets = results.manifest.assets
    for run in results.all_runs:
        cell = run.cell
        for domain, curve in run.curves.items():
            for frames, value in curve.items():
                if frames in results.budgets:
                    yield CurvePoint(
                        cell.method, cell.task, domain, cell.seed, frames, value, assets, cell.run
                    )


def to_json(results: Results) -> str:
    records = (json.dumps(summary._asdict(), ensure_ascii=False) for summary in summaries(results))
    return "[\n" + ",\n".join(records) + "\n]\n"


def to_csv(columns: tuple[str, ...], records: Iterator[tuple[Any, ...]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_csv_value(value) for value in record] for record in records)
    return text.getvalue()


def _csv_value(value: object) -> object:
    if isinstance(value, list):
        return " ".join(map(str, value))
    # A spreadsheet would run such a label as a formula. The apostrophe is its own sign for text.
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
