from math import prod

import torch
from pydantic import PositiveInt
from torch.nn.functional import mse_loss

from usra_bench.contracts.learning import Batch, Loss, Networks, Objective, flatten
from usra_bench_plugins import layers
from usra_bench_plugins.necks.branch import Branch, Depth


class InverseDynamics(Loss):
    """PAD's task: tell the action from two successive observations, through a branch of its own."""

    trains = ("stem", "encoder")

    def __init__(
        self,
        encoded_shape: tuple[int, ...],
        action_size: int,
        *,
        branch_layers: Depth = 3,
        projection: PositiveInt = 100,
        hidden: PositiveInt = 1024,
    ) -> None:
        super().__init__()
        self.branch = Branch(encoded_shape, layers=branch_layers)
        self.projection = layers.projection(prod(self.branch.output_shape), projection)
        self.head = layers.perceptron(2 * projection, hidden, action_size)

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        encoded = networks.trunk(torch.cat([batch.observation, batch.next_observation]))
        before, after = self.projection(flatten(self.branch(encoded))).chunk(2)
        return Objective(mse_loss(self.head(torch.cat([before, after], dim=1)), batch.action))
