"""Tensors on disk: snapshots of a policy, and checkpoints that resume a run exactly."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from usra_bench.store import DamagedFile
from usra_bench.store.atomic import atomic_write
from usra_bench.training.learner import Learner
from usra_bench.training.model import Model, within
from usra_bench.training.replay import Replay

CHUNK_BYTES = 2**28


def save_tensors(value: Any, path: Path) -> None:
    with atomic_write(path) as file:
        torch.save(value, file)


def load_tensors(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch itself skips the checksums.
                raise zipfile.BadZipFile("a checksum does not match")
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError) as error:
        raise DamagedFile(path, str(error)) from error


def snapshot(model: Model) -> dict[str, torch.Tensor]:
    """The weights, less the critic's, which acting does not need."""
    state = model.state_dict()
    return {
        name: value.cpu() for name, value in state.items() if not name.startswith("networks.agent.critic.")
    }


def load_snapshot(model: Model, path: Path) -> None:
    kept = snapshot(model)
    critic = {name: value for name, value in model.state_dict().items() if name not in kept}
    model.load_state_dict(load_tensors(path) | critic)


def load_encoder(learner: Learner, path: Path) -> None:
    """Starts the stem and the encoder, and their targets, from another run's snapshot."""
    weights = {name.removeprefix("networks."): value for name, value in load_tensors(path).items()}
    kept = {name: value for name, value in weights.items() if within(name, ("stem", "encoder"))}
    for networks in (learner.model.networks, learner.target):
        networks.load_state_dict(networks.state_dict() | kept)


class Checkpoints:
    """The replay's new rows go to new files, and then one state file that lists them replaces the last."""

    def __init__(self, folder: Path, replay: Replay) -> None:
        self.folder, self.replay = folder, replay
        self.state_path = folder / "state.pt"
        self.chunk_ends: dict[str, list[int]] = {name: [0] for name in replay.tables}

    def _chunk_path(self, table: str, start: int) -> Path:
        return self.folder / f"{table}-{start}.pt"

    def save(self, state: dict[str, Any]) -> None:
        for name, table in self.replay.tables.items():
            ends = self.chunk_ends[name]
            while (start := ends[-1]) < self.replay.counts[name]:
                end = min(self.replay.counts[name], start + CHUNK_BYTES // table[0].nbytes)
                # A copy, since saving a slice would save the whole table behind it.
                save_tensors(table[start:end].to("cpu", copy=True), self._chunk_path(name, start))
                ends.append(end)
        save_tensors({"state": state, "chunk_ends": self.chunk_ends}, self.state_path)

    def load(self) -> dict[str, Any] | None:
        """Refills the replay, and returns the state last saved."""
        if not self.state_path.exists():
            return None
        saved = load_tensors(self.state_path)
        self.chunk_ends = saved["chunk_ends"]
        for name, ends in self.chunk_ends.items():
            for start in ends[:-1]:
                self.replay.append(name, load_tensors(self._chunk_path(name, start)))
        return saved["state"]
