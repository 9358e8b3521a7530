"""Does whatever a job still lacks: training, snapshots, evaluations and pictures."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import cast

import torch

from usra_bench.contracts import Spec
from usra_bench.contracts.logger import Logger
from usra_bench.evaluation.policy import trained_on
from usra_bench.evaluation.scoring import PRETRAINED, Scorer
from usra_bench.registry import Registry
from usra_bench.runner.progress import Progress, Reporter, Stopped
from usra_bench.specs.jobs import Job, Run
from usra_bench.specs.method import MAIN
from usra_bench.store import DamagedFile, RunFolder, best_frames
from usra_bench.store.records import Machine, Metrics, Started, Trained
from usra_bench.training import devices
from usra_bench.training.checkpoints import STATE, Checkpoints, load_snapshot, save_tensors, snapshot
from usra_bench.training.freezing import pretraining_only
from usra_bench.training.trainer import Trainer

METRICS_LINES = 200
"""About how many lines a run's log gets."""


def execute(
    job: Job,
    folder: RunFolder,
    registry: Registry,
    *,
    device: str,
    threads: int,
    loggers: Sequence[Spec] = (),
    run_name: str = "",
    report: Callable[[Progress], None] = lambda _: None,
    should_stop: Callable[[], bool] = lambda: False,
    checkpoint_seconds: float = 300,
) -> None:
    """Raises Stopped, after a checkpoint, once `should_stop` is true. The caller holds the folder's lock."""
    run, where = job.run, torch.device(device)
    job.check_data()
    reporter = Reporter(report, should_stop)
    machine = _settle_machine(run, folder, where, threads, reporter.notify)
    bfloat16 = devices.configure(where, machine)
    scorer = Scorer(job, folder, registry, where, machine, reporter.pulse)

    if not folder.trained():
        with ExitStack() as stack:
            built = [
                registry.build(
                    "logger", spec, folder=folder.path / "logs" / spec["type"], run_name=run_name or run.id
                )
                for spec in loggers
            ]
            for logger in built:
                stack.callback(logger.close)
            trainer = Trainer(run, registry, where, bfloat16, reporter.notify, _donor(run, folder))
            trained = Training(trainer, folder, scorer, reporter, built).finish(checkpoint_seconds)
            del trainer
            gc.collect()  # Frees the replay: on a GPU, the captured steps refer back to the trainer.
        folder.write_trained(trained)  # This renames the folder, so the loggers have closed.
        job.check_data()

    reporter.update("evaluating", run.frames)
    points = run.snapshot_frames(job.curve_points)
    for frames in points:
        scorer.score(job.curves, frames)
    scorer.score(job.final, run.frames)
    if job.select_by:
        scorer.score(job.final, best_frames(folder.scores(job.select_by), points))
    if job.media:
        scorer.illustrate()


def _settle_machine(
    run: Run, folder: RunFolder, device: torch.device, threads: int, notify: Callable[[str], None]
) -> Machine:
    """How to compute here, which is recorded if it will train. A run keeps its first number of threads."""
    started = folder.started()
    here = devices.describe(device, run.precision, started.machine.threads if started else threads)
    if started and folder.trained():
        return here.model_copy(update={"precision": trained_on(started).precision})
    if not started or not (folder.checkpoint_path / STATE).exists():
        folder.write_started(Started(run=run.model_dump(mode="json"), machine=here))
        return here
    if started.machine.precision == "float32":
        here = here.model_copy(update={"precision": "float32"})
    if here != (last := trained_on(started)):
        folder.write_started(started.model_copy(update={"resumed_on": [*started.resumed_on, here]}))
    if here.precision != last.precision:  # Emulated bfloat16 is too slow to train in.
        notify(f"Training goes on in {here.precision}, where the last machine used {last.precision}.")
    return here


