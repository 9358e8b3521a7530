"""Makes a run's environments, steps them together and fills the replay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch

from usra_bench.contracts import Spec
from usra_bench.envs.environment import Environment
from usra_bench.registry import Registry
from usra_bench.specs.jobs import AssetChoice, Run
from usra_bench.training.model import Model
from usra_bench.training.replay import Replay, is_original_kept, upload

STREAMS = ("train", "final", "curve")


def environment_seed(run: Run, stream: str) -> int:
    """Returns a seed that is the same for every method, and differs for each run's seed and stream."""
    return len(STREAMS) * run.seed + STREAMS.index(stream)


def make_environments(
    run: Run, registry: Registry, domain: Spec, assets: AssetChoice, count: int, images: bool = True
) -> list[Environment]:
    return [
        Environment(
            registry,
            run.task,
            domain=domain,
            renderer=run.renderer,
            assets=assets,
            image_size=run.method.image_size + run.method.render_margin,
            action_repeat=run.action_repeat,
            images=images,
            stacked_actions=run.method.stacked_actions,
        )
        for _ in range(count)
    ]


@dataclass
class Episode:
    """An episode under way. Its number, progress and actions reproduce it exactly."""

    number: int
    progress: float
    stack: list[int] = field(default_factory=list)
    """The replay's rows for the latest images. The last is the row of the current observation."""
    actions: list[list[float]] = field(default_factory=list)
    reward: float = 0.0


class Collector:
    def __init__(self, environments: Sequence[Environment], replay: Replay, model: Model, seed: int) -> None:
        self.environments, self.replay, self.model, self.seed = environments, replay, model, seed
        self.method = method = model.method
        self.latest = torch.zeros(len(environments), dtype=torch.int64, device=replay.device)
        """The row of each environment's current observation."""
        self.episodes: list[Episode] = []
        self.started = 0
        self._readings = method.recorded - {"images"}
        self._new: dict[str, list[Any]] = defaultdict(list)

    def start(self) -> None:
        self.episodes = [self._begin(environment, 0.0) for environment in self.environments]
        if preprocessor := self.model.networks.preprocessor:
            preprocessor.start(self._new_images().movedim(-1, 1) / 255)
        self._flush()

    def step(self, actions: np.ndarray, progress: float) -> list[float]:
        """Takes one agent step in each environment. Returns the returns of the episodes that ended."""
        returns = []
        for slot, (environment, action) in enumerate(zip(self.environments, actions, strict=True)):
            episode, before = self.episodes[slot], self.episodes[slot].stack[-1]
            image, reward, terminated, truncated = environment.step(action)
            episode.actions.append(action.tolist())
            episode.reward += float(reward)
            self._observe(environment, episode, image)
            self._new["links"].append([before, episode.stack[-1]])
            self._new["outcomes"].append([reward, terminated, terminated or truncated, *episode.actions[-1]])
            if terminated or truncated:
                returns.append(episode.reward)
                self.episodes[slot] = self._begin(environment, progress)
        self._flush()
        return returns

    def _begin(self, environment: Environment, progress: float) -> Episode:
        episode = Episode(self.started, progress)
        self.started += 1
        self._observe(environment, episode, environment.reset(self.seed, episode.number, progress))
        return episode

    def _observe(self, environment: Environment, episode: Episode, image: np.ndarray) -> None:
        row = (self.replay.counts["images"] + len(self._new["images"])) % len(self.replay.tables["images"])
        episode.stack = [*episode.stack[1:], row] if episode.stack else [row] * self.method.stacked_images
        self._new["images"].append(image)
        self._new["stacks"].append(episode.stack)
        for name in self._readings:
            self._new[name].append(environment.read(name))

    def _new_images(self) -> torch.Tensor:
        return torch.as_tensor(np.stack(self._new["images"]), device=self.replay.device)

    def _flush(self) -> None:
        if self.model.networks.preprocessor and "images" in self._new:
            if "originals" in self.replay.tables:
                numbered = enumerate(self._new["images"], self.replay.counts["images"])
                self.replay.append("originals", [image for n, image in numbered if is_original_kept(n)])
            images = self._new_images()
            if "references" in self.replay.tables:
                self.replay.append("references", self.model.preprocess(images, reference=True))
            self.replay.append("images", self.model.preprocess(images))
            del self._new["images"]
        for name, rows in self._new.items():
            self.replay.append(name, rows)
        self._new.clear()
        upload(self.latest, [episode.stack[-1] for episode in self.episodes])

    def state_dict(self) -> dict[str, Any]:
        return {"started": self.started, "episodes": [asdict(episode) for episode in self.episodes]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.started = state["started"]
        self.episodes = [Episode(**episode) for episode in state["episodes"]]
        for environment, episode in zip(self.environments, self.episodes, strict=True):
            environment.reset(self.seed, episode.number, episode.progress)
            for action in episode.actions:
                environment.step(np.array(action, dtype=np.float32))
        self._flush()
