"""Estimates the memory, disk and time that a job will need."""

from typing import NamedTuple

import torch

from usra_bench.envs.tasks import EPISODE_FRAMES, action_size
from usra_bench.registry import Registry
from usra_bench.specs.jobs import SNAPSHOTS, Job
from usra_bench.specs.timeline import timeline
from usra_bench.training.devices import has_bfloat16
from usra_bench.training.rehearsal import check
from usra_bench.training.replay import fits_on, replay_layout, size_in_bytes

# Typical figures, for estimates only. `usra-bench speed` measures a machine.
FLOPS = {"cpu": 180e9, "cpu with bfloat16": 400e9, "cuda": 100e12}
# Small networks spend most of a CPU's time between the products, in passes over activations and weights.
BYTE_SECONDS = {"cpu": 1e-9, "cuda": 0.0}
UPDATE_OVERHEAD_SECONDS = {"cpu": 4e-3, "cuda": 0.6e-3}
FRAME_SECONDS, PIXEL_SECONDS = 0.1e-3, 0.06e-6
PROCESS_BYTES = {"cpu": 1 * 2**30, "cuda": 4 * 2**30}
CUDA_CONTEXT_BYTES = 2**30


class Cost(NamedTuple):
    host_bytes: int
    device_bytes: int
    disk_bytes: int
    train_seconds: float
    evaluate_seconds: float


def estimate(job: Job, registry: Registry, device: str) -> Cost:
    """On a CPU, the times are for one core."""
    run, method, where = job.run, job.run.method, torch.device(device)
    work = check(method, registry, action_size(run.task))
    rate = FLOPS["cpu with bfloat16" if where.type == "cpu" and has_bfloat16(where) else where.type]
    pixels = (method.image_size + method.render_margin) ** 2
    agent_step = run.action_repeat * FRAME_SECONDS + pixels * PIXEL_SECONDS + work.act_flops / rate

    spans = timeline(method, run.frames, run.action_repeat)
    seconds = {
        phase: flops / rate + work.update_bytes[phase] * BYTE_SECONDS[where.type]
        for phase, flops in work.update_flops.items()
    }
    updating = sum(s.updates * (seconds[s.name] + UPDATE_OVERHEAD_SECONDS[where.type]) for s in spans)
    simulating = spans[-1].end * (agent_step - pixels * PIXEL_SECONDS * ("images" not in method.recorded))
    adapting = seconds[spans[-1].name] / method.batch_size  # For each row of a test-time batch.
    evaluating = sum(
        e.episodes
        * EPISODE_FRAMES
        / run.action_repeat
        * (agent_step + adapting * (e.adapt.batch_size if e.adapt else 0))
        for e in job.final * (2 if job.select_by else 1) + job.curves * job.curve_points
    )

    tables = replay_layout(run, work.storage)
    replay = size_in_bytes(tables)
    # Beside the weights are their targets, gradients and Adam's moments. Evaluation has its own buffers.
    networks = 6 * work.weight_bytes + 2 * (work.activation_bytes + work.buffer_bytes)
    disk = replay + (SNAPSHOTS + 8) * work.weight_bytes
    if where.type == "cpu":
        return Cost(PROCESS_BYTES["cpu"] + replay + networks, 0, disk, updating + simulating, evaluating)
    # A cluster's login node estimates for a GPU that it does not have.
    on_device = replay if torch.cuda.is_available() and fits_on(where, tables) else 0
    host = PROCESS_BYTES["cuda"] + replay - on_device
    return Cost(host, CUDA_CONTEXT_BYTES + on_device + networks, disk, max(updating, simulating), evaluating)
