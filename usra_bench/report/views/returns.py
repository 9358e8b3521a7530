"""The main table, and the seeds behind it."""

from collections.abc import Iterator

from usra_bench.report import statistics
from usra_bench.report.model import Entry, Row, Table
from usra_bench.report.results import Results, Run
from usra_bench.report.views import captions, entries
from usra_bench.report.wording import counted, number

MEAN = "Mean return ± 95% Student's t interval over n seeds"


def main_table(results: Results) -> Table:
    digits = entries.digits(results)
    comparisons = len(results.tasks) * len(results.domains)

    def leader(task: str, domain: str) -> str | None:
        methods = list(results.methods)
        if any(results.is_short(method, task, domain) for method in methods):
            return None
        index = statistics.clear_leader([results.sample(m, task, domain) for m in methods], comparisons)
        return None if index is None else methods[index]

    def rows(task: str) -> Iterator[Row]:
        leaders = {domain: leader(task, domain) for domain in results.domains}
        for method in results.methods:
            values = [
                entries.mean_entry(
                    results.sample(method, task, domain),
                    digits,
                    entries.CLEAR * (method == best) + entries.caveats(results, [method], task, domain),
                )
                for domain, best in leaders.items()
            ]
            yield Row([method, entries.seed_count(results, method, task)], values)

    groups = entries.by_task(results, rows)
    lone = any(
        len(results.sample(m, t, results.domains[0])) == 1 for m in results.methods for t in results.tasks
    )
    paragraph = f"{MEAN}{'; one seed gives no interval' * lone}. {captions.final_protocol(results)}"
    clear = (
        "Ahead of every other method by Welch's test at 95%, "
        f"Bonferroni-corrected for {counted(comparisons, 'column')}."
    )
    title = results.manifest.title
    return captions.table(results, title, ["method", "n"], results.domains, groups, paragraph, clear)


def seed_table(results: Results) -> Table:
    digits = entries.digits(results)

    def entry(run: Run, domain: str) -> Entry:
        if domain not in run.means:
            return entries.MISSING if run.failure is None else Entry("failed", marks=entries.SHORT)
        seen = results.has_seen(run.cell.method, domain)
        return Entry(number(run.means[domain], digits), marks=entries.SEEN * seen)

    def rows(task: str) -> Iterator[Row]:
        for method in results.methods:
            for index, run in enumerate(results.runs(method, task)):
                labels = ["" if index else method, str(run.cell.seed)]
                yield Row(labels, [entry(run, domain) for domain in results.domains])

    paragraph = f"The return of every planned seed. {captions.final_protocol(results)}"
    groups = entries.by_task(results, rows)
    return captions.table(results, "Every seed", ["method", "seed"], results.domains, groups, paragraph)
