"""What a user should know before the work starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from usra_bench.runner.capacity import Capacity
from usra_bench.runner.tasks import Task
from usra_bench.wording import counted, duration, size

LONG_SECONDS = 6 * 3600


def states(tasks: Sequence[Task]) -> str:
    counts = Counter(task.left.state for task in tasks)
    parts = [f"{counts[state]} {state}" for state in ("done", "partial", "failed", "new") if counts[state]]
    return f"{counted(len(tasks), 'run')}: {', '.join(parts)}."


def outlook(tasks: Sequence[Task], capacity: Capacity) -> list[str]:
    """For unfinished tasks in their starting order."""
    hardware = capacity.hardware
    if capacity.refusal(tasks):  # Then say what it would take once there is room.
        capacity = replace(capacity, disk=sum(task.needs.peak_disk_bytes for task in tasks))
    seconds, most = capacity.forecast(tasks)
    where = counted(len(hardware.gpus), "GPU") if hardware.gpus else counted(hardware.cores, "CPU core")
    memory = sum(sorted(task.needs.host_bytes for task in tasks)[-most:])
    checkpoints = sorted(task.needs.checkpoint_bytes for task in tasks)[-most:]
    disk = sum(checkpoints) + sum(task.needs.kept_disk_bytes for task in tasks)
    lines = [
        f"Roughly {duration(seconds)} on {where}, {most} at a time, "
        f"with up to {size(memory)} of memory and {size(disk)} of disk."
    ]
    if seconds > LONG_SECONDS and not hardware.gpus:
        lines.append(
            "This is work for a GPU or for --executor slurm. On a CPU, the suite `quickstart` takes minutes "
            "and `smoke` less than one."
        )
    return lines
