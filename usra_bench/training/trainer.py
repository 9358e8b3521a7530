"""Takes a run through its random agent steps and its phases, one resumable tick at a time."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch

from usra_bench.contracts.learning import Networks
from usra_bench.envs.tasks import action_size
from usra_bench.registry import Registry
from usra_bench.specs.jobs import Run
from usra_bench.specs.timeline import Span, timeline
from usra_bench.training import devices
from usra_bench.training.acceleration import Accelerator
from usra_bench.training.collector import Collector, environment_seed, make_environments
from usra_bench.training.images import centre_crop
from usra_bench.training.learner import Learner
from usra_bench.training.model import Model
from usra_bench.training.replay import Replay, replay_layout
from usra_bench.training.storage import storage


@dataclass
class Counters:
    agent_steps: int = 0
    updates: int = 0
    phase: int = 0
    phase_updates: int = 0
    returns: list[float] = field(default_factory=list)
    """Of the episodes that ended since metrics were last taken."""
    last_return: float | None = None
    settled_features: int = 0
    """How many rows of the replay's features were written when the agent last acted."""


class Trainer:
    def __init__(
        self,
        run: Run,
        registry: Registry,
        device: torch.device,
        bfloat16: bool,
        notify: Callable[[str], None],
        donor: Mapping[str, torch.Tensor] | None = None,
    ) -> None:
        method = run.method
        self.run, self.method, self.device = run, method, device
        self.spans, self.counters = timeline(method, run.frames, run.action_repeat), Counters()
        devices.seed_everything(run.seed)
        self.model = Model(method, registry, action_size(run.task), run.task, donor).to(device)
        self.model.set_autocast(bfloat16)
        self.replay = Replay(replay_layout(run, storage(self.model)), device, method.environments)
        environments = make_environments(
            run, registry, method.train_domain, run.assets, method.environments, "images" in method.recorded
        )
        self.collector = Collector(environments, self.replay, self.model, environment_seed(run, "train"))
        self.accelerator = Accelerator(self.model, device, notify)
        self.learner = Learner(
            self.model, self.replay, self.accelerator, {s.name: s.updates for s in self.spans}
        )
        self._actions = torch.zeros(len(environments), action_size(run.task), device=device)
        self._host_actions = self._actions.cpu().pin_memory() if device.type == "cuda" else self._actions
        self._chosen = torch.cuda.Event() if device.type == "cuda" else None
        self._enter()

    @property
    def frames(self) -> int:
        return self.counters.agent_steps * self.run.action_repeat

    @property
    def span(self) -> Span:
        return self.spans[self.counters.phase]

    @property
    def stage(self) -> str:
        """`exploring` during the random agent steps, and then the name of the phase."""
        return "exploring" if self.counters.agent_steps < self.spans[0].start else self.span.name

    @property
    def finished(self) -> bool:
        return self.span is self.spans[-1] and self._is_phase_over()

    def _is_phase_over(self) -> bool:
        return self.counters.agent_steps >= self.span.end and self.counters.phase_updates >= self.span.updates

    def _enter(self) -> None:
        self.learner.enter(self.span.name)
        self._encoding, acting = (self.model.alias()[self.span.phase.acts].eval() for _ in range(2))
        acting.precomputed = self.learner.precomputed
        choose = partial(self.accelerator.compile(self._choose), acting, self.span.phase.explore)
        self.act = self.accelerator.capture(choose, "Acting")

    def tick(self) -> None:
        """Makes one update, or takes one agent step in each environment with the updates that are due."""
        counters = self.counters
        if not self.collector.episodes:
            self.collector.start()
        elif self.stage == "exploring":
            self._collect((2 * torch.rand(self._actions.shape) - 1).numpy())
        elif counters.phase_updates < self.span.phase.updates:
            self._encode_new(spare=0)
            self._update_to(counters.phase_updates + 1)
        else:
            self._play()
        while self._is_phase_over() and not self.finished:
            self.check_finite()
            counters.phase, counters.phase_updates = counters.phase + 1, 0
            self._enter()

    def _play(self) -> None:
        self._encode_new(spare=len(self._actions))
        self.model.count_agent_steps(self.counters.agent_steps)
        self.act()
        if self.learner.precomputed:
            self.counters.settled_features = self.replay.counts["features"]
        if self._chosen:
            self._host_actions.copy_(self._actions, non_blocking=True)
            self._chosen.record()
        self._update_to(self.span.updates_after(self.counters.agent_steps + len(self._actions)))
        if self._chosen:
            self._chosen.synchronize()  # Only for the action: the simulator steps while the GPU updates.
        self._collect(self._host_actions.numpy())

    def _update_to(self, count: int) -> None:
        while self.counters.phase_updates < count:
            self.learner.update(self.counters.phase_updates)
            self.counters.phase_updates += 1
            self.counters.updates += 1

    def _encode_new(self, spare: int) -> None:
        """Stores a fixed encoder's features. Acting stores those of the `spare` latest observations."""
        counts = self.replay.counts
        if self.learner.precomputed:
            if counts["images"] - counts["features"] > spare:
                self.replay.encode_new(self._precompute)
            counts["features"] = counts["images"]

    def _precompute(self, images: torch.Tensor) -> torch.Tensor:
        encode = self._encoding.perceive if self.learner.precomputed == "neck" else self._encoding.trunk
        return encode(centre_crop(images, self.model.image_shape[-1]))

    @torch.no_grad()
    def _choose(self, networks: Networks, explore: bool) -> None:
        latest = self.collector.latest
        observation = self.replay.stacked(latest)
        if networks.precomputed:
            observation = self.replay.tables["features"][latest] = self._precompute(observation)
        else:
            observation = centre_crop(observation, self.model.image_shape[-1])
        features = networks.encode(observation, self.replay.readings(latest))
        self._actions.copy_(networks.agent.act(features, explore))

    def _collect(self, actions: np.ndarray) -> None:
        if not np.isfinite(actions).all():
            self.check_finite()
            raise FloatingPointError(f"training diverged: the action is not finite at frame {self.frames:,}")
        self.counters.agent_steps += len(actions)
        progress, end = min(1.0, self.frames / self.run.frames), self.counters.agent_steps
        if returns := self.collector.step(actions, progress):
            self.counters.returns += returns
            self.counters.last_return = fmean(returns)
        if self.learner.sampler:
            self.learner.sampler.added(self.replay.rows("links", end - len(actions), end), progress)

    def check_finite(self) -> None:
        """Raises if a loss or a gradient has not been finite. This waits for the device."""
        self.learner.monitor.raise_divergence(
            self.counters.updates, [*self.span.phase.run, *self.method.updates]
        )

    def take_metrics(self) -> dict[str, float]:
        """Returns the means since the last call."""
        self.check_finite()
        returns, self.counters.returns = self.counters.returns, []
        return ({"return": fmean(returns)} if returns else {}) | self.learner.monitor.take_means()

    def settled_rows(self) -> dict[str, int]:
        """Returns how many rows of each replay table are final.

        Acting encodes the latest observations again, which rounds differently. So a resumed run computes
        those features afresh.
        """
        return self.replay.counts | {"features": self.counters.settled_features}

    def state_dict(self) -> dict[str, Any]:
        """Returns everything but the replay."""
        return {
            "counters": asdict(self.counters),
            "learner": self.learner.state_dict(),
            "collector": self.collector.state_dict(),
            "random": devices.random_state(self.device),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.counters = Counters(**state["counters"])
        self.learner.load_state_dict(state["learner"])
        self._enter()
        if state["collector"]["episodes"]:
            self.collector.load_state_dict(state["collector"])
        devices.set_random_state(state["random"], self.device)
