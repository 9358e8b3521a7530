import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Agent, Objective


def _projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.Tanh())


def _head(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Critic(nn.Module):
    """Methods name its parts `critic.projection` and `critic.heads`, after these attributes."""

    def __init__(self, feature_size: int, action_size: int, projection: int, hidden: int) -> None:
        super().__init__()
        self.projection = _projection(feature_size, projection)
        self.heads = nn.ModuleList(_head(projection + action_size, hidden, 1) for _ in range(2))

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        x = torch.cat([self.projection(features), action], dim=1)
        return torch.stack([head(x).squeeze(1) for head in self.heads])  # [2, B]


class TwinDelayed(Agent):
    """TD3 with no target actor: a deterministic policy, with `noise` to explore and to smooth targets."""

    def __init__(
        self,
        feature_size: int,
        action_size: int,
        *,
        projection: PositiveInt = 50,
        hidden: PositiveInt = 256,
        noise: NonNegativeFloat = 0.2,
    ) -> None:
        super().__init__()
        self.noise = noise
        self.actor = nn.Sequential(
            _projection(feature_size, projection), _head(projection, hidden, action_size), nn.Tanh()
        )
        self.critic = Critic(feature_size, action_size, projection, hidden)

    def act(self, features: Tensor, explore: bool) -> Tensor:
        action = self.actor(features)
        return (action + self.noise * torch.randn_like(action)).clamp(-1, 1) if explore else action

    def next_value(self, features: Tensor, target_features: Tensor, target_critic: nn.Module) -> Tensor:
        return target_critic(target_features, self.act(features, explore=True)).amin(0)

    def policy_objective(self, features: Tensor, critic_features: Tensor) -> Objective:
        return Objective(-self.critic(critic_features, self.actor(features))[0].mean())
