"""Decides what the replay keeps beside the images: originals, references and a fixed encoder's output."""

from math import prod

from usra_bench.contracts.learning import PERCEPTION, Precomputed, Preprocessor
from usra_bench.specs.method import MAIN, Phase
from usra_bench.training.freezing import minimized, trained_by, trains_preprocessor
from usra_bench.training.model import Model, within
from usra_bench.training.replay import Storage


def storage(model: Model) -> Storage:
    part = next(filter(None, (precomputed(model, phase) for phase in model.method.phases)), None)
    features = _output_shape(model, part) if part else (0,)
    if (preprocessor := model.networks.preprocessor) is None:
        return Storage(features)
    originals = any(trains_preprocessor(loss) for loss in model.named_losses().values())
    references = type(preprocessor).reference is not Preprocessor.reference
    return Storage(features, model.image_shape, originals, references)


def precomputed(model: Model, phase: str) -> Precomputed | None:
    """Returns the part up to which the phase encodes each observation just once.

    At most one phase does: the last that plays frames and could.
    """
    method = model.method
    parts = {name: _last_fixed(model, each) for name, each in method.phases.items() if method.shares[name]}
    able = [name for name, part in parts.items() if part]
    return parts[phase] if [phase] == able[-1:] else None


def _last_fixed(model: Model, phase: Phase) -> Precomputed | None:
    method, losses = model.method, minimized(model.method, phase)
    if (
        method.augmentation
        or method.networks
        or any(method.updates[name].rule for name in phase.run)
        or any(within(part, PERCEPTION) for update in method.updates.values() for part in update.average)
        or any(getattr(layer, "keeps_training_mode", False) for layer in model.networks.modules())
        or any(model.named_losses()[loss].reads_pixels for loss in losses)
    ):
        return None
    moving = [name for loss in losses for name in trained_by(model, loss, phase)]
    if any(within(name, ["stem", "encoder"]) for name in moving):
        return None
    part: Precomputed = "encoder" if any(within(name, ["neck"]) for name in moving) else "neck"
    image_bytes = method.stacked_images * prod(model.image_shape)
    return part if 0 < 4 * prod(_output_shape(model, part)) <= image_bytes else None


def _output_shape(model: Model, part: Precomputed) -> tuple[int, ...]:
    return (model.networks.image_features,) if part == "neck" else model.contexts[MAIN]["encoded_shape"]
