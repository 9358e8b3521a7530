"""Evaluates and illustrates a run's stored snapshots."""

from collections.abc import Callable, Sequence
from functools import cached_property
from time import monotonic

import numpy as np
import torch

from usra_bench.evaluation.media import loss_pictures, save_animation
from usra_bench.evaluation.policy import Policy, RandomPolicy
from usra_bench.evaluation.rollouts import evaluate, observe, record
from usra_bench.registry import Registry
from usra_bench.specs.jobs import Evaluation, Job
from usra_bench.store import RunFolder
from usra_bench.store.files import atomic_write
from usra_bench.store.records import Machine, Scores
from usra_bench.training.checkpoints import load_snapshot
from usra_bench.training.freezing import pretraining_only

PRETRAINED = 0
"""The name of the snapshot at the end of pretraining."""


class Scorer:
    def __init__(
        self,
        job: Job,
        folder: RunFolder,
        registry: Registry,
        device: torch.device,
        machine: Machine,
        pulse: Callable[[], None],
    ) -> None:
        """`pulse` is called at each agent step, and may raise to stop the work."""
        self.job, self.folder, self.registry = job, folder, registry
        self.device, self.machine, self.pulse = device, machine, pulse

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.job.run, self.registry, self.device, self.machine.precision == "bfloat16")

    def _load(self, frames: int) -> Policy:
        self.policy.load(load_snapshot(self.folder, frames))
        return self.policy

    def score(self, evaluations: Sequence[Evaluation], frames: int, afresh: bool = False) -> None:
        wanted = [e for e in evaluations if afresh or frames not in self.folder.scores(e.id)]
        if not wanted:
            return
        checksum, policy = self.folder.checksum(frames), self._load(frames)
        for evaluation in wanted:
            start = monotonic()
            returns = evaluate(policy, evaluation, self.registry, lambda _: self.pulse())
            scores = Scores(
                evaluation=evaluation.id,
                frames=frames,
                returns=returns,
                seconds=monotonic() - start,
                machine=self.machine,
                snapshot=checksum,
            )
            self.folder.write_scores(scores)

    def illustrate(self) -> None:
        """The animations come last, since they mark the pictures as complete too."""
        run, path = self.job.run, self.folder.media_path
        wanted = [e for e in self.job.final if not path(f"{e.id}.gif").exists()]
        if not wanted:
            return
        at_home = wanted[0].model_copy(
            update={"domain": run.method.train_domain, "adapt": None, "episodes": 1}
        )
        # The policy's own episode could show one pose throughout: early in training it often lies still.
        observations = observe(RandomPolicy(self.policy), at_home, self.registry)
        early = pretraining_only(run.method)
        if self.folder.snapshot_path(PRETRAINED).exists():  # A copied run may hold its last snapshot alone.
            self._draw(early, self._load(PRETRAINED), observations)
        policy = self._load(run.frames)
        self._draw(set(run.method.losses) - early, policy, observations)
        for evaluation in wanted:
            self.pulse()
            with atomic_write(path(f"{evaluation.id}.gif")) as file:
                save_animation([np.hstack(row) for row in record(policy, evaluation, self.registry)], file)

    def _draw(self, losses: set[str], policy: Policy, observations: Sequence[np.ndarray]) -> None:
        for name, picture in loss_pictures(policy, sorted(losses), observations).items():
            with atomic_write(self.folder.media_path(f"{name}.png")) as file:
                picture.save(file, "PNG")
