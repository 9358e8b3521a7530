from math import prod
from typing import Literal, NamedTuple

from pydantic import PositiveInt
from torch import Tensor, nn

from usra_bench.contracts.learning import Neck, flatten


class Codes(NamedTuple):
    general: Tensor
    """The mean of the domain-general code."""
    log_variance: Tensor
    specific: Tensor


class SplitLatent(Neck):
    """Projects the encoder's output to a domain-general and a domain-specific code.

    The agent reads the general code (LUSR) or, with `emit: input`, the encoder's whole output (USRA).
    `squash` passes the codes through LayerNorm and tanh, as the USRA authors' code does.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        *,
        general: PositiveInt = 32,
        specific: PositiveInt = 8,
        emit: Literal["general", "input"] = "general",
        squash: bool = False,
    ) -> None:
        super().__init__()
        self.general_size, self.specific_size, self.emit, self.squash = general, specific, emit, squash
        self.linear = nn.Linear(prod(input_shape), 2 * general + specific)

    def codes(self, encoded: Tensor) -> Codes:
        sizes = [self.general_size, self.general_size, self.specific_size]
        general, raw, specific = self.linear(flatten(encoded)).split(sizes, dim=1)
        if self.squash:
            general, specific = (nn.functional.layer_norm(x, x.shape[1:]).tanh() for x in (general, specific))
        # The variance starts small, or noise would drown the code, and stays under the prior's.
        return Codes(general, nn.functional.logsigmoid(raw - 4), specific)

    def forward(self, encoded: Tensor) -> Tensor:
        return encoded if self.emit == "input" else self.codes(encoded).general
