from math import prod

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Neck
from usra_bench_plugins import layers

REMEMBERED_BATCHES = 2000


class Standardized(Neck):
    """A linear layer with LayerNorm, for a fixed encoder whose features differ widely in scale.

    It first divides each feature's deviation from its running mean by the root of its variance plus its
    channel's mean variance, so that faint features stay faint. All channels but the last are then multiplied
    by `earlier_channels`. In training it adds Gaussian `noise`, which takes the place of an augmentation.
    """

    running_mean: Tensor
    running_var: Tensor
    batches: Tensor
    factors: Tensor

    def __init__(
        self,
        input_shape: tuple[int, ...],
        *,
        width: PositiveInt = 64,
        noise: NonNegativeFloat = 0.0,
        earlier_channels: NonNegativeFloat = 1.0,
    ) -> None:
        super().__init__()
        channels, size = input_shape[0] if input_shape[1:] else 1, prod(input_shape)
        self.layers = nn.Sequential(layers.linear(size, width), nn.LayerNorm(width))
        self.noise = noise
        self.register_buffer("running_mean", torch.zeros(channels, size // channels))
        self.register_buffer("running_var", torch.ones(channels, size // channels))
        self.register_buffer("batches", torch.zeros(()))
        factors = torch.tensor([[earlier_channels]] * (channels - 1) + [[1.0]])
        self.register_buffer("factors", factors, persistent=False)

    def forward(self, encoded: Tensor) -> Tensor:
        x = encoded.reshape(len(encoded), *self.running_mean.shape)
        if self.training and torch.is_grad_enabled():
            self._follow(x.detach())
        variance = self.running_var + self.running_var.mean(1, keepdim=True) + 1e-12
        x = (x - self.running_mean) * (self.factors * variance.rsqrt())
        if self.training and self.noise:
            x = x.add(torch.randn_like(x), alpha=self.noise)
        return self.layers(x.flatten(1))

    def _follow(self, x: Tensor) -> None:
        weight = self.batches.add_(1).clamp_(max=REMEMBERED_BATCHES).reciprocal()
        self.running_mean.lerp_(x.mean(0), weight)
        self.running_var.lerp_((x - self.running_mean).square().mean(0), weight)
