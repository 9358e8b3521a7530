"""A trained policy, for evaluation and for notebooks."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import torch
from torch import nn

from usra_bench.contracts.learning import Networks
from usra_bench.envs.tasks import action_size
from usra_bench.errors import InputError
from usra_bench.registry import Registry
from usra_bench.specs.jobs import Run
from usra_bench.store import RunFolder
from usra_bench.store.records import Machine, Started
from usra_bench.training import devices
from usra_bench.training.checkpoints import load_snapshot
from usra_bench.training.images import centre_crop
from usra_bench.training.model import Model

Observations = Mapping[str, np.ndarray]
"""A batch of observations, by the names of their parts. Images are uint8 [batch, 3 x stacked, size, size]."""


@contextmanager
def own_random_stream(device: torch.device, seed: int) -> Iterator[None]:
    """Leaves every generator as it was, so that evaluating changes neither a run nor a user's program."""
    state = devices.random_state(device)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)  # torch.manual_seed would seed each GPU too.
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    try:
        yield
    finally:
        devices.set_random_state(state, device)


class AbsentCritic(nn.Module):
    """Takes the critic's place for a snapshot that lacks it, so that nothing acts through random weights."""

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "this snapshot was stored without the critic, which is needed. Delete the run to train it anew."
        )

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name.startswith("_") else self.forward()


class Policy:
    def __init__(self, run: Run, registry: Registry, device: torch.device, bfloat16: bool = False) -> None:
        self.run, self.device = run, device
        with own_random_stream(device, run.seed):  # As in training, for any draw that no snapshot holds.
            self.model = Model(run.method, registry, action_size(run.task), run.task, restoring=True)
        self.model.to(device).eval()
        self.model.set_autocast(bfloat16)
        self._critic = self.model.networks.agent.critic

    def load(self, weights: dict[str, torch.Tensor]) -> None:
        has_critic = any(name.startswith("networks.agent.critic.") for name in weights)
        self.model.networks.agent.critic = self._critic if has_critic else AbsentCritic()
        self.model.load_state_dict(weights)

    @property
    def networks(self) -> Networks:
        return self.model.by_name[self.run.method.policy]

    def preprocess(self, images: np.ndarray) -> np.ndarray:
        """Takes single uint8 images [n, H, W, 3] to what the networks get, [n, size, size, channels]."""
        if self.model.networks.preprocessor is None:
            return images
        return self.model.preprocess(torch.as_tensor(images, device=self.device)).cpu().numpy()

    def preprocess_stacks(self, pixels: np.ndarray) -> np.ndarray:
        """Does that to each image of the observations [batch, 3 x stacked, H, W]."""
        method = self.run.method
        expected = (3 * method.stacked_images, *[method.image_size + method.render_margin] * 2)
        if pixels.shape[1:] != expected or pixels.dtype != np.uint8:
            raise InputError(
                f"this policy reads uint8 observations of shape {expected}, not {pixels.dtype} "
                f"{pixels.shape[1:]}. Its make_env() gives an environment that fits."
            )
        if self.model.networks.preprocessor is None:
            return pixels
        oldest_first = np.split(pixels.transpose(0, 2, 3, 1), method.stacked_images, axis=3)
        return np.concatenate([self.preprocess(x.copy()) for x in oldest_first], 3).transpose(0, 3, 1, 2)

    def images(self, pixels: np.ndarray) -> torch.Tensor:
        """Returns them channels last, since the layout picks the kernels and so their rounding."""
        pixels = np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))
        return torch.as_tensor(pixels, device=self.device).movedim(-1, 1) / 255

    def tensors(self, observations: Observations) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """Returns the images and the readings that the policy reads."""
        networks = self.networks
        readings = {
            name: torch.tensor(observations[name], device=self.device).float() for name in networks.readings
        }
        if networks.image_features:
            return self.images(observations["images"]), readings
        return next(iter(readings.values()))[:, :0, None, None], readings

    def act(self, observations: Observations) -> np.ndarray:
        """Returns the mean actions."""
        needed = {*self.networks.readings, *["images"] * bool(self.networks.image_features)}
        for name in sorted(needed - {*observations}):
            raise InputError(f"this policy takes a dict with the key {name!r}, as its make_env() gives")
        if "images" in needed:
            observations = {**observations, "images": self.preprocess_stacks(observations["images"])}
        return self.choose(observations)

    @torch.no_grad()
    def choose(self, observations: Observations) -> np.ndarray:
        """Returns the mean actions for observations that have been preprocessed."""
        images, readings = self.tensors(observations)
        features = self.networks.encode(centre_crop(images, self.model.image_shape[-1]), readings)
        return self.networks.agent.act(features, explore=False).cpu().numpy()


class RandomPolicy(Policy):
    """Takes uniform actions in a policy's place, as every run does at first."""

    def __init__(self, policy: Policy) -> None:
        self.run, self.device, self.model = policy.run, policy.device, policy.model

    def choose(self, observations: Observations) -> np.ndarray:
        return torch.empty(len(observations["images"]), action_size(self.run.task)).uniform_(-1, 1).numpy()


def trained_on(started: Started) -> Machine:
    """Where the run last trained. Its snapshots act in that precision, emulated where it is not native."""
    return [started.machine, *started.resumed_on][-1]


def load_policy(
    folder: RunFolder, registry: Registry, frames: int | None = None, device: str = "cpu"
) -> Policy:
    """The policy of one of a run's snapshots, by default the last."""
    started = folder.started()
    if started is None:
        raise InputError(f"no run has started in {folder.path}")
    run = Run.model_validate(started.run)
    frames = run.frames if frames is None else frames
    path = folder.snapshot_path(frames)
    if not path.exists():
        kept = [f"{n:,}" for n in run.snapshot_frames() if folder.snapshot_path(n).exists()]
        raise InputError(
            f"there is no snapshot {path}. This run has those at frames: {'; '.join(kept) or 'none'}"
        )
    policy = Policy(run, registry, torch.device(device), trained_on(started).precision == "bfloat16")
    policy.load(load_snapshot(folder, frames))
    return policy
