from typing import Annotated, Literal, cast

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from usra_bench.contracts.learning import Augmentation, Batch, Loss, Networks, Objective
from usra_bench.errors import InputError
from usra_bench_plugins.losses.decoder import Decoder
from usra_bench_plugins.necks.split_latent import Codes, SplitLatent


class CycleVae(Loss):
    """LUSR's forward and reverse cycles (Eq. 1 and 2). One draw of `augmentation` is one domain.

    The batch is made of pairs, each in a domain of its own; `unaugmented_pairs` of them stay in the
    training domain. `reconstruction_weight` multiplies the forward cycle, with pixels in [0, 1].
    """

    def __init__(
        self,
        networks: Networks,
        image_size: int,
        stacked_images: int,
        *,
        augmentation: Augmentation,
        batch_size: Annotated[int, Field(ge=4, multiple_of=2)] = 16,
        unaugmented_pairs: NonNegativeInt = 2,
        forward_on: Literal["all", "unaugmented"] = "all",
        reconstruction_weight: NonNegativeFloat = 100.0,
        variational: bool = True,
        kl_weight: NonNegativeFloat = 1.0,
        decoder_channels: PositiveInt = 32,
    ) -> None:
        super().__init__()
        neck = networks.neck
        if not isinstance(neck, SplitLatent):
            raise InputError("the cycle loss needs the method's neck to be split_latent")
        if not (forward_on == "unaugmented") <= unaugmented_pairs < batch_size // 2:
            raise InputError(
                "some pairs must be augmented, and the forward cycle needs some", ("unaugmented_pairs",)
            )
        self.augmentation, self.batch_size, self.unaugmented = augmentation, batch_size, 2 * unaugmented_pairs
        self.forward_rows = batch_size if forward_on == "all" else self.unaugmented
        self.reconstruction_weight, self.variational, self.kl_weight = (
            reconstruction_weight,
            variational,
            kl_weight,
        )
        self.image_size = image_size
        self.decoder = Decoder(
            neck.general_size, neck.specific_size, decoder_channels, stacked_images, image_size
        )

    def forward(self, networks: Networks, batch: Batch) -> Objective:
        images = self.in_domains(
            batch.draw_observations(self.batch_size)
        )  # Rows 2i and 2i + 1 share a domain.
        codes = encode(networks, images)
        rows = slice(self.forward_rows)
        reconstruction, kl = self.forward_cycle(images[rows], Codes(*(code[rows] for code in codes)))
        reverse = self.reverse_cycle(networks, codes)
        forward = reconstruction + self.kl_weight * kl / images[0].numel()
        metrics = {"reconstruction": reconstruction, "kl": kl, "reverse": reverse}
        return Objective(self.reconstruction_weight * forward + reverse, metrics)

    def in_domains(self, observations: Tensor) -> Tensor:
        observations = observations[..., : self.image_size, : self.image_size]
        kept, changed = observations[: self.unaugmented], observations[self.unaugmented :]
        # Folding a pair into one row gives both of its observations the same draw.
        pairs = changed.unflatten(0, (-1, 2)).flatten(1, 2)
        return torch.cat([kept, self.augmentation(pairs).reshape(changed.shape)])

    def forward_cycle(self, images: Tensor, codes: Codes) -> tuple[Tensor, Tensor]:
        """The error of rebuilding with one's own and with the partner's specific code, and the KL term."""
        general, kl = codes.general, images.new_zeros(())
        if self.variational:
            kl = 0.5 * (general.square() + codes.log_variance.exp() - 1 - codes.log_variance).sum(1).mean()
            general = general + (0.5 * codes.log_variance).exp() * torch.randn_like(general)
        swapped = codes.specific.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        own, partner = self.decoder(general.repeat(2, 1), torch.cat([codes.specific, swapped])).chunk(2)
        return mse_loss(own, images) + mse_loss(partner, images), kl

    def reverse_cycle(self, networks: Networks, codes: Codes) -> Tensor:
        """A random general code, decoded in two domains, must be recovered alike from both."""
        with torch.no_grad():
            first, second = codes.specific[0::2], codes.specific[1::2].roll(len(codes.specific) // 4, dims=0)
            general = torch.randn_like(codes.general[0::2])
            images = self.decoder(general.repeat(2, 1), torch.cat([first, second]))
        one, other = encode(networks, images).general.chunk(2)
        return l1_loss(one, other)

    def picture(self, networks: Networks, observations: Tensor) -> Tensor:
        """Poses along the top, looks down the left, and in between each pose decoded with each look."""
        count = len(observations)
        looks = torch.cat([observations[-1:], self.augmentation(observations[:-1].flip(0))])
        general, specific = encode(networks, observations).general, encode(networks, looks).specific
        swaps = self.decoder(general.repeat(count, 1), specific.repeat_interleave(count, dim=0))
        top = torch.cat([torch.ones_like(observations[:1]), observations])
        body = torch.cat([looks[:, None], swaps.unflatten(0, (count, count))], dim=1)
        tiles = torch.cat([top[None], body])[:, :, -3:]  # [rows, columns, 3, H, W]
        return tiles.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)


def encode(networks: Networks, images: Tensor) -> Codes:
    return cast(SplitLatent, networks.neck).codes(networks.trunk(images))
