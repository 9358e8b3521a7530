import torch
from pydantic import NonNegativeFloat

from usra_bench.contracts.learning import PERCEPTION, Augmentation, Batch, Loss, Networks, Objective


class TemporalDifference(Loss):
    """The sum of the Q heads' mean squared errors."""

    trains = (*PERCEPTION, "critic")
    reads_pixels = False

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        target = networks.td_target(batch)  # [B]
        features = networks.encode(batch.observation)
        batch.shared["features"] = features.detach()
        q = networks.agent.critic(features, batch.action)  # [2, B]
        return Objective((q - target).square().mean(1).sum(), {"q": q.mean()})


class Svea(Loss):
    """SVEA (Eq. 5): Q on an observation and on its augmented copy, against one unaugmented target."""

    trains = (*PERCEPTION, "critic")

    def __init__(
        self, *, augmentation: Augmentation, alpha: NonNegativeFloat = 0.5, beta: NonNegativeFloat = 0.5
    ) -> None:
        super().__init__()
        self.augmentation, self.alpha, self.beta = augmentation, alpha, beta

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        target = networks.td_target(batch)  # [B]
        both = torch.cat([batch.observation, self.augmentation(batch.observation)])  # [2B, 9, H, W]
        features = networks.encode(both)
        batch.shared["features"], batch.shared["augmented_features"] = features.detach().chunk(2)
        q, q_augmented = networks.agent.critic(features, batch.action.repeat(2, 1)).chunk(
            2, dim=1
        )  # [2, B] each
        errors = self.alpha * (q - target).square() + self.beta * (q_augmented - target).square()
        return Objective(errors.mean(1).sum(), {"q": q.mean()})
