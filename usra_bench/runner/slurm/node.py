"""What a Slurm job does: the local runner with one task, and a requeue if time runs out."""

import os
import signal
from dataclasses import replace

from rich.console import Console

from usra_bench.runner.capacity import Capacity
from usra_bench.runner.display import Display
from usra_bench.runner.forkserver import ForkServer
from usra_bench.runner.hardware import Hardware, find_gpus
from usra_bench.runner.scheduler import Scheduler
from usra_bench.runner.signals import SLURM_WARNING, StopRequest
from usra_bench.runner.slurm.commands import slurm
from usra_bench.runner.tasks import Setup, Task
from usra_bench.runner.worker import record_failure

MOST_REQUEUES = 100
"""Ends a job whose time limit is too short for it to get anywhere."""


def run_on_node(task: Task, setup: Setup, device: str) -> None:
    job_id = _own_id()
    with StopRequest() as stop, ForkServer() as server, Display(Console(stderr=True), [task]) as display:
        try:
            hardware = Hardware.find(server.call(find_gpus, device))
        except Exception as error:
            record_failure(task.folder, f"on {os.uname().nodename}: {error}")
            raise
        # Slurm has granted what the task needs, so the local limits have nothing to add.
        task = replace(task, needs=replace(task.needs, device_bytes=0))
        outcome = Scheduler(setup, Capacity(hardware, disk=0), server, display).run([task], stop).get(task)
        if outcome and outcome.kind == "done":
            return
        if (not outcome or outcome.kind == "stopped") and _is_to_resume(job_id, stop):
            slurm("scontrol", "requeue", job_id)
    raise SystemExit(1)


def _is_to_resume(job_id: str, stop: StopRequest) -> bool:
    """After the time limit's warning or a preemption, but not after scancel."""
    if int(os.environ.get("SLURM_RESTART_COUNT", 0)) >= MOST_REQUEUES:
        return False
    if signal.SIGTERM not in stop.signals:
        return SLURM_WARNING in stop.signals
    # In a grace period the job still runs, and would count as finished if it just ended.
    state, preempted = slurm("squeue", "--noheader", f"--jobs={job_id}", "--Format=State,PreemptTime").split()
    return state == "RUNNING" and preempted[0].isdigit()


def _own_id() -> str:
    """One job of an array has the array's own id, under which it would requeue all the others too."""
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]
