"""Results from elsewhere, set beside the suite's and never pooled with them."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from usra_bench.envs.tasks import action_repeat
from usra_bench.errors import InputError
from usra_bench.report import statistics
from usra_bench.report.model import Entry, Row, Table
from usra_bench.report.outside import Outside, name_key, read_outside
from usra_bench.report.results import Results
from usra_bench.report.views import tables
from usra_bench.report.views.request import NotApplicable, Request
from usra_bench.suite.grids import in_words
from usra_bench.suite.merging import at
from usra_bench.suite.paths import without_folders
from usra_bench.suite.settings import STANDARD_DOMAINS
from usra_bench.wording import counted, listed, number, sentence, short

PUBLISHED = Path(__file__).parents[1] / "published.csv"
CURVES = Path(__file__).parents[1] / "published_curves.csv"
UNLIKE = "‡"


def published(results: Results, request: Request) -> Iterator[Table]:
    found, _ = _matched(results, PUBLISHED)
    if not found:
        raise NotApplicable("no published result is for this suite's tasks and domains.")
    for task, own in found.items():
        repeats = {run.action_repeat for method in results.methods for run in results.runs[method, task]}
        conditions = (
            f"This suite has the {results.manifest.renderer} renderer and an action repeat of "
            f"{listed(sorted(filter(None, repeats))) or 'unknown'}. The benchmark has OpenGL and "
            f"{action_repeat(task)}."
        )
        yield _beside(results, "published results", task, own, [conditions])


def outside(results: Results, request: Request) -> Iterator[Table]:
    for path in request.outside:
        found, others = _matched(results, path)
        if not found:
            raise InputError(
                f"{path} has results for {listed(others)}, but this suite has the tasks "
                f"{listed(results.tasks)} and the domains {listed(results.domains)}."
            )
        notes = [f"Left out, as not in this suite: {counted(len(others), 'result')}, for {listed(others)}."]
        for task, own in found.items():
            yield _beside(results, f"the results in {path.name}", task, own, notes if others else [])


def reproduction(results: Results, request: Request) -> Iterator[Table]:
    """Yields a table for each row whose label names a method that has a published learning curve."""
    if results.manifest.scale and not results.manifest.is_only_short:
        raise NotApplicable("a suite at a reduced scale cannot reproduce a published return.")
    if (domain := results.training_domain) is None or domain not in results.curve_domains:
        raise NotApplicable("published curves are of the training domain. Add it to evaluate.curves.domains.")
    shipped = list(csv.DictReader(CURVES.read_text().splitlines()))
    points = [point for point in shipped if point["task"] in results.tasks]
    names = {name_key(point["method"]) for point in points}
    if not (methods := [method for method in results.methods if name_key(method) in names]):
        known, tasks = listed(p["method"] for p in shipped), listed(p["task"] for p in shipped)
        raise NotApplicable(f"there are published curves only for {known} on {tasks}.")
    for method in methods:
        own, rows = [point for point in points if name_key(point["method"]) == name_key(method)], []
        for task in results.tasks:
            if verdicts := [_verdict(results, method, domain, p) for p in own if p["task"] == task]:
                rows += [*tables.heading(results, task), *verdicts]
        caption = [
            f"Mean return on the training domain{tables.STUDENT}.",
            *dict.fromkeys(f"Published: {point['seeds']} seeds ({point['source']})." for point in own),
            "Verdict: 'agrees' if Welch's 95% interval of the difference holds zero.",
        ]
        title = f"{method} beside its published curve"
        columns = ["ours", "published", "difference", "verdict"]
        yield Table(title, caption, columns, rows, ["frames", "n"], curves=True)


def _verdict(results: Results, method: str, domain: str, point: dict[str, str]) -> Row:
    task, frames = point["task"], int(point["frames"])
    ours = results.curve_samples(method, task, domain).get(frames, [])
    theirs = statistics.with_moments(float(point["mean"]), float(point["sd"]), int(point["seeds"]))
    quoted = tables.mean(results, theirs, "")
    if not ours:
        return Row([short(frames), "0"], [Entry(""), quoted, Entry(""), Entry("not run")])
    gap = statistics.difference(ours, theirs)
    if len(ours) < len(results.seeds):
        verdict = "unfinished"
    elif gap.excludes_zero:
        verdict = "higher" if gap.value > 0 else "lower"
    else:
        verdict = "one seed" if gap.low is None else "agrees"
    own = tables.curve_mean(results, method, task, domain, ours)
    entries = [own, quoted, tables.symmetric(gap, results.digits, signed=True), Entry(verdict)]
    return Row([short(frames), tables.count(results, len(ours))], entries)


def _matched(results: Results, path: Path) -> tuple[dict[str, list[Outside]], list[str]]:
    """Returns the file's results by task, under the suite's spellings, and the names of those left over."""
    tasks = {name_key(task): task for task in results.tasks}
    domains = {name_key(domain): domain for domain in results.domains}
    found, others = defaultdict(list), []
    for result in read_outside(path):
        task, domain = tasks.get(name_key(result.task)), domains.get(name_key(result.domain))
        if task and domain:
            found[task].append(result._replace(task=task, domain=domain))
        else:
            others.append(f"{result.domain} on {result.task}")
    return {task: found[task] for task in results.tasks if task in found}, others


def _beside(results: Results, what: str, task: str, theirs: Sequence[Outside], notes: list[str]) -> Table:
    domains = [d for d in results.domains if any(result.domain == d for result in theirs)]
    rows = [Row(["this suite"])]
    for method in results.methods:
        ours = [tables.final_mean(results, method, task, domain) for domain in domains]
        rows.append(tables.method_row(results, method, task, ours))
    rows.append(Row(["from elsewhere"]))
    sources = defaultdict(list)
    for result in theirs:
        sources[result.source, result.frames, result.assets].append(result)
    legend = ["From elsewhere: the source's own figure and (its own spread). The two kinds are never pooled."]
    for index, source in enumerate(sources.values(), 1):
        for method in dict.fromkeys(result.method for result in source):
            entries = {result.domain: _entry(results, result) for result in source if result.method == method}
            rows.append(Row([f"{method} [{index}]", ""], [entries.get(d, Entry("")) for d in domains]))
        reasons = listed((why for result in source for why in _mismatches(results, result)), separator="; ")
        unlike = reasons and f" {UNLIKE} Not like for like: {reasons}."
        legend.append(f"[{index}] {sentence(source[0].source)}{unlike}")
    caption = [tables.statistic(results, "This suite: mean return"), *legend, *notes]
    return Table(f"Beside {what} on {task}", caption, domains, rows, task=task)


def _entry(results: Results, result: Outside) -> Entry:
    mean, spread = (number(x or 0, results.digits).removesuffix(".0") for x in (result.mean, result.spread))
    marks = UNLIKE if _mismatches(results, result) else ""
    return Entry(mean, "" if result.spread is None else f"({spread})", marks)


def _mismatches(results: Results, result: Outside) -> list[str]:
    """Returns how a result's protocol differs from the suite's. What is not given counts as different."""
    manifest, found = results.manifest, []
    budgets = sorted({results.budget(method, result.task) for method in results.methods})
    if result.frames is None:
        found.append("its frames of training are not given")
    elif budgets != [result.frames]:
        found.append(f"{short(result.frames)} frames against {' and '.join(map(short, budgets))} here")
    if manifest.scale:
        found.append("a reduced scale here")
    label = name_key(result.domain)
    meaning = in_words(at(manifest.definition, ("evaluate", "domains", result.domain)) or label)
    if label in map(name_key, STANDARD_DOMAINS) and name_key(meaning) != label:
        found.append(f"{result.domain} here is {without_folders(meaning)}")
    if not result.assets:
        found.append("its assets are not given")
    elif name_key(result.assets) != name_key(manifest.assets):
        found.append(f"{result.assets} assets against {manifest.assets} here")
    elif note := next(column.assets_note for column in manifest.domains if column.label == result.domain):
        found.append(f"{result.domain} here: {note}")
    return found