def _donor(run: Run, folder: RunFolder) -> dict[str, torch.Tensor] | None:
    if not run.encoder_from:
        return None
    donor = folder.sibling(run.encoder_from)
    its_run = Run.model_validate(cast(Started, donor.started()).run)
    weights = load_snapshot(donor, its_run.frames)
    if run.method.agent_from or its_run.method.policy == MAIN:
        return weights
    scored = f"others.{its_run.method.policy}."
    kept = (name for name in weights if name.startswith((scored, "networks.preprocessor.")))
    return {name.replace(scored, "networks.", 1): weights[name] for name in kept}


class Training:
    """Ticks a trainer to the end of its budget, keeping its log, snapshots and checkpoints."""

    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        scorer: Scorer,
        reporter: Reporter,
        loggers: Sequence[Logger],
    ) -> None:
        self.trainer, self.folder, self.scorer = trainer, folder, scorer
        self.reporter, self.loggers, self.run = reporter, loggers, trainer.run
        self.checkpoints = Checkpoints(folder.checkpoint_path, trainer.replay)
        self.log: list[Metrics] = []
        self.seconds = 0.0
        self.due = self.run.snapshot_frames()
        self.checksums: dict[int, str] = {}
        if state := self.checkpoints.load():
            trainer.load_state_dict(state["trainer"])
            self.log = [Metrics(**line) for line in state["log"]]
            self.seconds, self.due = state["seconds"], state["due"]
            self.checksums = state.get("checksums", {})
            for frames, checksum in self.checksums.items():
                if folder.checksum(frames) != checksum:
                    raise DamagedFile(
                        folder.snapshot_path(frames), "it is from another training than the checkpoint"
                    )

    def finish(self, checkpoint_seconds: float) -> Trained:
        trainer, saved = self.trainer, monotonic()
        try:
            while True:
                # The last snapshot waits for any phase that follows the last frame.
                while self.due and (
                    trainer.finished or self.due[0] <= min(trainer.frames, self.run.frames - 1)
                ):
                    self._keep_snapshot(self.due[0])
                    self.due.pop(0)
                if not self.due:
                    break
                if monotonic() - saved > checkpoint_seconds:
                    self._checkpoint()
                    saved = monotonic()
                self.checkpoints.write_ahead(trainer.settled_rows())
                self._tick()
        except Stopped:
            self._checkpoint()
            raise
        finally:
            self.checkpoints.close()
        return Trained(
            frames=self.run.frames,
            updates=trainer.counters.updates,
            seconds=self.seconds,
            snapshots=self.checksums,
        )

    def _tick(self) -> None:
        trainer, phase, start = self.trainer, self.trainer.span.name, monotonic()
        trainer.tick()
        self.seconds += monotonic() - start
        if phase == "pretrain" != trainer.span.name and pretraining_only(self.run.method):
            save_tensors(snapshot(trainer.model), self.folder.snapshot_path(PRETRAINED))
        logged = self.log[-1].frames if self.log else 0
        if trainer.finished or trainer.frames >= logged + max(1000, self.run.frames // METRICS_LINES):
            values = trainer.take_metrics()
            self.log.append(
                Metrics(
                    frames=trainer.frames,
                    updates=trainer.counters.updates,
                    seconds=self.seconds,
                    values=values,
                )
            )
            for logger in self.loggers:
                logger.log(trainer.frames, values)
        self.reporter.update(trainer.stage, trainer.frames, trainer.counters.last_return)

    def _keep_snapshot(self, frames: int) -> None:
        self.trainer.check_finite()
        save_tensors(snapshot(self.trainer.model), self.folder.snapshot_path(frames))
        self.checksums[frames] = self.folder.checksum(frames)
        self.folder.write_metrics(self.log)
        if frames in self.run.snapshot_frames(self.scorer.job.curve_points):
            # Afresh, since a GPU does not repeat the updates since a checkpoint bit for bit.
            self.scorer.score(self.scorer.job.curves, frames, afresh=True)

    def _checkpoint(self) -> None:
        self.trainer.check_finite()
        log = [line.model_dump() for line in self.log]
        state = {"trainer": self.trainer.state_dict(), "log": log, "seconds": self.seconds, "due": self.due}
        self.checkpoints.save(state | {"checksums": self.checksums}, self.trainer.settled_rows())
