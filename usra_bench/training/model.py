"""A method's components, built and wired together."""

from collections.abc import Collection, Iterable
from copy import deepcopy
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from usra_bench.contracts.learning import PERCEPTION, Loss, Networks
from usra_bench.errors import InputError, KeyPath, unknown
from usra_bench.registry import Registry
from usra_bench.suite.method import Method


def within(name: str, parts: Iterable[str]) -> bool:
    """Whether the parameter `name` belongs to one of `parts`."""
    return any(f"{name}.".startswith(f"{part}.") for part in parts)


class Model(nn.Module):
    def __init__(self, method: Method, registry: Registry, action_size: int) -> None:
        super().__init__()
        self.method = method
        size, stacked = method.image_size, method.stacked_images
        context: dict[str, Any] = {"image_size": size, "stacked_images": stacked, "action_size": action_size}

        def build(kind: str, key: KeyPath, spec: Any, **more: Any) -> Any:
            try:
                return nn.Identity() if spec is None else registry.build(kind, spec, **context, **more)
            except InputError as error:
                raise InputError(str(error), (*key, *error.key)) from error

        shapes, perception = [(3 * stacked, size, size)], []
        for kind in PERCEPTION:
            perception.append(build(kind, (kind,), getattr(method, kind), input_shape=shapes[-1]))
            shapes.append(_output_shape(perception[-1], shapes[-1], kind))
        self.feature_size = prod(shapes[-1])
        context |= {"feature_size": self.feature_size, "encoded_shape": shapes[-2]}
        stem, encoder, neck = perception
        self.networks = Networks(stem, encoder, neck, build("agent", ("agent",), method.agent))
        self.augmentation = build("augmentation", ("augmentation",), method.augmentation)
        # Sorted, because neither a run's id nor its random draws may depend on the order of YAML keys.
        self.losses = nn.ModuleList(
            build("loss", ("losses", name), method.losses[name], networks=self.networks)
            for name in sorted(method.losses)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._check_parts()

    def named_losses(self) -> dict[str, Loss]:
        return dict(zip(sorted(self.method.losses), self.losses, strict=True))  # type: ignore[arg-type]

    def parts(self) -> dict[str, nn.Parameter]:
        """Every parameter, named as methods name parts: `encoder.…`, `critic.…`, `<loss name>.…`."""
        named = {name.removeprefix("agent."): p for name, p in self.networks.named_parameters()}
        for name, loss in self.named_losses().items():
            named |= dict(loss.named_parameters(prefix=name))
        return named

    def view(self, trainable: Collection[str] = (), copied: Collection[str] = ()) -> Networks:
        """The same networks on the same memory, with gradients for the `trainable` parameters alone.

        The `copied` parameters get memory of their own.
        """
        same: dict[int, Any] = {id(buffer): buffer for buffer in self.networks.buffers()}
        for name, parameter in self.parts().items():
            data: Tensor = parameter.detach().clone() if name in copied else parameter.detach()
            same[id(parameter)] = parameter if name in trainable else nn.Parameter(data, requires_grad=False)
        return deepcopy(self.networks, same)

    def _check_parts(self) -> None:
        known = set(PERCEPTION) | set(self.method.losses)
        for name in self.parts():
            words = name.split(".")
            known |= {".".join(words[: end + 1]) for end in range(len(words))}
        named: list[KeyPath] = []
        for name, update in self.method.updates.items():
            named += [("updates", name, "average", part) for part in update.average]
            named += [("updates", name, "parts", part) for part in update.parts]
        for name, phase in self.method.phases:
            named += [("phases", name, "lr_scale", part) for part in phase.lr_scale]
        for key in named:
            if key[-1] not in known:
                raise unknown("part", str(key[-1]), (part for part in known if part.count(".") < 2), key)


def _output_shape(module: nn.Module, shape: tuple[int, ...], kind: str) -> Any:
    try:
        with torch.no_grad():
            return tuple(module.eval()(torch.zeros(1, *shape)).shape[1:])
    except RuntimeError as error:
        size = " x ".join(map(str, shape))
        raise InputError(f"the {kind} does not fit its input of {size}: {error}", (kind,)) from error
    finally:
        module.train()
