"""What the views share: entries, their marks, and tables with a group of rows for each task."""

from collections.abc import Callable, Iterable, Sequence

from usra_bench.report import statistics
from usra_bench.report.model import Entry, Group, Row
from usra_bench.report.results import Results
from usra_bench.report.statistics import Estimate, Sample
from usra_bench.wording import number

CLEAR = "*"
SHORT = "!"
SEEN = "†"
MISSING = Entry("n/a", marks=SHORT)
STUBS = ("method", "n")


def symmetric(estimate: Estimate, digits: int, marks: str = "", *, signed: bool = False) -> Entry:
    spread = "" if estimate.high is None else f"± {number(estimate.high - estimate.value, digits)}"
    return Entry(number(estimate.value, digits, signed=signed), spread, marks, strong=CLEAR in marks)


def bracketed(estimate: Estimate, digits: int, marks: str = "", *, signed: bool = False) -> Entry:
    """An estimate with its bounds beneath it."""
    value, *bounds = (number(x, digits, signed=signed) for x in estimate if x is not None)
    return Entry(value, marks=marks, below=f"[{', '.join(bounds)}]" if bounds else "", strong=CLEAR in marks)


def percent(ratio: Estimate | None, seeds: int, marks: str, *, change: bool = False) -> Entry:
    """A ratio, or with `change` how far it is from 1."""
    if ratio is None:
        return Entry("undefined", marks=marks)
    value, *bounds = (100 * (x - change) for x in ratio if x is not None)
    entry = bracketed(Estimate(value, *bounds), 0, marks, signed=change)
    return entry._replace(text=f"{entry.text}%", below=entry.below or ("unbounded" if seeds > 1 else ""))


def mean_entry(sample: Sample, digits: int, marks: str) -> Entry:
    return symmetric(statistics.mean(sample), digits, marks) if sample else MISSING


def final_mean(results: Results, method: str, task: str, domain: str, *, clear: bool = False) -> Entry:
    marks = CLEAR * clear + caveats(results, [method], task, domain)
    return mean_entry(results.sample(method, task, domain), results.digits, marks)


def seen(results: Results, method: str, domain: str) -> str:
    return SEEN * results.has_seen(method, domain)


def caveats(results: Results, methods: Sequence[str], task: str, domain: str) -> str:
    """The marks of a value that rests on these methods' final scores."""
    short = any(results.is_short(method, task, domain) for method in methods)
    return SHORT * short + SEEN * any(results.has_seen(method, domain) for method in methods)


def verdict(estimate: Estimate, caveats: str) -> str:
    """The seeds that finish first, or that survive, are no fair sample: they earn no claim."""
    return CLEAR * (estimate.excludes_zero and SHORT not in caveats) + caveats


def count(have: int, planned: int) -> str:
    return str(have) if have == planned else f"{have}/{planned}"


def method_row(results: Results, method: str, task: str, entries: Sequence[Entry]) -> Row:
    runs = results.runs(method, task)
    return Row([results.row_names[method], count(sum(run.complete for run in runs), len(runs))], entries)


def heading(results: Results, task: str, subject: str = "") -> str:
    """A suite's only task needs no heading, as every caption names it."""
    return ": ".join(filter(None, [task if len(results.tasks) > 1 else "", subject]))


def by_task(results: Results, rows: Callable[[str], Iterable[Row]]) -> list[Group]:
    return [Group(heading(results, task), list(rows(task))) for task in results.tasks]


def by_method(
    results: Results, methods: Sequence[str], domains: Sequence[str], entry: Callable[[str, str, str], Entry]
) -> list[Group]:
    """Methods by domains. `entry` takes a method, a task and a domain."""
    return by_task(
        results,
        lambda task: (method_row(results, m, task, [entry(m, task, d) for d in domains]) for m in methods),
    )
