"""From a suite to its tasks: what each run still lacks, and what that will take."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from usra_bench.registry import Registry
from usra_bench.runner.completion import Remaining, remaining
from usra_bench.runner.inspection import Inspection
from usra_bench.runner.tasks import Needs, Task
from usra_bench.store import Store
from usra_bench.suite.expansion import Plan, expand
from usra_bench.suite.jobs import Job
from usra_bench.suite.loading import load_suite

DONOR = "(encoder donor)"
"""In place of a label, for a run that is in no table and is trained only for others to start from."""
THREAD_SCALING = 0.7
"""A rule of thumb: n threads are n ** 0.7 times as fast as one."""


@dataclass(frozen=True)
class Planner:
    plan: Plan
    registry: Registry

    @classmethod
    def load(cls, suite: str, overrides: Sequence[str], plugins: Sequence[Path]) -> "Planner":
        loaded = load_suite(suite, overrides)
        registry = Registry.discover(plugins)
        return cls(expand(loaded, registry, Inspection(registry)), registry)

    def tasks(self, store: Store, device: str, threads: int, evaluate: bool = True) -> list[Task]:
        """One for each run, finished or not."""
        names = {
            cell.run: f"{cell.method} {cell.task} seed {cell.seed}"
            for cell in reversed(self.plan.manifest.cells)
        }
        tasks = []
        for run_id, job in self.plan.jobs.items():
            if not evaluate:
                job = job.model_copy(update={"final": [], "curves": [], "select_by": None, "media": False})
            folder = store.run(run_id)
            left = remaining(job, folder)
            name = names.get(run_id, f"{DONOR} {job.run.task} seed {job.run.seed}")
            own_threads = left.threads or threads
            tasks.append(
                Task(name, job, folder, left, own_threads, self._needs(job, left, device, own_threads))
            )
        return tasks

    def _needs(self, job: Job, left: Remaining, device: str, threads: int) -> Needs:
        if left.state == "done":
            return Needs()
        from usra_bench.training.costs import estimate

        whole = estimate(job, self.registry, device)
        # With no budget there is no replay, which leaves what evaluation needs and what a finished run keeps.
        no_budget = job.model_copy(update={"run": job.run.model_copy(update={"frames": 1})})
        lean = estimate(no_budget, self.registry, device)
        seconds = whole.train_seconds * left.training_share + whole.evaluate_seconds * left.evaluation_share
        if device == "cpu":
            seconds /= threads**THREAD_SCALING
        if not left.training:
            return Needs(lean.host_bytes, lean.device_bytes, seconds=seconds)
        share = left.training_share
        return Needs(
            whole.host_bytes,
            whole.device_bytes,
            int(whole.disk_bytes * share),
            int(lean.disk_bytes * share),
            seconds,
        )
