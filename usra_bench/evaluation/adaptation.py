"""Test-time training, as in PAD."""

from collections import deque
from copy import deepcopy
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import get_total_norm

from usra_bench.contracts.learning import Batch, Readings, Steps
from usra_bench.errors import InputError
from usra_bench.evaluation.policy import Observations, Policy
from usra_bench.specs.method import Adaptation, Phase
from usra_bench.training.freezing import trained_by


class AdaptingPolicy(Policy):
    """A copy of a policy, for one episode, that learns from each transition without its reward."""

    def __init__(self, policy: Policy, adaptation: Adaptation) -> None:
        self.run, self.device, self.model = policy.run, policy.device, deepcopy(policy.model)
        self.batch_size, self.loss_name = adaptation.batch_size, adaptation.loss
        trained = trained_by(self.model, adaptation.loss, Phase())
        self.loss = self.model.named_losses()[adaptation.loss]
        self.trainable = self.model.alias(trainable=trained)[self.model.owners[adaptation.loss]]
        parameters = [parameter for name, parameter in self.model.parts().items() if name in trained]
        self.optimizer = torch.optim.Adam(parameters, adaptation.learning_rate, fused=True)
        # A loss must meet the gap between observations that it was trained on.
        self.previous: deque[tuple[Tensor, Readings, Tensor]] = deque(
            maxlen=cast(int, self.run.method.n_step)
        )

    def choose(self, observations: Observations) -> np.ndarray:
        seen = self.tensors(observations)
        if len(self.previous) == self.previous.maxlen:
            self._learn(*self.previous[0], *seen)
        action = super().choose(observations)
        self.previous.append((*seen, torch.as_tensor(action, device=self.device)))
        return action

    @torch.enable_grad()
    def _learn(
        self,
        observation: Tensor,
        readings: Readings,
        action: Tensor,
        next_observation: Tensor,
        later: Readings,
    ) -> None:
        memory = _OneTransition(observation, next_observation)
        rows = memory.draw(self.batch_size)
        batch = Batch(
            observation=self.model.augmentation(observation[rows]),
            action=action[rows],
            reward=torch.zeros_like(rows, dtype=torch.float32),
            discount=torch.zeros_like(rows, dtype=torch.float32),
            next_observation=self.model.augmentation(next_observation[rows]),
            rows=rows,
            memory=memory,
            readings={name: x[rows] for name, x in readings.items()},
            next_readings={name: x[rows] for name, x in later.items()},
        )
        self.optimizer.zero_grad()
        value = self.loss(self.trainable, batch).value
        value.backward()
        self.optimizer.step()
        gradients = [p.grad for p in self.optimizer.param_groups[0]["params"] if p.grad is not None]
        for what, result in {
            "the loss": value,
            "the gradient of the loss": get_total_norm(gradients),
        }.items():
            if not result.isfinite():
                raise FloatingPointError(
                    f"test-time adaptation diverged: {what} {self.loss_name!r} is not finite"
                )


class _OneTransition:
    def __init__(self, observation: Tensor, next_observation: Tensor) -> None:
        self.observation, self.next_observation = observation, next_observation

    def draw(self, count: int) -> Tensor:
        return torch.zeros(count, dtype=torch.int64, device=self.observation.device)

    def observations(self, rows: Tensor) -> Tensor:
        return self.observation[rows]

    def next_observations(self, rows: Tensor) -> Tensor:
        return self.next_observation[rows]

    def references(self, rows: Tensor) -> Tensor:
        raise InputError("a test domain's images have no reference")

    def originals(self, count: int) -> Tensor:
        raise InputError("test-time adaptation cannot train the preprocessor")

    def sequence(self, rows: Tensor, steps: int) -> Steps:
        raise InputError("test-time adaptation has one transition, and no sequence")
