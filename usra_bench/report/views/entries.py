"""What the views share: entries, their marks, and tables with a group of rows for each task."""

from collections.abc import Callable, Iterable, Sequence

from usra_bench.report import statistics
from usra_bench.report.model import Entry, Group, Row
from usra_bench.report.results import Results
from usra_bench.report.statistics import Estimate, Sample
from usra_bench.report.wording import number

CLEAR = "*"
SHORT = "!"
SEEN = "†"
MISSING = Entry("n/a", marks=SHORT)


def digits(results: Results) -> int:
    """Returns are whole numbers, unless all are small."""
    return 0 if any(mean >= 100 for run in results.all_runs for mean in run.means.values()) else 1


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


def caveats(results: Results, methods: Sequence[str], task: str, domain: str) -> str:
    """The marks of a value that rests on these methods' final scores."""
    short = any(results.is_short(method, task, domain) for method in methods)
    return SHORT * short + SEEN * any(results.has_seen(method, domain) for method in methods)


def verdict(estimate: Estimate, caveats: str) -> str:
    """The seeds that finish first, or that survive, are no fair sample: they earn no claim."""
    return CLEAR * (estimate.excludes_zero and SHORT not in caveats) + caveats


def count(have: int, planned: int) -> str:
    return str(have) if have == planned else f"{have}/{planned}"


def seed_count(results: Results, method: str, task: str) -> str:
    runs = results.runs(method, task)
    return count(sum(run.complete for run in runs), len(runs))


def by_task(results: Results, rows: Callable[[str], Iterable[Row]]) -> list[Group]:
    """A suite's only task needs no heading, as every caption names it."""
    return [Group(task if len(results.tasks) > 1 else "", list(rows(task))) for task in results.tasks]
