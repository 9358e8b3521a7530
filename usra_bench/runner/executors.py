"""Where a suite's tasks run: on this machine, or on a Slurm cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from usra_bench.errors import InputError
from usra_bench.runner.capacity import Capacity
from usra_bench.runner.display import Display
from usra_bench.runner.forkserver import ForkServer
from usra_bench.runner.hardware import Hardware, find_gpus
from usra_bench.runner.outlook import outlook
from usra_bench.runner.scheduler import Scheduler
from usra_bench.runner.signals import StopRequest
from usra_bench.runner.slurm.arrays import Arrays
from usra_bench.runner.slurm.following import follow
from usra_bench.runner.slurm.options import Resources
from usra_bench.runner.tasks import Setup, Task
from usra_bench.runner.worker import Outcome
from usra_bench.store import Store
from usra_bench.wording import counted

Outcomes = dict[Task, Outcome]


class Executor(Protocol):
    @property
    def device(self) -> str:
        """The device to estimate costs for."""

    def default_threads(self, run_bytes: Sequence[int]) -> int: ...

    def admit(self, tasks: Sequence[Task]) -> list[str]:
        """Raises InputError if the tasks cannot run. Returns what the user should know first."""

    def run(self, tasks: Sequence[Task], setup: Setup, display: Display, stop: StopRequest) -> Outcomes:
        """Returns the outcomes of the tasks that came to an end."""


@dataclass
class Local:
    store: Store
    jobs: int | None
    server: ForkServer
    choice: str

    @cached_property
    def hardware(self) -> Hardware:
        # Asked in another process, which spares this one a CUDA context on every GPU.
        return Hardware.find({} if self.choice == "cpu" else self.server.call(find_gpus, self.choice))

    @property
    def device(self) -> str:
        return self.hardware.device

    def default_threads(self, run_bytes: Sequence[int]) -> int:
        return self.hardware.default_threads(run_bytes)

    def admit(self, tasks: Sequence[Task]) -> list[str]:
        self.capacity = Capacity.of(self.hardware, self.store.path, tasks, self.jobs)
        remarks = outlook(tasks, self.capacity)
        if refusal := self.capacity.refusal(tasks):
            raise InputError("\n".join([refusal, *remarks]))
        return remarks

    def run(self, tasks: Sequence[Task], setup: Setup, display: Display, stop: StopRequest) -> Outcomes:
        outcomes = Scheduler(setup, self.capacity, self.server, display).run(tasks, stop)
        ended = {task: outcome for task, outcome in outcomes.items() if outcome.kind != "stopped"}
        if left := len(tasks) - len(ended):
            display.say(f"{counted(left, 'run')} unfinished. Run the same command again to resume.")
        return ended


@dataclass
class Cluster:
    store: Store
    jobs: int | None
    resources: Resources

    @property
    def device(self) -> str:
        return self.resources.device

    def default_threads(self, run_bytes: Sequence[int]) -> int:
        return self.resources.options.cpus or 1

    def admit(self, tasks: Sequence[Task]) -> list[str]:
        return [self.resources.describe(tasks)]

    def run(self, tasks: Sequence[Task], setup: Setup, display: Display, stop: StopRequest) -> Outcomes:
        arrays = Arrays(self.store, setup, self.resources, self.jobs)
        jobs = arrays.ensure(tasks, display.say)
        outcomes: Outcomes = {}
        if not self.resources.options.detach:
            display.say("Ctrl-C detaches and leaves the jobs running.")
            outcomes = follow(jobs, arrays.prefix, display, stop)
        if left := [job for task, job in jobs.items() if task not in outcomes]:
            ids = " ".join(sorted({job.array_id for job in left}))
            display.say(
                f"Detached from {counted(len(left), 'job')}. Run the command again, without --detach, to "
                f"follow them and get the table. To cancel them: scancel {ids}"
            )
        return outcomes
