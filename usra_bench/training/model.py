"""A method's networks and losses, built and wired together."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from itertools import accumulate, pairwise
from math import prod
from typing import Any, cast

import torch
from torch import Tensor, nn

from usra_bench.contracts import Spec
from usra_bench.contracts.learning import PERCEPTION, Loss, Networks, Preprocessor, averageable
from usra_bench.envs.environment import reading_size
from usra_bench.envs.tasks import EPISODE_FRAMES, action_repeat
from usra_bench.errors import InputError, KeyPath, under, unknown
from usra_bench.registry import Registry, blaming
from usra_bench.specs.method import MAIN, Method

STANDARD_PARTS = ("preprocessor", *PERCEPTION, "actor", "critic", "temperature")
DONATED = ("preprocessor", "stem", "encoder")
"""The parts that `encoder_from` gives."""


def within(name: str, parts: Iterable[str]) -> bool:
    """Returns whether the parameter `name` belongs to one of `parts`."""
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


def qualified(networks: str, part: str) -> str:
    """Returns a method's name for a part of some networks: `critic`, or `student.critic`."""
    return part if networks == MAIN else f"{networks}.{part}"


def part_tensors(by_name: Mapping[str, Networks]) -> dict[str, Tensor]:
    """Returns the networks' parameters and running statistics, under names that begin with their parts'."""
    tensors = {}
    for owner, networks in by_name.items():
        critic = {tensor: f"critic.{name}" for name, tensor in averageable(networks.agent.critic).items()}
        for name, tensor in averageable(networks).items():
            tensors[qualified(owner, critic.get(tensor, name.removeprefix("agent.")))] = tensor
    return tensors


def _part_names(by_name: Mapping[str, Networks]) -> list[str]:
    """A layer is a part even if it has no weights, as an absent neck or projection has none."""
    names = [*part_tensors(by_name)]
    for owner, networks in by_name.items():
        layers = (name for name, _ in networks.agent.named_modules() if name)
        names += [qualified(owner, name) for name in (*PERCEPTION, *layers)]
    return names


def vector_sizes(method: Method, action_size: int, task: str | None) -> dict[str, int]:
    """Returns the length of each reading that is a vector. With no task, the action's stands in."""
    names = sorted(method.recorded & {"proprioception", "state"})
    sizes = {name: reading_size(task, name) if task else action_size for name in names}
    others = {"actions": method.stacked_actions * action_size, "reward": 1}
    return sizes | {name: size for name, size in others.items() if name in method.recorded}


def check_trains(loss: Loss, networks: Networks) -> None:
    """A loss may list a standard part that the method lacks, such as a neck or a temperature."""
    if isinstance(loss.trains, str):
        raise InputError(f"`trains` must be a tuple of parts, as in ({loss.trains!r},)")
    for part in loss.trains:
        check_part(part, [*STANDARD_PARTS, *_part_names({MAIN: networks})], (), "its `trains` has an ")


def check_part(part: str, names: Collection[str], key: KeyPath = (), opening: str = "") -> None:
    if not any(within(name, [part]) for name in names):
        choices = {".".join(name.split(".")[:depth]) for name in names for depth in (1, 2)}
        raise InputError(f"{opening}{unknown('part', part, choices)}", key)


