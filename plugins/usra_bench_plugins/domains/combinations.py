"""Domains that are made of other domains."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from usra_bench.contracts.scene import Domain, DomainData, Episode, Image, Palette
from usra_bench.envs.assets import digest

Share = Annotated[float, Field(ge=0, le=1)]


class Compose(Domain):
    """Several domains at once, applied in order."""

    graded = True

    def __init__(self, *, domains: Annotated[list[Domain], Field(min_length=1)]) -> None:
        self._domains = domains

    def reset(self, episode: Episode, palette: Palette) -> Palette:
        chosen = episode.random("ungraded domains").random() < episode.strength
        self._active = [domain for domain in self._domains if domain.graded or chosen]
        for domain in self._active:
            palette = domain.reset(episode, palette)
        return palette

    def stage(self, step: int) -> None:
        for domain in self._active:
            domain.stage(step)

    def sky(self, step: int) -> Image | None:
        skies = (domain.sky(step) for domain in reversed(self._active))
        return next((sky for sky in skies if sky is not None), None)

    def paint(self, image: Image, step: int) -> Image:
        for domain in self._active:
            image = domain.paint(image, step)
        return image

    def data(self) -> DomainData:
        digests, notes = zip(*(domain.data() for domain in self._domains), strict=True)
        return DomainData(digest(digests) if any(digests) else "", "; ".join(filter(None, notes)))


class Curriculum(Compose):
    """A domain whose strength goes from `initial` to `final` over the first `ramp` of training."""

    def __init__(
        self,
        *,
        domain: Domain,
        initial: Share = 0.0,
        final: Share = 1.0,
        ramp: Annotated[float, Field(gt=0, le=1)] = 0.5,
    ) -> None:
        super().__init__(domains=[domain])
        self._schedule = ([0, ramp], [initial, final])

    def reset(self, episode: Episode, palette: Palette) -> Palette:
        strength = float(np.interp(episode.progress, *self._schedule))
        return super().reset(replace(episode, strength=episode.strength * strength), palette)
