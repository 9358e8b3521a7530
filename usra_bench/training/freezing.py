"""Which parameters each loss trains, and how the rest of the networks is held still."""

from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import TypeVar

from torch import nn

from usra_bench.contracts.learning import PERCEPTION, Loss, Networks
from usra_bench.specs.method import Method, Phase
from usra_bench.training.model import STANDARD_PARTS, Model, part_tensors, qualified, within

Value = TypeVar("Value")


def setting(settings: Mapping[str, Value], name: str, default: Value) -> Value:
    """Returns the setting of the most specific part that holds the parameter `name`."""
    parts = [part for part in settings if within(name, [part])]
    return settings[max(parts, key=len)] if parts else default


def is_frozen(name: str, phase: Phase) -> bool:
    return setting(phase.lr_scale, name, 1.0) == 0


def minimized(method: Method, phase: Phase) -> set[str]:
    """Returns the losses that the phase runs."""
    return {loss for update in phase.run for loss in method.updates[update].minimize}


def pretraining_only(method: Method) -> set[str]:
    """Returns the losses that stop after pretraining. Their heads fit the encoder only as it was then."""
    pretrain, *later = method.phases.values()
    return minimized(method, pretrain).difference(*(minimized(method, phase) for phase in later))


def trains_preprocessor(loss: Loss) -> bool:
    return any(within(part, ["preprocessor"]) for part in loss.trains)


def _listed_by(model: Model, losses: Iterable[str]) -> set[str]:
    """Returns the parts in these losses' `trains`."""
    named = model.named_losses()
    return {qualified(model.owners[loss], part) for loss in losses for part in named[loss].trains}


def trained_by(model: Model, loss: str, phase: Phase) -> set[str]:
    """Returns the names of the parameters that the loss's gradient may move."""
    parts, owner = _listed_by(model, [loss]), model.owners[loss]
    own = set(model.named_losses()[loss].parameters())
    if qualified(owner, "actor") in parts:
        listed = {qualified(owner, part) for part in STANDARD_PARTS} | _listed_by(model, model.owners)
        parts |= {name for name in part_tensors({owner: model.by_name[owner]}) if not within(name, listed)}
    return {
        name
        for name, parameter in model.parts().items()
        if parameter.requires_grad
        and (parameter in own or within(name, parts))
        and not is_frozen(name, phase)
    }


def set_modes(
    model: Model, alias: Mapping[str, Networks], phase: Phase, losses: Collection[str] = ()
) -> None:
    """Puts the layers of a `Model.alias` in evaluation mode where the phase does not train them.

    A layer with buffers, such as BatchNorm, stays in training mode only if one of `losses` trains it.
    """
    learning = _trained_layers(model, minimized(model.method, phase), phase)
    own = _trained_layers(model, losses, phase)
    for name, part in product(model.by_name, (*PERCEPTION, "agent")):
        layers, twins = (getattr(each[name], part).modules() for each in (model.by_name, alias))
        for layer, twin in zip(layers, twins, strict=True):
            is_trained = layer in (own if list(layer.buffers(recurse=False)) else learning)
            twin.training = layer.training and (is_trained or getattr(layer, "keeps_training_mode", False))


def _trained_layers(model: Model, losses: Collection[str], phase: Phase) -> set[nn.Module]:
    """A layer with no parameters, such as dropout, goes with the module that holds it."""
    parts, listed, layers = model.parts(), _listed_by(model, losses), set()
    trained = {parts[name] for loss in losses for name in trained_by(model, loss, phase)}

    def visit(owner: str, name: str, layer: nn.Module, inherited: bool) -> None:
        parameters = set(layer.parameters())
        if parameters & trained or (
            inherited and not parameters and not is_frozen(qualified(owner, name), phase)
        ):
            layers.add(layer)
            for inner, child in layer.named_children():
                visit(owner, f"{name}.{inner}".removeprefix("agent."), child, True)

    for owner, networks in model.by_name.items():
        for name, part in networks.named_children():
            visit(owner, name, part, qualified(owner, name) in listed)
    return layers


def hold_fixed_networks(model: Model) -> None:
    """Puts in evaluation mode each network in a loss or an augmentation that has only frozen parameters.

    A loss with an `after_step` may be moving such a network, as an average, so it sets the modes itself.
    """
    losses = (loss for loss in model.named_losses().values() if type(loss).after_step is Loss.after_step)
    for owner in (model.augmentation, *losses):
        for layer in list(owner.modules())[1:]:
            if {parameter.requires_grad for parameter in layer.parameters()} == {False}:
                layer.eval()
