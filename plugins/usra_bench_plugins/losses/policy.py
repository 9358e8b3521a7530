from typing import Literal

import torch

from usra_bench.contracts.learning import Batch, Loss, Networks, Objective
from usra_bench.errors import InputError


class PolicyImprovement(Loss):
    """The agent's own actor objective.

    `features` says what the actor reads: `fresh` ones, encoded after the critic's step; those that the
    value loss `shared`; or `both_views` of SVEA's, each scored by the critic on the unaugmented one.
    """

    trains = ("actor", "temperature")
    reads_pixels = False

    def __init__(self, *, features: Literal["fresh", "shared", "both_views"] = "fresh") -> None:
        super().__init__()
        self.features = features

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        if self.features == "fresh":
            views = [networks.encode(batch.observation, batch.readings)]
        else:
            names = ["features", "augmented_features"] if self.features == "both_views" else ["features"]
            if not all(name in batch.shared for name in names):
                raise InputError(f"no earlier loss of the update shares its {names[-1]}", ("features",))
            views = [batch.shared[name] for name in names]
        judged = networks.for_critic(torch.cat([views[0]] * len(views)), batch.readings)
        return networks.agent.policy_objective(torch.cat(views), judged)
