"""SAC with an ensemble of LayerNorm critics that each predict a distribution of the return."""

from collections.abc import Callable, Mapping
from math import log
from types import MappingProxyType
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from usra_bench.contracts.learning import Agent, TdError
from usra_bench.errors import InputError
from usra_bench_plugins import layers
from usra_bench_plugins.agents.sac import SoftActorCritic

Size = Annotated[int, Field(ge=2, le=1024)]


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU()),
        *(nn.Linear(hidden, hidden), nn.LayerNorm(hidden), nn.ReLU()),
        nn.Linear(hidden, outputs),
    )


class Ensemble(nn.Module):
    """A critic whose heads each give several numbers. `mean` turns those into a Q value."""

    def __init__(
        self, projection: nn.Module, heads: list[nn.Module], mean: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.projection, self.heads, self.mean = projection, nn.ModuleList(heads), mean

    def outputs(self, features: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([self.projection(features), action], dim=1)
        return torch.stack([head(x) for head in self.heads])  # [heads, B, outputs]

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        return self.mean(self.outputs(features, action))


class EnsembleSac(SoftActorCritic):
    """The actor follows the mean of the heads, and aims at `entropy_share` of SAC's usual target entropy."""

    critic: Ensemble

    def __init__(
        self,
        feature_size: int,
        action_size: int,
        outputs: int,
        mean: Callable[[Tensor], Tensor],
        *,
        projection: NonNegativeInt = 100,
        hidden: PositiveInt = 256,
        heads: Annotated[int, Field(ge=1, le=64)] = 2,
        temperature: PositiveFloat = 0.1,
        entropy_share: float = 1.0,
    ) -> None:
        Agent.__init__(self)
        width, self.entropy_share = projection or feature_size, entropy_share
        self.actor = nn.Sequential(
            layers.projection(feature_size, projection), _perceptron(width, hidden, 2 * action_size)
        )
        members: list[nn.Module] = [_perceptron(width + action_size, hidden, outputs) for _ in range(heads)]
        self.critic = Ensemble(layers.projection(feature_size, projection), members, mean)
        self.temperature = nn.ParameterDict({"log": torch.tensor(log(temperature))})

    def combine(self, q: Tensor) -> Tensor:
        return q.mean(0)


class Bins(nn.Module):
    edges: Tensor

    def __init__(self, lowest: float, highest: float, count: int) -> None:
        super().__init__()
        self.register_buffer("edges", torch.linspace(lowest, highest, count + 1))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *others: Any) -> None:
        if not torch.allclose(state[f"{prefix}edges"].cpu(), self.edges.cpu(), atol=1e-3):
            raise InputError("the donor's critic has other bins. Give both one discount and action repeat.")
        super()._load_from_state_dict(state, prefix, *others)

    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ (self.edges[1:] + self.edges[:-1]) / 2


class InverseModel(nn.Module):
    """Tells an observation's actions from its images' features, and returns each row's mean squared error."""

    def __init__(self, parts: Mapping[str, slice], hidden: int = 128) -> None:
        super().__init__()
        self.images, self.actions = (parts.get(name, slice(0, 0)) for name in ("images", "actions"))
        inputs, outputs = (part.stop - part.start for part in (self.images, self.actions))
        if not (inputs and outputs):
            raise InputError(
                "it needs both `images` and `actions` in the `observation`", ("inverse_dynamics",)
            )
        self.layers = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

    def forward(self, features: Tensor) -> Tensor:
        return (self.layers(features[:, self.images]) - features[:, self.actions].detach()).square().mean(1)


class CategoricalSac(EnsembleSac):
    """SAC with HL-Gauss values (Farebrother et al., 2024), and the mean of `heads` LayerNorm critics.

    Each head classifies the return into `bins`, against a Gaussian around the target that is `smoothing` bins
    wide. The bins go from `lowest` to `highest` times the largest discounted return.
    The target entropy is `entropy_share` of SAC's usual one.

    `inverse_dynamics` weighs a further term of the critic's loss: from the images' features alone, tell the
    observation's `actions`, which moved the body between those images.
    """

    def __init__(
        self,
        largest_return: float,
        feature_parts: Mapping[str, slice] = MappingProxyType({}),
        *,
        lowest: float = -0.15,
        highest: float = 1.15,
        bins: Size = 101,
        smoothing: PositiveFloat = 0.75,
        inverse_dynamics: NonNegativeFloat = 0.0,
        **others: Any,
    ) -> None:
        if lowest >= highest:
            raise InputError("`lowest` must be below `highest`", ("lowest",))
        lowest, highest = lowest * largest_return, highest * largest_return
        super().__init__(outputs=bins, mean=Bins(lowest, highest, bins), **others)
        self.lowest, self.highest, self.deviation = lowest, highest, smoothing * (highest - lowest) / bins
        self.inverse_dynamics = inverse_dynamics
        if inverse_dynamics:
            self.critic.inverse = InverseModel(feature_parts)

    def td_error(self, features: Tensor, action: Tensor, target: Tensor) -> TdError:
        bins = self.critic.get_submodule("mean")
        distances = bins.get_buffer("edges") - target.clamp(self.lowest, self.highest)[:, None]
        below = torch.special.ndtr(distances / self.deviation)
        wanted = below.diff() / (below[:, -1:] - below[:, :1])  # [B, bins]
        logits = self.critic.outputs(features, action)
        loss = -(wanted * logits.log_softmax(2)).sum((0, 2))
        if self.inverse_dynamics:
            loss = loss + self.inverse_dynamics * self.critic.get_submodule("inverse")(features)
        return TdError(loss, bins(logits).mean(0))


class QuantileSac(EnsembleSac):
    """SAC with truncated quantile critics (TQC; Kuznetsov et al., 2020), which here have LayerNorm.

    The target pools the `quantiles` of all `heads`, and drops the highest, `dropped` for each head.
    The target entropy is `entropy_share` of SAC's usual one.
    """

    def __init__(self, *, quantiles: Size = 25, dropped: NonNegativeInt = 2, **others: Any) -> None:
        if dropped >= quantiles:
            raise InputError("some quantiles must be kept", ("dropped",))
        super().__init__(outputs=quantiles, mean=lambda x: x.mean(2), **others)
        self.kept = (quantiles - dropped) * len(self.critic.heads)

    def next_value(self, features: Tensor, target_features: Tensor, target_critic: Any) -> Tensor:
        action, log_probability = self.sample(features)
        pooled = target_critic.outputs(target_features, action).transpose(0, 1).flatten(1).sort().values
        return pooled[:, : self.kept] - self.temperature["log"].exp() * log_probability[:, None]

    def td_error(self, features: Tensor, action: Tensor, target: Tensor) -> TdError:
        quantiles = self.critic.outputs(features, action)
        levels = (torch.arange(quantiles.shape[2], device=action.device) + 0.5) / quantiles.shape[2]
        guess, wanted = torch.broadcast_tensors(quantiles[..., None], target[:, None])  # [heads, B, n, kept]
        errors = (levels[:, None] - (wanted < guess).float()).abs() * huber_loss(guess, wanted, "none")
        return TdError(errors.mean((2, 3)).sum(0), quantiles.mean((0, 2)))
