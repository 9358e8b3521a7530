"""The one update loop: sample a batch, then run the updates that the method lists for the phase."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from usra_bench.contracts.learning import PERCEPTION, Batch, Loss, Networks
from usra_bench.training.acceleration import Accelerator, Step
from usra_bench.training.freezing import hold_fixed_networks, is_frozen, set_modes, trained_by
from usra_bench.training.model import Model, part_tensors, qualified, within
from usra_bench.training.monitor import Monitor
from usra_bench.training.replay import Replay
from usra_bench.training.schedules import Schedules
from usra_bench.training.storage import precomputed
from usra_bench.training.updates import Averaging, Optimization


def _objective(
    loss: Loss, weight: Tensor | float, networks: Networks, batch: Batch
) -> tuple[Tensor, dict[str, Tensor]]:
    value, metrics = loss(networks, batch)
    return weight * value, {name: metric.detach() for name, metric in {"loss": value, **metrics}.items()}


class Learner:
    def __init__(
        self, model: Model, replay: Replay, accelerator: Accelerator, lengths: Mapping[str, int] | None = None
    ) -> None:
        """`lengths` is the number of updates in each phase, which schedules go by."""
        self.model, self.replay, self.accelerator, self.device = (
            model,
            replay,
            accelerator,
            accelerator.device,
        )
        self.method = method = model.method
        self.lengths = lengths or dict.fromkeys(method.phases, 1000)
        self.losses, self.monitor = model.named_losses(), Monitor(method, self.device)
        averaged = [part for update in method.updates.values() for part in update.average]
        self._averaged = {name for name in part_tensors(model.by_name) if within(name, averaged)}
        self.targets = model.alias(copied=self._averaged)
        self.optimizations = {
            n: Optimization(self, n) for n, each in method.updates.items() if not each.average
        }
        self.optimizers = {
            name: each.optimizer for name, each in self.optimizations.items() if each.optimizer
        }
        self._updates: dict[str, Callable[[Batch], None]] = {
            name: self.optimizations.get(name) or Averaging(self, name) for name in method.updates
        }
        self.sampler = method.sampler and model.build(
            "sampler", ("sampler",), method.sampler, capacity=replay.capacity
        )
        # Checkpoints hold these, and snapshots do not.
        modules: list[Any] = [self.sampler, *(each.rule for each in self.optimizations.values())]
        self._modules = nn.ModuleList([*filter(None, modules), *self.targets.values()]).to(self.device)
        accelerator.watched.append(self._modules)
        accelerator.optimizers += self.optimizers.values()
        hold_fixed_networks(model)
        self._training_layers = {layer for layer in model.losses.modules() if layer.training}
        self._objective = accelerator.compile(_objective)
        self._sample = accelerator.compile(self.sample)

    def enter(self, name: str) -> None:
        """Starts a phase: sets its schedules, and what each loss may train."""
        method, replay = self.method, self.replay
        self.phase = method.phases[name]
        self.precomputed = precomputed(self.model, name)
        self.schedules = Schedules(self.model, self.device, self.lengths, name)
        replay.discount = self.schedules.value(method.discount, ("discount",), method.phases)
        replay.n_step = self.schedules.value(method.n_step, ("n_step",), method.phases)
        replay.longest_return = round(self.schedules.largest(method.n_step, ("n_step",), method.phases))
        for optimization in self.optimizations.values():
            optimization.enter(name)
        self.networks = {loss: self._networks_for(loss) for loss in self.losses}
        set_modes(self.model, self.targets, self.phase)
        for loss in self.losses:
            for part, layer in self.losses[loss].named_modules(prefix=loss):
                layer.training = layer in self._training_layers and not is_frozen(part, self.phase)
        self._cadence = [(update, *method.cadence(name, update)) for update in self.phase.run]
        self._steps: dict[tuple[str, ...], Step] = {}

    def _networks_for(self, loss: str) -> Networks:
        by_name = self.model.alias(trainable=trained_by(self.model, loss, self.phase))
        set_modes(self.model, by_name, self.phase, [loss])
        for name, networks in by_name.items():
            averaged = {p for p in PERCEPTION if any(within(n, [qualified(name, p)]) for n in self._averaged)}
            networks.target = self.targets[name]
            networks.precomputed = networks.target.precomputed = self.precomputed
            networks.has_target_encoder, networks.shares_stem = bool(averaged), "stem" not in averaged
        return by_name[self.model.owners[loss]]

    def update(self, index: int) -> None:
        """Makes the phase's `index`-th update. On a GPU it is only queued."""
        due = tuple(
            name for name, start, every in self._cadence if index >= start and (index - start) % every == 0
        )
        if due not in self._steps:
            self._steps[due] = self.accelerator.capture(
                lambda: self.run(due, self._sample()), f"The update ({', '.join(due)})"
            )
        self.schedules.advance(index)
        self._steps[due]()

    def sample(self) -> Batch:
        count = self.phase.batch_size or self.method.batch_size
        rows, weight = (
            self.sampler.draw(count, self.replay.size) if self.sampler else (self.replay.draw(count), 1.0)
        )
        batch = self.replay.sample(rows, self._observe)
        batch.weight = weight
        return batch

    def _observe(self, observations: Tensor) -> Tensor:
        if self.precomputed:
            return self.replay.tables["features"][observations]
        return self.model.augmentation(self.replay.stacked(observations))

    def run(self, names: tuple[str, ...], batch: Batch) -> None:
        for name in names:
            self._updates[name](batch)
        if self.sampler:
            with torch.no_grad():
                self.sampler.after_update(batch)
        self.monitor.end_update()

    def backward(self, loss: str, weight: Tensor | float, batch: Batch) -> dict[str, Tensor]:
        """Adds one loss's gradients, and returns its metrics."""
        value, metrics = self._objective(self.losses[loss], weight, self.networks[loss], batch)
        if value.requires_grad:
            value.backward()
        return metrics

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "modules": self._modules.state_dict(),
            "optimizers": {name: each.state_dict()["state"] for name, each in self.optimizers.items()},
            "monitor": self.monitor.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self._modules.load_state_dict(state["modules"])
        for name, optimizer in self.optimizers.items():
            # The groups stay as built, because a run may resume on another kind of device.
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state["optimizers"][name]})
        self.monitor.load_state_dict(state["monitor"])
