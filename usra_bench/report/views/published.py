"""Results from elsewhere, set beside ours and never pooled with them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from usra_bench.errors import InputError
from usra_bench.report.model import Entry, Group, Row, Table
from usra_bench.report.outside import PUBLISHED, Outside, name_key, read_outside
from usra_bench.report.results import Results
from usra_bench.report.views import captions, entries
from usra_bench.report.views.request import NotApplicable, Request
from usra_bench.report.wording import counted, listed, number, sentence, short

UNLIKE = "‡"


def published(results: Results, request: Request) -> Iterator[Table]:
    shipped, _ = _matched(results, PUBLISHED)
    if not shipped:
        raise NotApplicable("no published result is for this suite's tasks and domains.")
    yield _beside(results, "Beside published results", shipped)


def outside(results: Results, request: Request) -> Iterator[Table]:
    for path in request.outside:
        found, others = _matched(results, path)
        strangers = listed(f"{result.domain} on {result.task}" for result in others)
        if not found:
            raise InputError(
                f"{path} has results for {strangers}, but this suite has the tasks {listed(results.tasks)} "
                f"and the domains {listed(results.domains)}."
            )
        table = _beside(results, f"Beside the results in {path.name}", found)
        notes = [f"Left out, as not in this suite: {counted(len(others), 'result')}, for {strangers}."]
        yield replace(table, caption=[*table.caption, *notes]) if others else table


def _matched(results: Results, path: Path) -> tuple[list[Outside], list[Outside]]:
    """The file's results for this suite, under the suite's own spellings, and the rest."""
    tasks = {name_key(task): task for task in results.tasks}
    domains = {name_key(domain): domain for domain in results.domains}
    found, others = [], []
    for result in read_outside(path):
        task, domain = tasks.get(name_key(result.task)), domains.get(name_key(result.domain))
        if task and domain:
            found.append(result._replace(task=task, domain=domain))
        else:
            others.append(result)
    return found, others


def _beside(results: Results, title: str, theirs: Sequence[Outside]) -> Table:
    notes: dict[str, int] = {}

    def their_rows(task: str) -> Iterator[Row]:
        rows: dict[tuple[int, str], dict[str, Entry]] = defaultdict(dict)
        for result in theirs:
            if result.task == task:
                note = notes.setdefault(_note(results, result), len(notes) + 1)
                rows[note, result.method][result.domain] = _entry(results, result)
        for (note, method), values in sorted(rows.items(), key=lambda row: row[0][0]):
            yield Row([f"{method} [{note}]", ""], [values.get(d, Entry("")) for d in results.domains])

    groups = []
    ours = entries.by_method(
        results, list(results.methods), results.domains, partial(entries.final_mean, results)
    )
    for task, group in zip(results.tasks, ours, strict=True):
        if rows := list(their_rows(task)):
            groups.append(Group(entries.heading(results, task, "this suite"), group.rows))
            groups.append(Group(entries.heading(results, task, "from elsewhere"), rows))
    paragraph = (
        f"This suite: mean return ± {captions.OVER_SEEDS}. {captions.final_protocol(results)} "
        "From elsewhere: the source's own figure and, in parentheses, its own spread, which is not such an "
        "interval. The two are never pooled."
    )
    table = captions.table(results, title, entries.STUBS, results.domains, groups, paragraph)
    return replace(table, caption=[*table.caption, *(f"[{index}] {note}" for note, index in notes.items())])


def _entry(results: Results, result: Outside) -> Entry:
    def written(value: float) -> str:
        return number(value, results.digits).removesuffix(".0")

    spread = "" if result.spread is None else f"({written(result.spread)})"
    return Entry(written(result.mean), spread, UNLIKE * bool(_mismatches(results, result)))


def _note(results: Results, result: Outside) -> str:
    mismatches = _mismatches(results, result)
    return sentence(result.source) + (
        f" {UNLIKE} Not like for like: {'; '.join(mismatches)}." * bool(mismatches)
    )


def _mismatches(results: Results, result: Outside) -> list[str]:
    """What is not known to be the same counts as different."""
    manifest, found = results.manifest, []
    if result.frames is None:
        found.append("its frames of training are not given")
    elif result.frames != manifest.frames:
        found.append(f"{short(result.frames)} frames against {short(manifest.frames)} here")
    if manifest.scale:
        found.append("this suite is at a reduced scale")
    if not result.assets:
        found.append("its assets are not given")
    elif name_key(result.assets) != name_key(manifest.assets):
        found.append(f"{result.assets} assets against {manifest.assets} here")
    elif note := next(column.assets_note for column in manifest.domains if column.label == result.domain):
        found.append(f"{result.domain} here has {note}")
    return found
