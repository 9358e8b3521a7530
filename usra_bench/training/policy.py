"""A trained policy, for evaluation and for notebooks."""

import numpy as np
import torch

from usra_bench.envs.tasks import action_size
from usra_bench.errors import InputError
from usra_bench.registry import Registry
from usra_bench.store import RunFolder
from usra_bench.suite.jobs import Run
from usra_bench.training.checkpoints import load_snapshot
from usra_bench.training.images import centre_crop
from usra_bench.training.model import Model


class Policy:
    def __init__(self, run: Run, registry: Registry, device: torch.device, bfloat16: bool = False) -> None:
        self.run, self.device = run, device
        with torch.random.fork_rng(devices=[]):
            self.model = Model(run.method, registry, action_size(run.task)).to(device).eval()
        self.model.networks.autocast = bfloat16

    def images(self, observation: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(observation, device=self.device) / 255

    @torch.no_grad()
    def act(self, observation: np.ndarray) -> np.ndarray:
        """The mean action for a uint8 observation [3 x stacked images, size, size], or a batch of them."""
        if observation.ndim == 3:
            return self.act(observation[None])[0]
        method, networks = self.run.method, self.model.networks
        expected = (3 * method.stacked_images, *[method.image_size + method.render_margin] * 2)
        if observation.shape[1:] != expected or observation.dtype != np.uint8:
            found = f"{observation.dtype} {observation.shape[1:]}"
            raise InputError(f"this policy reads uint8 observations of shape {expected}, not {found}")
        features = networks.encode(centre_crop(self.images(observation), method.image_size))
        return networks.agent.act(features, explore=False).cpu().numpy()


class RandomPolicy(Policy):
    """A policy's stand-in that takes uniform actions, such as every run begins with."""

    def __init__(self, policy: Policy) -> None:
        self.run, self.device, self.model = policy.run, policy.device, policy.model

    def act(self, observation: np.ndarray) -> np.ndarray:
        return torch.empty(*observation.shape[:-3], action_size(self.run.task)).uniform_(-1, 1).numpy()


def load_policy(
    folder: RunFolder, registry: Registry, frames: int | None = None, device: str = "cpu"
) -> Policy:
    """The policy of one of a run's snapshots, by default the last."""
    started = folder.started()
    if started is None:
        raise InputError(f"no run has started in {folder.path}")
    run = Run.model_validate(started.run)
    path = folder.snapshot_path(run.frames if frames is None else frames)
    if not path.exists():
        kept = [f"{n:,}" for n in run.snapshot_frames() if folder.snapshot_path(n).exists()]
        raise InputError(
            f"there is no snapshot {path}. This run has those at frames: {'; '.join(kept) or 'none'}"
        )
    policy = Policy(run, registry, torch.device(device))
    load_snapshot(policy.model, path)
    return policy
