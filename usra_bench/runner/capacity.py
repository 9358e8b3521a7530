"""Which tasks fit on the machine together, in what order they start, and how long that takes."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from usra_bench.runner.hardware import Hardware
from usra_bench.runner.tasks import Task
from usra_bench.wording import size


@dataclass(frozen=True)
class Capacity:
    hardware: Hardware
    disk: int
    """Free bytes, less what the tasks will leave behind."""
    jobs: int | None = None
    """The most tasks at once. By default the cores decide."""

    @classmethod
    def of(cls, hardware: Hardware, folder: Path, tasks: Iterable[Task], jobs: int | None) -> "Capacity":
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        kept = sum(task.needs.kept_disk_bytes for task in tasks)
        return cls(hardware, shutil.disk_usage(existing).free - kept, jobs)

    def place(self, task: Task, running: Mapping[Task, str], waiting: float = inf) -> str | None:
        """The device on which `task` can start beside those `running`, or None if it must wait.

        When too few are `waiting` to fill the cores later, they share the cores now and all end sooner.
        Runs with several threads never share, since their threads spin while they wait for each other.
        """
        together = [task, *running]
        if self.jobs:
            crowded = len(together) > self.jobs
        else:
            threads, cores = sum(each.threads for each in together), self.hardware.cores
            crowded = threads > cores and not (threads == len(together) and waiting < cores)
        if running and (
            crowded
            or sum(each.needs.host_bytes for each in together) > self.hardware.memory
            or sum(each.needs.checkpoint_bytes for each in together) > self.disk
        ):
            return None
        if not self.hardware.gpus:
            return "cpu"
        tenants = {gpu: [each for each in running if running[each] == gpu] for gpu in self.hardware.gpus}
        roomy = [
            gpu
            for gpu, free in self.hardware.gpus.items()
            if sum(each.needs.device_bytes for each in [task, *tenants[gpu]]) <= free
        ]
        return min(roomy, key=lambda gpu: len(tenants[gpu]), default=None)

    def refusal(self, tasks: Iterable[Task]) -> str | None:
        """Why one of the tasks would not fit even alone, with the remedy."""
        smaller = "lower train.frames or the method's image_size, which set the size of the replay"
        for task in tasks:
            needs = task.needs
            if needs.host_bytes > self.hardware.memory:
                return (
                    f"{task.name} needs {size(needs.host_bytes)} of memory and {size(self.hardware.memory)} "
                    f"is available. Use a larger machine or --executor slurm, or {smaller}."
                )
            if self.place(task, {}) is None:
                return (
                    f"{task.name} needs {size(needs.device_bytes)} of GPU memory and at most "
                    f"{size(max(self.hardware.gpus.values()))} is free. Free the GPU, lower the method's "
                    "batch_size, or use --device cpu."
                )
            if (short := needs.checkpoint_bytes - self.disk) > 0:
                return (
                    f"the disk is {size(short)} too small for the snapshots and checkpoints. Free space, "
                    f"choose another folder with --out, or {smaller}."
                )
        return None

    def forecast(self, tasks: Sequence[Task]) -> tuple[float, int]:
        """The seconds until all have ended, and the most that run at once, if they start in this order."""
        running: dict[Task, str] = {}
        ends: dict[Task, float] = {}
        now, most = 0.0, 0
        for task in tasks:
            while running and (
                self.place(task, running) is None or any(each.job.run.id == task.source for each in running)
            ):
                first = min(running, key=ends.__getitem__)
                now = ends[first]
                del running[first]
            running[task] = self.place(task, running) or self.hardware.device
            ends[task] = now + task.needs.seconds
            most = max(most, len(running))
        return max(ends.values(), default=0.0), most


def in_starting_order(tasks: Sequence[Task]) -> list[Task]:
    """Those with work left: longest first, so that the machine is not left waiting for one late run. A run
    counts those that start from its encoder as part of its length, and so comes before them."""
    tasks = [task for task in tasks if task.left.state != "done"]
    by_id = {task.job.run.id: task for task in tasks}
    length = dict.fromkeys(tasks, 0.0)
    for task in tasks:
        chain, link = 0.0, by_id.get(task.job.run.id)
        while link:
            chain += link.needs.seconds + 1
            length[link] = max(length[link], chain)
            link = by_id.get(link.source or "")
    return sorted(tasks, key=lambda task: -length[task])
