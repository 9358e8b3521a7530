"""The models of the library timm as encoders. It is an extra, so it is imported only when one is built."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from usra_bench.contracts import Spec
from usra_bench.contracts.learning import Encoder
from usra_bench.errors import InputError, under, unknown


class Timm(Encoder):
    """A timm `model`, cut after a `stage`, that sees each stacked image alone. It needs the extra `timm`.

    Its weights come from the model hub, or from the safetensors file `weights`.
    [Methods](methods.md#pretrained-encoders) explains the other options.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        stacked_images: int,
        restoring: bool = False,
        *,
        model: str = "resnet18.a1_in1k",
        stage: int = -1,
        pretrained: bool = True,
        weights: Path | None = None,
        frozen: bool = True,
        update_statistics: bool = False,
        centred: bool = False,
        differences: bool = False,
    ) -> None:
        super().__init__()
        if input_shape[0] != 3 * stacked_images:
            raise InputError(f"a timm model reads RGB images, and gets {input_shape[0]} channels")
        if differences and stacked_images < 2:
            raise InputError("differences need at least 2 `stacked_images`", ("differences",))
        if weights and not pretrained:
            raise InputError("`pretrained: false` would ignore this file", ("weights",))
        with under("model"):
            config = _config(model, from_hub=pretrained and not weights)
        state = None
        if weights and not restoring:
            with under("weights"):
                state = _read(weights, model)
        elif pretrained and not restoring and torch.get_default_device().type != "meta":
            state = _read(_download(config), None)
        sizes = {"img_size": input_shape[1:]} if config.fixed_input_size else {}
        self.backbone = _cut(model, stage, state, **sizes).requires_grad_(not frozen)
        self.channels_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        self.stacked_images, self.differences = stacked_images, differences
        mean, deviation = ([0.5] * 3, [1.0] * 3) if centred else (config.mean, config.std)
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(3, 1, 1))
        for layer in self.backbone.modules():
            if update_statistics and isinstance(layer, nn.BatchNorm2d):
                layer.keeps_training_mode = True  # type: ignore[assignment]

    def forward(self, images: Tensor) -> Tensor:
        singles = images.reshape(-1, 3, *images.shape[2:])  # [B x stacked, 3, H, W]
        singles = ((singles - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        (maps,) = self.backbone(singles)
        maps = (maps.movedim(-1, 1) if self.channels_last else maps).unflatten(0, (-1, self.stacked_images))
        if self.differences:
            maps = torch.cat([maps[:, 1:], maps[:, 1:] - maps[:, :-1].detach()], dim=1)
        return maps.flatten(1, 2)

    @staticmethod
    def pretrained(options: Spec) -> str | None:
        if options["weights"]:
            return f"{options['model'].partition('.')[0]} from {Path(options['weights']).name}"
        return options["model"] if options["pretrained"] else None


def _config(model: str, from_hub: bool) -> Any:
    """Returns what timm knows of the model's weights, such as their place on the hub."""
    try:
        import timm
    except (ImportError, RuntimeError, OSError, AttributeError) as error:  # Or torchvision does not load.
        raise InputError(
            "the timm encoder needs an extra: pip install 'usra-bench[timm]', with torch and torchvision "
            f"from one index. Importing timm fails: {error}"
        ) from error

    architecture, _, tag = model.partition(".")
    if not timm.is_model(architecture):
        raise unknown("timm model", architecture, timm.list_models())
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and model not in tagged:
        raise unknown("timm weights", model, tagged)
    if from_hub and not tag:  # The default tag changes between timm's releases, and a run's id would not.
        choices = ", ".join(tagged) or "it has none, so give `weights` or `pretrained: false`"
        raise InputError(f"name the weights of {model} too: {choices}")
    return timm.models.get_pretrained_cfg(model) or timm.models.PretrainedCfg()


def _download(config: Any) -> Path:
    """Returns the weights' file in the hub's cache. One that is there already is not asked for again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if not config.hf_hub_id:
        raise InputError("the hub does not have these weights, so give a file as `weights`", ("model",))
    if isinstance(cached := try_to_load_from_cache(config.hf_hub_id, "model.safetensors"), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(config.hf_hub_id, "model.safetensors"))
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise InputError(
            f"cannot download the weights {config.hf_hub_id} ({type(error).__name__}). With a network, "
            f"`hf download {config.hf_hub_id} model.safetensors` caches them. Or give that file as `weights`."
        ) from error


def _read(path: Path, model: str | None) -> dict[str, Tensor]:
    """Returns a file's tensors. It must hold all of `model`'s, as timm would leave missing ones random."""
    import timm
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    device = torch.get_default_device()
    try:
        with torch.device("cpu"):
            state = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"{path} is not a whole safetensors file. A pickle, such as a .pth file, can run code and is "
            "never read: save its tensors with safetensors.torch.save_file."
        ) from error
    if model:
        with torch.device("meta"):
            wanted = timm.create_model(model, num_classes=0).state_dict()
        for name, tensor in wanted.items():
            if not name.endswith("num_batches_tracked") and (
                name not in state or state[name].shape != tensor.shape
            ):
                raise InputError(f"{path} is not a {model}: it lacks {name} of shape {list(tensor.shape)}")
    return {name: tensor.to(device) for name, tensor in state.items()}


def _cut(model: str, stage: int, state: dict[str, Tensor] | None, **sizes: Any) -> nn.Module:
    """Returns the model's layers up to `stage`. Given `state`, timm neither downloads nor opens anything."""
    import timm

    overlay = {"state_dict": state} if state else None
    try:
        return timm.create_model(
            model, bool(state), None, overlay, features_only=True, out_indices=(stage,), **sizes
        )
    except (IndexError, AssertionError) as error:
        whole: Any = timm.create_model(model, features_only=True, **sizes)
        stages = len(whole.feature_info)
        if -stages <= stage < stages:
            raise
        raise InputError(f"the stages of {model} are 0 to {stages - 1}", ("stage",)) from error
