from math import ceil
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from usra_bench.contracts.learning import Encoder
from usra_bench.errors import InputError


class Block(nn.Module):
    """Self-attention, then a perceptron, each on normalised tokens and added to them."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.query = nn.LayerNorm(width), nn.Linear(width, width)
        self.key_value, self.output = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor, kept: int) -> Tensor:
        """[B, N, width] to the new values of the first `kept` tokens."""
        normed = self.norm(tokens)
        query, key, value = (
            x.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(normed[:, :kept]), *self.key_value(normed).chunk(2, dim=2))
        )
        attended = scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens[:, :kept] + self.output(attended)
        return tokens + self.perceptron(tokens)


class VisionTransformer(Encoder):
    """A Vision Transformer on squares of `patch` pixels through the whole stack. It gives the class token."""

    def __init__(
        self,
        input_shape: tuple[int, int, int],
        *,
        patch: PositiveInt = 7,
        width: PositiveInt = 128,
        layers: Annotated[int, Field(ge=1, le=64)] = 4,
        heads: PositiveInt = 8,
        hidden: PositiveInt = 128,
    ) -> None:
        super().__init__()
        if width % heads:
            raise InputError(f"{heads} heads cannot share a width of {width} equally", ("heads",))
        channels, *sides = input_shape
        rows, columns = (ceil(side / patch) for side in sides)
        self.padding = (0, -sides[1] % patch, 0, -sides[0] % patch)
        self.embedding = nn.Conv2d(channels, width, patch, stride=patch)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(rows * columns, width))
        self.blocks = nn.ModuleList(Block(width, heads, hidden) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        for module in self.blocks.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=0.02)
                nn.init.zeros_(module.bias)

    def forward(self, images: Tensor) -> Tensor:
        centred = pad(images - 0.5, self.padding) if any(self.padding) else images - 0.5
        patches = self.embedding(centred).flatten(2).transpose(1, 2) + self.positions
        tokens = torch.cat([self.class_token.expand(len(images), -1, -1), patches], dim=1)
        for depth, block in enumerate(self.blocks, 1):
            # Nothing reads the patches after the last block.
            tokens = block(tokens, 1 if depth == len(self.blocks) else tokens.shape[1])
        return self.norm(tokens[:, 0])
