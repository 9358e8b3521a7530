"""What every caption says, so that no table can be misread once it has left the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from usra_bench.report.model import Group, Table
from usra_bench.report.results import Results, Run
from usra_bench.report.views.entries import CLEAR, SEEN, SHORT
from usra_bench.wording import counted, listed, sentence, short

ASSETS = {"dmcgb": "dmcgb, the benchmark's own", "synthetic": "synthetic, not the benchmark's own"}
STUDENT = "95% Student's t interval"
OVER_SEEDS = f"{STUDENT} over n seeds"
NO_INTERVAL = "one seed gives no interval"
HAS_SEEN = "so this is no test of generalization."
MESSAGE_LENGTH = 200


def final_protocol(results: Results, tasks: Sequence[str] = ()) -> str:
    manifest = results.manifest
    scored = f"Each seed is scored on {counted(manifest.episodes, 'episode')} of"
    frames = f"{short(manifest.frames)} frames of training"
    if results.snapshot == "last":
        return f"{scored} the last snapshot, after {frames}. {setting(results, tasks)}"
    return (
        f"{scored} the best snapshot in {frames}, picked by its training-domain return on "
        f"{counted(manifest.curve_episodes, 'other episode')}. {setting(results, tasks)}"
    )


def curve_protocol(results: Results, tasks: Sequence[str] = ()) -> str:
    episodes = counted(results.manifest.curve_episodes, "episode")
    scored = f"Each seed is scored on {episodes} per snapshot, not those of the final scores."
    return f"{scored} {setting(results, tasks)}"


def statistic(results: Results, value: str, interval: str) -> str:
    """`interval` ends the sentence that `value` starts, unless the suite can have none."""
    return value + (interval if len(results.seeds) > 1 else f"; {NO_INTERVAL}.")


def bands(results: Results, interval: str = STUDENT) -> str:
    return interval if len(results.seeds) > 1 else f"none, as {NO_INTERVAL}"


def corrected(comparisons: int) -> str:
    return f"The level is 95% for the whole table (Bonferroni, {counted(comparisons, 'comparison')})."


def setting(results: Results, tasks: Sequence[str] = ()) -> str:
    manifest, tasks = results.manifest, tasks or results.tasks
    seeds = f"Seeds: {listed(results.seeds, 10)}" if results.seeds[1:] else f"Seed {results.seeds[0]} only"
    data = _shared((column.label, column.assets_note) for column in manifest.domains)
    assets = ASSETS.get(manifest.assets, manifest.assets) + (f" ({'; '.join(data)})" if data else "")
    scale = f" Reduced scale: {sentence(manifest.scale)}" if manifest.scale else ""
    where = f"Task{'s' * (len(tasks) > 1)}: {listed(tasks)}. {seeds}."
    return f"{where} Renderer: {manifest.renderer}. Assets: {assets}.{scale}"


def method_notes(results: Results) -> list[str]:
    notes = _shared((row.label, note) for row in results.manifest.methods for note in row.notes)
    return [sentence(note) for note in notes]


def table(
    results: Results,
    title: str,
    stubs: Sequence[str],
    columns: Sequence[str],
    groups: Sequence[Group],
    paragraph: str,
    clear: str = "",
) -> Table:
    """A table whose caption goes on to explain each mark that it uses. `clear` is what a star means."""
    used = {mark for group in groups for row in group.rows for entry in row.entries for mark in entry.marks}
    legend = {
        CLEAR: clear,
        SEEN: f"Training has seen this domain, {HAS_SEEN}",
        SHORT: f"Not every seed is in. {absences(results)}".strip(),
    }
    notes = [f"{mark} {meaning}" for mark, meaning in legend.items() if mark in used]
    if stubs[0] == "method":
        factors = {row.grid: " and ".join(row.factors) for row in results.manifest.methods if row.grid}
        notes[:0] = [f"The rows of {grid} give its {names}." for grid, names in factors.items()]
    return Table(title, stubs, columns, groups, [paragraph, *method_notes(results), *notes])


def chart(results: Results, paragraph: str, domains: Sequence[str], short_of_seeds: bool) -> list[str]:
    """A chart has no marks, so its caption spells out what they would say."""
    notes = method_notes(results)
    for method in results.methods:
        if seen := [domain for domain in domains if results.has_seen(method, domain)]:
            notes.append(f"The training of {method} has seen {listed(seen)}, {HAS_SEEN}")
    if short_of_seeds:
        notes.append(f"Not every seed is in: a point averages those that are. {absences(results)}".strip())
    return [paragraph, *notes]


def absences(results: Results) -> str:
    """Which runs failed, and which are yet to finish."""
    missing = [run for run in results.all_runs if not run.complete]
    failed = [
        f"{_name(results, run)} seed {run.cell.seed} ({run.failure[:MESSAGE_LENGTH].strip()})"
        for run in missing
        if run.failure is not None
    ]
    seeds = defaultdict(list)
    for run in missing:
        if run.failure is None:
            seeds[_name(results, run)].append(run.cell.seed)
    waiting = [f"{name} seed{'s' * (len(left) > 1)} {listed(left)}" for name, left in seeds.items()]
    damage = [message for run in results.all_runs for message in run.damage]
    parts = {"Failed": failed, "Unfinished": waiting, "Unreadable": damage}
    return " ".join(f"{state}: {listed(runs, 5, '; ')}." for state, runs in parts.items() if runs)


def _name(results: Results, run: Run) -> str:
    return run.cell.method + (f" on {run.cell.task}" if len(results.tasks) > 1 else "")


def _shared(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Each note once, after all the labels that it holds for."""
    labels = defaultdict(list)
    for label, note in notes:
        if note:
            labels[note].append(label)
    return [f"{listed(names, len(names))}: {note}" for note, names in labels.items()]
