"""Times one run's real training and evaluation on this machine."""

import resource
import sys
from collections.abc import Callable
from itertools import count
from math import lcm
from time import perf_counter
from typing import Any

import numpy as np
import torch

from usra_bench.envs.tasks import EPISODE_FRAMES
from usra_bench.evaluation.policy import Policy
from usra_bench.evaluation.rollouts import evaluate
from usra_bench.registry import Registry
from usra_bench.specs.jobs import Job
from usra_bench.specs.timeline import timeline
from usra_bench.training import devices
from usra_bench.training.acceleration import WARM_UP_CALLS
from usra_bench.training.replay import replay_layout, size_in_bytes
from usra_bench.training.storage import storage
from usra_bench.training.trainer import Trainer

RANDOM_AGENT_STEPS = 1000
"""At most. They are not timed."""
AGENT_STEPS = 125_000
"""What the replay has room for. Timing ends early if it fills."""


def measure(job: Job, registry: Registry, device: str, threads: int, seconds: float) -> dict[str, Any]:
    """Each figure is a mean over at least `seconds`, after warming up. Call it in a process of its own."""
    where, method = torch.device(device), job.run.method
    machine = devices.describe(where, job.run.precision, threads)
    bfloat16 = devices.configure(where, machine)
    # Beside pretraining, the phase with the most updates is timed.
    _, *spans = timeline(method, job.run.frames, job.run.action_repeat)
    longest = max(spans, key=lambda span: span.updates * bool(span.phase.run)).name if spans else "pretrain"
    phase, pretrains = method.phases[longest], method.phases["pretrain"].updates > 0 and longest != "pretrain"
    phases = {
        "pretrain": method.phases["pretrain"].model_copy(update={"updates": int(pretrains), "share": None}),
        longest: phase.model_copy(update={"updates": 0, "share": None}),
    }
    brief = {"random_agent_steps": min(method.random_agent_steps, RANDOM_AGENT_STEPS), "phases": phases}
    budget = AGENT_STEPS * job.run.action_repeat
    run = job.run.model_copy(update={"method": method.model_copy(update=brief), "frames": budget})
    # Timing covers whole rounds of the cadence, so that costly and cheap updates keep their shares.
    # A rare update, such as a reset, is left out of that.
    round_updates = lcm(*(every for name in phase.run if (every := method.updates[name].every) <= 100))
    warm_ups = WARM_UP_CALLS + 1 if where.type == "cuda" else 1

    def mean_seconds(call: Callable[[], object], warm_up: int = warm_ups, multiple: int = 1) -> float:
        return _mean_seconds(call, where, seconds, warm_up, multiple)

    notices = [f"Of its phases, {longest!r} was timed."] if len(spans) > 1 else []
    trainer = Trainer(run, registry, where, bfloat16, notices.append)
    while trainer.stage == "exploring":
        trainer.tick()
    start = perf_counter()
    pretrain = mean_seconds(lambda: trainer.learner.update(0)) if pretrains else None
    while trainer.stage != longest:
        trainer.tick()

    def train_one_round() -> None:
        goal = trainer.counters.updates + round_updates
        while trainer.counters.updates < goal and trainer.frames < budget:
            trainer.tick()

    for _ in range(warm_ups):
        train_one_round()
    ready = perf_counter()
    frames = trainer.frames
    _mean_seconds(train_one_round, where, seconds, 0, 1, lambda: trainer.frames < budget)
    frames_per_second = (trainer.frames - frames) / (perf_counter() - ready)
    indices = count()
    update = mean_seconds(lambda: trainer.learner.update(next(indices)), 0, round_updates)
    acting = mean_seconds(trainer.act, 0) / method.environments
    environment = trainer.collector.environments[0]
    actions = np.random.default_rng(0).uniform(
        -1, 1, (EPISODE_FRAMES // run.action_repeat, environment.action_size)
    )
    simulator = mean_seconds(lambda: [environment.reset(0, 0), *map(environment.step, actions)], 0) / len(
        actions
    )

    policy, began = Policy(run, registry, where, bfloat16), perf_counter()
    episodes = sum(len(evaluate(policy, evaluation, registry)) for evaluation in job.final)
    return {
        "device": machine.device,
        "precision": machine.precision,
        "threads": threads,
        "frames_per_second": frames_per_second,
        "update_ms": 1e3 * update,
        "pretrain_update_ms": pretrain and 1e3 * pretrain,
        "agent_step_ms": {
            "updating": 1e3 * update / trainer.span.agent_steps_per_update,
            "acting": 1e3 * acting,
            "simulating": 1e3 * simulator,
        },
        "evaluation_frames_per_second": episodes * EPISODE_FRAMES / (perf_counter() - began)
        if episodes
        else None,
        "warm_up_seconds": ready - start - (seconds if pretrain else 0),
        "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024),
        "peak_gpu_bytes": _gpu_bytes(trainer),
        "replay_bytes": size_in_bytes(replay_layout(job.run, storage(trainer.model))),
        "notices": notices,
    }


def _gpu_bytes(trainer: Trainer) -> int:
    if trainer.device.type != "cuda":
        return 0
    return torch.cuda.max_memory_allocated() - sum(table.nbytes for table in trainer.replay.tables.values())


def _mean_seconds(
    call: Callable[[], object],
    device: torch.device,
    seconds: float,
    warm_up: int,
    multiple: int,
    has_room: Callable[[], bool] = lambda: True,
) -> float:
    synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    for _ in range(warm_up):
        call()
    synchronize()
    start, calls = perf_counter(), 0
    while not calls or calls % multiple or (perf_counter() - start < seconds and has_room()):
        call()
        calls += 1
    synchronize()
    return (perf_counter() - start) / calls
