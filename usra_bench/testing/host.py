"""The method that a component is tried in, with made-up data."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from usra_bench.contracts import Spec
from usra_bench.contracts.learning import PERCEPTION, Batch, Networks
from usra_bench.errors import InputError
from usra_bench.resolve.methods import load_method
from usra_bench.specs.method import MAIN, Method, components
from usra_bench.testing.trial import Trial
from usra_bench.training.freezing import minimized
from usra_bench.training.model import Model, qualified, within
from usra_bench.training.replay import Replay, Storage, layout
from usra_bench.training.storage import storage

DEFAULT_METHOD = "sac"
ROWS, ACTION_SIZE, CPU = 4, 5, torch.device("cpu")


def random_images(count: int, channels: int, size: int) -> Tensor:
    """Returns noise, laid out channels last as in training."""
    return torch.rand(count, size, size, channels).movedim(-1, 1)


class HostedTrial(Trial):
    """A trial among the other components of a method. It builds no more of them than it needs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.method = method = load_method(self.registry, self.chosen_method or self._first_user())
        self.key, defaults = next(iter(self._uses(method).items()), (("",), {}))
        self.spec = self.registry.resolve(self.kind, defaults | self.spec)
        # The name of the networks that it belongs to.
        self.owner = next(
            (n for n, each in method.networks.items() if self.key[1:2] in [(n,), *zip(each.losses)]), MAIN
        )
        self.context: dict[str, Any] = {"image_size": method.image_size, "action_size": ACTION_SIZE}
        self.context |= {"stacked_images": method.stacked_images, "largest_return": 100.0}
        colours, self.image_size = 3, method.image_size
        if method.preprocessor and self.kind != "preprocessor":
            colours, self.image_size, _ = self.model.image_shape
            self.context["image_size"] = self.image_size
        self.channels = colours * method.stacked_images
        self.rendered_size = self.image_size + method.render_margin

    def _uses(self, method: Method) -> dict[tuple[str, ...], Spec]:
        specs = {key: spec for key, kind, spec in components(method) if kind == self.kind}
        return {
            k: s for k, s in specs.items() if self.registry.component(self.kind, s["type"]) is self.component
        }

    def _first_user(self) -> str:
        for name in sorted(self.registry.names("method"), key=lambda name: name != DEFAULT_METHOD):
            with suppress(InputError):  # Another plugin's broken method is no fault of this component.
                if self._uses(load_method(self.registry, name)):
                    return name
        return DEFAULT_METHOD

    def input_of(self, kind: str) -> Tensor:
        """Returns what the parts ahead of `kind` make of some images."""
        x = random_images(ROWS, self.channels, self.image_size)
        for earlier in PERCEPTION[: (*PERCEPTION, "agent").index(kind)]:
            if spec := getattr(self.method.architectures[self.owner], earlier):
                x = self.registry.build(earlier, spec, **self.context | {"input_shape": x.shape[1:]})(
                    x
                ).detach()
        return x

    @cached_property
    def model(self) -> Model:
        return Model(self.method, self.registry, ACTION_SIZE)

    def networks(self, owner: str, trains: Iterable[str] = (), device: torch.device = CPU) -> Networks:
        """Returns the networks as a loss that `trains` these parts sees them."""
        model = self.model if device == CPU else deepcopy(self.model).to(device)
        parts = [qualified(owner, part) for part in trains]
        by_name = model.alias(trainable={name for name in model.parts() if within(name, parts)})
        for name, target in model.alias().items():
            by_name[name].target, by_name[name].has_target_encoder = target, True
        return by_name[owner]

    def replay(self, device: torch.device = CPU) -> Replay:
        """Returns a full replay of one made-up episode, which is the same at every call."""
        stored = storage(self.model)._replace(features=(0,)) if self.method.preprocessor else Storage()
        replay = Replay(layout(self.method, ACTION_SIZE, 2 * ROWS, 1, stored), device)
        random, steps = torch.Generator().manual_seed(0), torch.arange(2 * ROWS)
        for name, table in replay.tables.items():
            rows = torch.rand(table.shape, generator=random)
            if name == "links":
                rows = torch.stack([steps, steps + 1], dim=1)
            elif name == "outcomes":
                rows[:, 1:3] = 0
            elif not table.is_floating_point():
                rows = (
                    255 * rows.round()
                    if name == "segmentation"
                    else rows * (len(table) if name == "stacks" else 256)
                )
            replay.append(name, rows.to(table.dtype))
        replay.discount = 0.99
        return replay

    def batch(self, fields: dict[str, Any]) -> Batch:
        fields = fields | {"shared": dict(fields["shared"])}  # Losses add to it.
        return Batch(**fields, memory=self.replay(fields["rows"].device))

    @torch.no_grad()
    def batch_fields(self) -> dict[str, Any]:
        """Returns a batch's tensors by field, with all that the losses ahead of the component share."""
        model, replay = self.model, self.replay()
        batch = replay.sample(torch.arange(ROWS), lambda rows: model.augmentation(replay.stacked(rows)))
        phases = [*self.method.phases.values()]
        phase = next(
            (each for each in phases[::-1] if self.key[-1] in minimized(self.method, each)), phases[-1]
        )
        for name in (loss for update in phase.run for loss in sorted(self.method.updates[update].minimize)):
            if type(loss := model.named_losses()[name]) is self.component:
                break
            loss(self.networks(model.owners[name]), batch)
        return {name: value for name, value in vars(batch).items() if name not in ("memory", "weight")}
