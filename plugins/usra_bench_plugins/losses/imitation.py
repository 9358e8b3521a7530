from copy import deepcopy

import torch
from torch import Tensor, nn

from usra_bench.contracts.learning import (
    PERCEPTION,
    Augmentation,
    Batch,
    Loss,
    Networks,
    Objective,
    averageable,
)
from usra_bench.errors import unknown


def _mean_action(networks: Networks, images: Tensor, batch: Batch) -> Tensor:
    """Returns the action [B, A] for these images and the batch's readings, without noise."""
    return networks.agent.act(networks.encode(images, batch.readings), explore=False)


class Imitation(Loss):
    """The squared distance from the mean action to that of the networks named `teacher`.

    The teacher reads each observation unaugmented. The student's gets the method's augmentation, and then
    this `augmentation`.
    """

    trains = (*PERCEPTION, "actor", "critic")  # The critic owns any layer that it shares with the actor.

    def __init__(
        self,
        networks: Networks,
        image_size: int,
        *,
        teacher: str = "main",
        augmentation: Augmentation | None = None,
    ) -> None:
        super().__init__()
        if teacher not in networks.by_name:
            raise unknown("networks", teacher, networks.by_name, ("teacher",))
        self.teacher, self.image_size, self.augmentation = teacher, image_size, augmentation or nn.Identity()

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        teacher, stored = networks.by_name[self.teacher], batch.unaugmented()
        margin = (stored.shape[-1] - self.image_size) // 2
        centre = slice(margin, margin + self.image_size)  # What the teacher acts on.
        with torch.no_grad():
            target = _mean_action(teacher, stored[..., centre, centre], batch)
        action = _mean_action(networks, self.augmentation(batch.observation), batch)
        return Objective((action - target).square().sum(1).mean())


class SelfImitation(Loss):
    """The squared distance from the mean action to a teacher's, which reads the preprocessor's reference.

    The teacher is a copy of the networks as they are when this loss is first used. So an agent learns to act
    on a preprocessor's mistakes as it did without them.
    """

    trains = Imitation.trains
    has_begun: Tensor

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        parts = deepcopy((networks.stem, networks.encoder, networks.neck, networks.agent))
        self.teacher = Networks(*parts, networks.image_features, networks.readings, networks.critic_readings)
        self.teacher.requires_grad_(False).eval()
        self.register_buffer("has_begun", torch.zeros(()))

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        with torch.no_grad():
            current, weight = averageable(networks), 1 - self.has_begun
            for name, tensor in averageable(self.teacher).items():
                tensor.lerp_(current[name], weight)
            target = _mean_action(self.teacher, batch.memory.references(batch.rows), batch)
        action = _mean_action(networks, batch.observation, batch)
        return Objective((action - target).square().sum(1).mean())

    def after_step(self, networks: Networks) -> None:
        self.has_begun.fill_(1)