class Model(nn.Module):
    """All that a snapshot holds: the networks, the method's augmentation and the losses."""

    def __init__(
        self,
        method: Method,
        registry: Registry,
        action_size: int,
        task: str | None = None,
        donor: Mapping[str, Tensor] | None = None,
        restoring: bool = False,
    ) -> None:
        """`donor` is the snapshot of the method's `encoder_from` or `agent_from`.

        `restoring` says that a snapshot will replace all its weights.
        """
        super().__init__()
        self.method, self.vector_sizes = method, vector_sizes(method, action_size, task)
        sizes = {"image_size": method.image_size, "stacked_images": method.stacked_images}
        self.contexts: dict[str, dict[str, Any]] = {
            name: sizes | {"action_size": action_size, "restoring": restoring}
            for name in method.architectures
        }
        # Closures, so that a copy of the model shares the registry.
        self._build = lambda *component, **context: registry.build(*component, **context)
        self.fresh = lambda: Model(method, registry, action_size, task)

        repeat = method.action_repeat or (action_repeat(task) if task else 1)
        discount = self._largest_discount()  # Values bootstrap through the time limit.
        for context in self.contexts.values():
            context["largest_return"] = repeat / (1 - discount) if discount < 1 else EPISODE_FRAMES
        spec = method.preprocessor
        preprocessor = self.build("preprocessor", ("preprocessor",), spec) if spec else None
        self.image_shape = (3, method.image_size, method.image_size)
        """Of one image, as the networks get it."""
        if preprocessor:
            self.image_shape = _output_shape(preprocessor, self.image_shape, ("preprocessor",))
            for context in self.contexts.values():
                context["image_size"] = self.image_shape[-1]
        self.networks = self._networks(MAIN, preprocessor)
        self.others = nn.ModuleDict({name: self._networks(name) for name in method.networks})
        self.by_name: dict[str, Networks] = {MAIN: self.networks, **self.others}  # type: ignore[dict-item]
        for networks in self.by_name.values():
            networks.by_name = self.by_name
        if donor:  # Ahead of the losses, which may copy the networks.
            self._start_from(donor)
        self.augmentation = self.build("augmentation", ("augmentation",), method.augmentation)
        self.owners = {loss: name for name, each in method.architectures.items() for loss in each.losses}
        # Sorted, because neither a run's id nor its random draws may depend on the order of YAML keys.
        self.losses = nn.ModuleList(
            self.build("loss", ("losses", name), method.losses[name], owner, networks=self.by_name[owner])
            for name, owner in sorted(self.owners.items())
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._check_parts()

    def build(self, kind: str, key: KeyPath, spec: Spec | None, owner: str = MAIN, **context: Any) -> Any:
        """Returns the component at the method's `key`, with the sizes of the networks `owner`."""
        if spec is None:
            return nn.Identity()
        with blaming(f"cannot build the {kind} {spec['type']!r}", *map(str, key)):
            return self._build(kind, spec, **self.contexts[owner], **context)

    def _largest_discount(self) -> float:
        if not isinstance(discount := self.method.discount, dict):
            return discount
        schedule = self.build("schedule", ("discount",), discount)
        return max(schedule(update, 10**9 + 1) for update in (0, 10**9))

    def _networks(self, name: str, preprocessor: Preprocessor | None = None) -> Networks:
        method, architecture = self.method, self.method.architectures[name]
        key = () if name == MAIN else ("networks", name)
        channels = self.image_shape[0] * method.stacked_images if "images" in architecture.observation else 0
        shapes, perception = [(channels, *self.image_shape[1:])], []
        for kind in PERCEPTION:
            part = self.build(kind, (*key, kind), getattr(architecture, kind), name, input_shape=shapes[-1])
            perception.append(part)
            shapes.append(_output_shape(part, shapes[-1], (*key, kind)))
        readings = tuple(part for part in architecture.observation if part != "images")
        sizes = {"images": prod(shapes[-1])} | {reading: self.vector_sizes[reading] for reading in readings}
        critic_readings: dict[str, int] = {
            n: self.vector_sizes[n] for n in architecture.critic_observation if n not in readings
        }
        sizes |= critic_readings
        ends = pairwise(accumulate(sizes.values(), initial=0))
        self.contexts[name] |= {
            "feature_size": sum(sizes.values()),
            "feature_parts": {part: slice(*each) for part, each in zip(sizes, ends, strict=True)},
            "encoded_shape": shapes[-2],
        }
        stem, encoder, neck = perception
        agent = self.build("agent", (*key, "agent"), architecture.agent, name)
        return Networks(stem, encoder, neck, agent, sizes["images"], readings, critic_readings, preprocessor)

    def _start_from(self, donor: Mapping[str, Tensor]) -> None:
        perception = (f"networks.{part}" for part in DONATED if getattr(self.networks, part) is not None)
        for prefix in ("networks", "others") if self.method.agent_from else perception:
            weights = {
                name.removeprefix(f"{prefix}."): x for name, x in donor.items() if within(name, [prefix])
            }
            self.get_submodule(prefix).load_state_dict(weights)
        self.count_agent_steps(0)

    def count_agent_steps(self, agent_steps: int) -> None:
        for networks in self.by_name.values():
            networks.agent.agent_steps.fill_(agent_steps)

    def set_autocast(self, bfloat16: bool) -> None:
        for networks in self.by_name.values():
            networks.autocast = bfloat16

    @torch.no_grad()
    def preprocess(self, images: Tensor, reference: bool = False) -> Tensor:
        """Takes uint8 images [n, H, W, 3] through the preprocessor, to uint8 [n, size, size, channels]."""
        preprocessor = cast(Preprocessor, self.networks.preprocessor)
        images = images.movedim(-1, 1) / 255
        output = preprocessor.reference(images) if reference else self.networks.cast(preprocessor, images)
        return (output.float() * 255).round_().clamp_(0, 255).byte().movedim(1, -1)

    def named_losses(self) -> dict[str, Loss]:
        return dict(zip(sorted(self.method.losses), self.losses, strict=True))  # type: ignore[arg-type]

    def parts(self) -> dict[str, nn.Parameter]:
        """Returns every parameter, under names such as `encoder.…`, `critic.…` and `<loss name>.…`."""
        named = {name: t for name, t in part_tensors(self.by_name).items() if isinstance(t, nn.Parameter)}
        for name, loss in self.named_losses().items():
            named |= dict(loss.named_parameters(prefix=name))
        return named

    def alias(self, trainable: Collection[str] = (), copied: Collection[str] = ()) -> dict[str, Networks]:
        """Returns the networks on the same memory, with gradients for the `trainable` parameters alone.

        The `copied` tensors get memory of their own.
        """
        same: dict[int, Any] = {id(buffer): buffer for buffer in self.buffers()}
        for name, tensor in part_tensors(self.by_name).items():
            data = tensor.clone() if name in copied else tensor
            if isinstance(tensor, nn.Parameter) and name not in trainable:
                data = nn.Parameter(data.detach(), requires_grad=False)
            same[id(tensor)] = data
        return deepcopy(self.by_name, same)

    def _check_parts(self) -> None:
        count = sum(len([*module.parameters()]) for module in (self.networks, self.others, self.losses))
        taken = {name.partition(".")[0] for name in part_tensors({MAIN: self.networks})}
        if len(self.parts()) < count or self.others.keys() & {*STANDARD_PARTS, *taken, *self.method.losses}:
            raise InputError(
                "a loss, networks or an attribute of the agent has the name of another part. Rename it."
            )
        averaged = _part_names(self.by_name)
        known = [*averaged, *self.method.losses, *self.parts()]
        for name, loss in self.named_losses().items():
            with under("losses", name):
                check_trains(loss, self.by_name[self.owners[name]])
        for name, update in self.method.updates.items():
            for part in update.average:
                check_part(part, averaged, ("updates", name, "average", part))
            for part in update.parts:
                check_part(part, known, ("updates", name, "parts", part))
        for name, phase in self.method.phases.items():
            for part in phase.lr_scale:
                check_part(part, known, ("phases", name, "lr_scale", part))


def _output_shape(module: nn.Module, shape: tuple[int, ...], key: tuple[str, ...]) -> Any:
    modes = {layer: layer.training for layer in module.modules()}
    with (
        blaming(f"the {key[-1]} does not fit its input of {' x '.join(map(str, shape))}", *key),
        torch.no_grad(),
    ):
        output_shape = tuple(module.eval()(torch.zeros(1, *shape)).shape[1:])
    for layer, training in modes.items():
        layer.training = training
    return output_shape
