"""SGQN's two losses, and the guided backpropagation that finds the pixels on which Q depends."""

from collections.abc import Callable
from math import ceil
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, relu
from torch.overrides import TorchFunctionMode

from usra_bench.contracts.learning import PERCEPTION, Augmentation, Batch, Loss, Networks, Objective
from usra_bench.errors import InputError


class Sgqn(Loss):
    """SGQN's critic loss: the TD error, plus the change in Q when all but the salient pixels are hidden.

    A pixel is salient if its attribution reaches the `quantile` of those in its image.
    """

    trains = (*PERCEPTION, "critic")

    def __init__(
        self,
        networks: Networks,
        *,
        quantile: Annotated[float, Field(ge=0, le=1)] = 0.95,
        consistency: NonNegativeFloat = 0.5,
    ) -> None:
        super().__init__()
        if not networks.image_features:
            raise InputError("saliency needs an agent that reads images")
        self.quantile, self.consistency = quantile, consistency

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        images = batch.observation  # [B, 9, H, W]
        mask = batch.shared["salient"] = salient(guided_gradient(networks, batch), self.quantile)
        grey = images.amin().lerp(images.amax(), torch.rand((), device=images.device))
        features = networks.encode(torch.cat([images, images.where(mask, grey)]), batch.readings)
        errors, q = networks.td_errors(features[: len(images)], batch, networks.td_target(batch))
        features = networks.for_critic(features, batch.readings)
        whole, masked = networks.agent.critic(features, batch.action.repeat(2, 1)).chunk(2, dim=1)
        gap = (whole - masked).square().sum(0).mean()  # Summed over the heads, as the TD error is.
        return Objective(errors.mean() + self.consistency * gap, {"q": q.mean(), "gap": gap})


class Attribution(Loss):
    """SGQN's predictor: finds the `sgqn` loss's salient pixels from an augmented copy and the action.

    `channels` are those of its maps at a quarter, a quarter and a half of the image's size.
    """

    trains = (*PERCEPTION, "critic")  # Of the critic, it reaches only what `project` uses.

    def __init__(
        self,
        networks: Networks,
        feature_size: int,
        action_size: int,
        image_size: int,
        stacked_images: int,
        *,
        augmentation: Augmentation,
        channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 128, 64),
    ) -> None:
        super().__init__()
        self.augmentation = augmentation
        code = networks.agent.projected_size(feature_size)
        side, (first, second, third) = ceil(image_size / 4), channels
        self.decoder = nn.Sequential(
            nn.Linear(code + action_size, first * side**2),
            nn.Unflatten(1, (first, side, side)),
            nn.ReLU(),
            nn.Conv2d(first, second, 3, padding=1),
            nn.ReLU(),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(second, third, 3, padding=1),
            nn.ReLU(),
            nn.Upsample(size=image_size),
            nn.Conv2d(third, 3 * stacked_images, 3, padding=1),
        )

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        if "salient" not in batch.shared:
            raise InputError("it predicts the mask of an `sgqn` loss, which must run before it")
        features = networks.encode(self.augmentation(batch.observation), batch.readings)
        code = torch.cat([networks.agent.project(features), batch.action], dim=1)
        with torch.autocast(code.device.type, torch.bfloat16, networks.autocast, cache_enabled=False):
            logits = self.decoder(code)  # [B, 9, H, W]
        return Objective(binary_cross_entropy_with_logits(logits.float(), batch.shared["salient"].float()))


def salient(gradient: Tensor, quantile: float) -> Tensor:
    """Returns True, in all three colours, where a pixel's largest gradient reaches its image's quantile."""
    strength = gradient.abs().unflatten(1, (-1, 3)).amax(2)  # [B, stacked, H, W]
    pixels = strength.flatten(2)
    kept = pixels.shape[2] - ceil(quantile * (pixels.shape[2] - 1))
    least = pixels.topk(kept, sorted=False).values.amin(2)
    return (strength >= least[..., None, None]).repeat_interleave(3, dim=1)


@torch.compiler.disable  # The compiler would fuse the ReLUs away. A CUDA graph still records it.
@torch.enable_grad()
def guided_gradient(networks: Networks, batch: Batch) -> Tensor:
    """Returns the first Q head's gradient by the images, of which each ReLU passes only the positive part."""
    images = batch.observation.detach().requires_grad_().clone()  # Module hooks cannot follow a leaf.
    with _GuidedRelus():
        features = networks.for_critic(networks.encode(images, batch.readings), batch.readings)
        q = networks.agent.critic(features, batch.action)
    return torch.autograd.grad(q[0].sum(), images)[0]


class _GuidedRelus(TorchFunctionMode):
    """Finds the ReLUs of any network, whether it calls them as modules, functions or methods."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_) and result.requires_grad:
            result.register_hook(torch.relu)
        return result
