"""Tries a method once, on shapes alone if it can: checks that its parts fit, and counts their work."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from usra_bench.errors import InputError
from usra_bench.registry import Registry, blaming
from usra_bench.specs.method import Method
from usra_bench.training.acceleration import Accelerator
from usra_bench.training.freezing import is_frozen, pretraining_only, trained_by
from usra_bench.training.learner import Learner
from usra_bench.training.model import DONATED, Model, part_tensors, within
from usra_bench.training.replay import Replay, Storage, layout
from usra_bench.training.storage import storage
from usra_bench.wording import listed


class Work(NamedTuple):
    update_flops: dict[str, float]
    """For each phase, averaged over its cadence."""
    update_bytes: dict[str, float]
    """Likewise, what is kept for the backward passes."""
    act_flops: float
    weight_bytes: int
    buffer_bytes: int
    """Such as an overlay's bank of pictures."""
    activation_bytes: int
    storage: Storage


_known: dict[tuple[object, ...], Work] = {}


def check(method: Method, registry: Registry, action_size: int) -> Work:
    """Raises InputError for a component that fails, or weights that nothing trains.

    One task's action size stands for any other's.
    """
    key = (method.model_dump_json(), *registry.sources().values())  # A notebook may edit a plugin.
    if key not in _known:
        try:
            _known[key] = _rehearse(method, registry, action_size, torch.device("meta"))
        except Exception:  # A real fault, or a plugin that needs values and not shapes.
            _known[key] = _rehearse(method, registry, action_size, torch.device("cpu"))
    return _known[key]


def _rehearse(method: Method, registry: Registry, action_size: int, device: torch.device) -> Work:
    with device:
        model = Model(method, registry, action_size)
    model.to(device)
    replay = Replay(layout(method, action_size, 1, 1, storage(model)), device)
    for name, table in replay.tables.items():
        replay.append(name, torch.zeros_like(table))
    learner = Learner(model, replay, Accelerator(model, device, lambda _: None))
    parameters = model.parts() | dict(model.augmentation.named_parameters("augmentation"))
    used, idle = Accesses(parameters), Accesses(parameters)
    flops, kept, saved = dict.fromkeys(method.phases, 0.0), dict.fromkeys(method.phases, 0.0), [0]
    moved: set[str] = set()

    def count_saved(tensor: Tensor) -> Tensor:
        saved[-1] += tensor.nbytes
        return tensor

    for name, phase in method.phases.items():
        learner.enter(name)
        culprit = "sampler" if method.sampler else "augmentation"
        with blaming("sampling a batch fails", culprit), used:
            if learner.sampler:
                learner.sampler.added(replay.rows("links", 0, 1), 0.0)
            batch = learner.sample()
        for key in phase.run:
            update = method.updates[key]
            for loss, weight in sorted(update.minimize.items()):
                saved.append(0)
                model.zero_grad()
                counts = weight and (phase.updates or method.shares[name])
                with (
                    blaming("the method's parts do not fit together", "losses", loss),
                    used if counts else idle,
                    FlopCounterMode(display=False) as counter,
                    torch.autograd.graph.saved_tensors_hooks(count_saved, lambda t: t),
                ):
                    learner.backward(loss, 1.0, batch)
                with (
                    blaming("its after_step fails", "losses", loss),
                    Accesses(parameters) as after,
                    torch.no_grad(),
                ):
                    learner.losses[loss].after_step(learner.networks[loss])
                if counts:
                    used.written |= after.written
                    moved |= {n for n in trained_by(model, loss, phase) if parameters[n].grad is not None}
                _, every = method.cadence(name, key)
                flops[name] += counter.get_total_flops() / every
                kept[name] += saved[-1] / every
            if update.rule:
                with blaming("the rule fails", "updates", key, "rule"), Accesses(parameters) as rule:
                    learner.optimizations[key](batch)
                moved |= set() if update.minimize else rule.written
        with blaming("the sampler fails", "sampler"):
            learner.run((), batch)

    colours, size, _ = model.image_shape
    images = torch.zeros(1, colours * method.stacked_images, size, size, device=device)
    readings = replay.readings(replay.rows("images", 0, 1))
    # What it reads may depend on values, which a rehearsal lacks.
    used.read |= {name for name in used.names.values() if within(name, ["preprocessor"])}
    model.eval()
    for name in dict.fromkeys(
        [*(p.acts for n, p in method.phases.items() if method.shares[n]), method.policy]
    ):
        networks = model.by_name[name]
        with blaming("acting fails", "agent"), used, torch.no_grad():
            with FlopCounterMode(display=False) as counter:
                networks.agent.act(features := networks.encode(images, readings), explore=True)
            networks.agent.act(features, explore=False)
    _refuse_untrained(model, used.read - used.written, moved)
    weights, buffers = (sum(t.nbytes for t in tensors) for tensors in (model.parameters(), model.buffers()))
    return Work(flops, kept, counter.get_total_flops(), weights, buffers, max(saved), storage(model))


class Accesses(TorchDispatchMode):
    """Notes which `parameters` are read and which are written, through any view of their memory."""

    def __init__(self, parameters: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.names = {p.untyped_storage(): name for name, p in parameters.items() if p.requires_grad}
        self.read: set[str] = set()
        self.written: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.read |= self._among(args)
        if func._schema.is_mutable:
            self.written |= self._among(args[:1])
        return func(*args, **(kwargs or {}))

    def _among(self, values: Any) -> set[str]:
        storages = (
            x.untyped_storage() for x in tree_leaves(values) if isinstance(x, Tensor) and not x.is_sparse
        )
        return {self.names[storage] for storage in storages if storage in self.names}


def _refuse_untrained(model: Model, read: set[str], moved: set[str]) -> None:
    """Every parameter that a run reads must be `moved` by it, come from a donor, or be frozen on purpose."""
    method = model.method
    pretrain, last = method.phases["pretrain"], method.phases[method.last_phase]
    donated = part_tensors(model.by_name) if method.agent_from else DONATED if method.donor else ()
    # What a method freezes once it is pretrained would be frozen at random without that pretraining.
    pretrained = {name for loss in pretraining_only(method) for name in trained_by(model, loss, pretrain)}
    untrained = {
        name
        for name in read - moved
        if not within(name, donated) and (name in pretrained or not is_frozen(name, last))
    }
    if untrained & pretrained and not pretrain.updates:
        raise InputError(
            f"only pretraining trains {_parts(model, untrained & pretrained)}, and it has no updates. "
            "Give it some, or freeze that there too, with an `lr_scale` of 0.",
            ("phases", "pretrain", "updates"),
        )
    if untrained:
        raise InputError(
            f"the method uses {_parts(model, untrained)}, which nothing trains. Minimize a loss that "
            "depends on it and `trains` it, or freeze it with an `lr_scale` of 0 or requires_grad_(False)."
        )
    if not moved:
        raise InputError("no update moves any weight, so there would be nothing to score")


def _parts(model: Model, names: set[str]) -> str:
    """Returns parameters' names, shortened to their part where they are all that it has."""
    partly = {name.partition(".")[0] for name in model.parts().keys() - names}
    return listed(sorted(name if within(name, partly) else name.partition(".")[0] for name in names))
