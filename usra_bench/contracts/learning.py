"""The contracts of a method's networks and losses.

Images are float32 in [0, 1], shaped [batch, 3 x stacked images, height, width], oldest image first.
After a method's preprocessor, each image has that one's channels and size, which `image_size` then gives.
An observation's other parts are its *readings*, by name. `actions`, `reward`, `proprioception` and `state`
are [batch, n]. `segmentation` is [batch, stacked images, height, width], 1 on bodies, and fits the
unaugmented images.

The same code runs eagerly, compiled and inside a CUDA graph, so it keeps shapes static, draws random
numbers with torch on its input's device, and reads no tensor back with `.item()` or `if`.

Before its `*`, any of these may ask for `image_size`, `stacked_images`, `action_size`, and `largest_return`:
the discounted return of an agent that always gets the full reward. One that loads weights may ask for
`restoring`, with the default False: it is True when a snapshot is about to replace them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import ClassVar, Literal, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from usra_bench.contracts import Component
from usra_bench.errors import InputError

PERCEPTION = ("stem", "encoder", "neck")
"""The parts between an observation and its features."""
Precomputed = Literal["encoder", "neck"]
"""The last of those that stays fixed, so that the replay can store its output."""
Readings = Mapping[str, Tensor]


class Objective(NamedTuple):
    value: Tensor
    """The scalar to minimize."""
    metrics: Mapping[str, Tensor] = MappingProxyType({})
    """Scalars to log. The names must be the same at every call."""


class Augmentation(Component, nn.Module, ABC):
    """Changes images, with one random draw per row, shared by all the images of that row."""

    kind = "augmentation"

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor: ...


class Preprocessor(Component, nn.Module, ABC):
    """Changes each image once, as it arrives. The replay stores the result as bytes, and all else reads that.

    It is in training mode while a run collects, and in evaluation mode while a policy is scored. A loss that
    `trains` it learns from `batch.memory.originals`, and what is already stored stays as it is.
    It is never captured in a CUDA graph, so it may read values back.
    """

    kind = "preprocessor"

    def start(self, images: Tensor) -> None:
        """Sees the first image of each environment, ahead of any other. It may raise InputError."""

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Takes images [batch, 3, height, width] to squares [batch, channels, size, size] in [0, 1]."""

    def reference(self, images: Tensor) -> Tensor:
        """Returns what it ought to give for these training images. If defined, the replay stores that too."""
        raise NotImplementedError


class Stem(Component, nn.Module, ABC):
    """Optional layers ahead of the encoder. May ask for `input_shape`."""

    kind = "stem"

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Returns [batch, channels, height, width]."""


class Encoder(Component, nn.Module, ABC):
    """Maps images or the stem's output to features. May ask for `input_shape`: (channels, height, width)."""

    kind = "encoder"

    @abstractmethod
    def forward(self, images: Tensor) -> Tensor:
        """Returns a map [batch, channels, height, width] or a vector [batch, features]."""


class Neck(Component, nn.Module, ABC):
    """Optional layers between the encoder and the agent. May ask for `input_shape`."""

    kind = "neck"

    @abstractmethod
    def forward(self, encoded: Tensor) -> Tensor:
        """Returns a map or a vector."""


class TdError(NamedTuple):
    loss: Tensor
    """[batch]: what the critic minimizes, summed over its heads."""
    q: Tensor
    """[batch]: its estimate, averaged over its heads."""


class Agent(Component, nn.Module, ABC):
    """An actor and a critic that read features. Actions are in [-1, 1].

    May ask for `feature_size`, and for `feature_parts`: the slice of the features that holds each part of the
    observation, such as `images` and `actions`.
    """

    kind = "agent"
    actor: nn.Module
    critic: nn.Module
    """Takes (features, action) to Q values [heads, batch]."""
    agent_steps: Tensor
    """How many have been taken in training, for schedules."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("agent_steps", torch.zeros(()))

    @abstractmethod
    def act(self, features: Tensor, explore: bool) -> Tensor: ...

    @abstractmethod
    def next_value(self, features: Tensor, target_features: Tensor, target_critic: nn.Module) -> Tensor:
        """Returns the value of next observations: [batch], or [batch, n] for n equally likely samples."""

    def td_error(self, features: Tensor, action: Tensor, target: Tensor) -> TdError:
        """Returns the critic's error, by default squared. `target` is shaped as `next_value` is."""
        q = self.critic(features, action)
        return TdError((q - target).square().sum(0), q.mean(0))

    def project(self, features: Tensor) -> Tensor:
        """Returns the critic's own code for the features: its `projection` of them, if it has one."""
        return getattr(self.critic, "projection", lambda x: x)(features)

    def projected_size(self, feature_size: int) -> int:
        """Returns the length of `project`'s code. It tries a copy, so that no statistic or mode changes."""
        return deepcopy(self).eval().project(torch.zeros(1, feature_size)).shape[1]

    @abstractmethod
    def policy_objective(self, features: Tensor, critic_features: Tensor) -> Objective:
        """Acts on `features`, and has the critic score those actions on `critic_features`."""


class Steps(NamedTuple):
    """Consecutive agent steps from each row of a batch. Every tensor starts with [steps, batch]."""

    action: Tensor
    reward: Tensor
    next_observation: Tensor
    """The images after each action, unaugmented."""
    next_readings: Readings
    valid: Tensor
    """1, or 0 for a step past the end of the episode or of the data so far. Weigh errors by it."""


class Memory(Protocol):
    """The replay, as a loss may read it."""

    def observations(self, rows: Tensor) -> Tensor:
        """The stored observations of these transitions."""

    def next_observations(self, rows: Tensor) -> Tensor:
        """Their stored next observations."""

    def draw(self, count: int) -> Tensor:
        """Uniformly random transitions."""

    def sequence(self, rows: Tensor, steps: int) -> Steps:
        """These transitions and those that followed them."""

    def references(self, rows: Tensor) -> Tensor:
        """The observations of these transitions, as the preprocessor's `reference` gave them."""

    def originals(self, count: int) -> Tensor:
        """Random single images of the run so far, as they were ahead of the preprocessor that is trained."""


@dataclass
class Batch:
    """Transitions, with the method's own augmentation applied to both observations."""

    observation: Tensor
    """The images. They have no pixels if nothing in the method reads them."""
    action: Tensor
    reward: Tensor
    """[batch]: the discounted sum over the method's n steps."""
    discount: Tensor
    """[batch]: the factor on the next value. Zero after a true termination."""
    next_observation: Tensor
    rows: Tensor
    memory: Memory
    shared: dict[str, Tensor] = field(default_factory=dict)
    """What a loss leaves, detached, for the later losses of the same update."""
    readings: Readings = field(default_factory=dict)
    next_readings: Readings = field(default_factory=dict)
    weight: Tensor | float = 1.0
    """[batch]: the sampler's weight on each row's error."""

    def sequence(self, steps: int) -> Steps:
        """Returns so many single agent steps, starting from each `observation`."""
        return self.memory.sequence(self.rows, steps)

    def unaugmented(self) -> Tensor:
        """`observation` as it was stored."""
        return self.memory.observations(self.rows)

    def unaugmented_next(self) -> Tensor:
        """`next_observation` as it was stored."""
        return self.memory.next_observations(self.rows)

    def draw_observations(self, count: int) -> Tensor:
        """Other stored observations, for a loss with a batch size of its own."""
        return self.memory.observations(self.memory.draw(count))


def flatten(encoded: Tensor) -> Tensor:
    """A map or a vector as [batch, features]. Channels vary fastest, which needs no copy."""
    return encoded.movedim(1, -1).flatten(1)


def _followed_by(features: Tensor, vectors: list[Tensor]) -> Tensor:
    """`features` may be several copies of the vectors' batch."""
    return torch.cat([features, *(x.repeat(len(features) // len(x), 1) for x in vectors)], dim=1)


def averageable(module: nn.Module) -> dict[str, Tensor]:
    """What a moving average of `module` follows: its parameters, and statistics such as BatchNorm's."""
    statistics = {n: b for n, b in module.named_buffers() if n.endswith(("running_mean", "running_var"))}
    return dict(module.named_parameters()) | statistics


class Networks(nn.Module):
    """The networks as a loss sees them. Only the parts that the loss `trains` carry gradients.

    Only in those do layers such as BatchNorm update their statistics. A frozen part is in evaluation mode,
    but for its layers that have `keeps_training_mode = True`.
    """

    target: "Networks"
    """The moving averages. A part that no update averages is the online part itself."""
    by_name: Mapping[str, "Networks"]
    """All the method's networks, such as a teacher's. The method's own are `main`."""

    def __init__(
        self,
        stem: nn.Module,
        encoder: nn.Module,
        neck: nn.Module,
        agent: Agent,
        image_features: int,
        readings: tuple[str, ...] = (),
        critic_readings: Mapping[str, int] = MappingProxyType({}),
        preprocessor: Preprocessor | None = None,
    ) -> None:
        super().__init__()
        self.preprocessor = preprocessor  # Only the main networks hold it.
        self.stem, self.encoder, self.neck, self.agent = stem, encoder, neck, agent
        self.image_features = image_features  # How many of the features come from the images.
        self.readings = readings  # The names of those that follow them.
        self.critic_readings = dict(critic_readings)  # The names and sizes of the last, the critic's own.
        self.autocast = False  # Whether the stem and the encoder compute in bfloat16.
        self.has_target_encoder = False  # Whether any of the stem, the encoder and the neck is averaged.
        self.shares_stem = False  # Whether the target nevertheless looks through the online stem.
        self.precomputed: Precomputed | None = None  # Batches then hold its output in place of images.

    def trunk(self, images: Tensor) -> Tensor:
        """Returns the encoder's output, ahead of the neck."""
        return images if self.precomputed else self.cast(self.encoder, self.cast(self.stem, images)).float()

    def perceive(self, images: Tensor) -> Tensor:
        """Returns the features [batch, image_features] of the images alone."""
        if not self.image_features:
            return images.new_zeros(len(images), 0)
        return images if self.precomputed == "neck" else flatten(self.neck(self.trunk(images)))

    def encode(self, observation: Tensor, readings: Readings | None = None) -> Tensor:
        """Returns the features [batch, feature_size] that the agent reads.

        `observation` may be several copies of a batch, end to end, with the `readings` of one.
        """
        return self.join(self.perceive(observation), readings)

    def join(self, perceived: Tensor, readings: Readings | None) -> Tensor:
        """Returns the images' features, the agent's readings, and zeros in place of the critic's own."""
        if self.readings:
            if readings is None:
                raise InputError(
                    f"the agent reads {self.readings[0]} too, so pass `batch.readings` to `encode`"
                )
            perceived = _followed_by(perceived, [readings[name] for name in self.readings])
        hidden = sum(self.critic_readings.values())
        return nn.functional.pad(perceived, (0, hidden)) if hidden else perceived

    def for_critic(self, features: Tensor, readings: Readings) -> Tensor:
        """Returns the features with the method's `critic_observation` filled in. No actor may get these."""
        if not (hidden := sum(self.critic_readings.values())):
            return features
        return _followed_by(features[:, :-hidden], [readings[name] for name in self.critic_readings])

    @torch.no_grad()
    def td_target(self, batch: Batch) -> Tensor:
        """Returns the temporal-difference target, shaped as the agent's `next_value`."""
        if self.has_target_encoder and self.shares_stem:
            stemmed = self.cast(self.stem, batch.next_observation)
            online, lagged = self._after_stem(stemmed), self.target._after_stem(stemmed)
        else:
            online = self.perceive(batch.next_observation)
            lagged = self.target.perceive(batch.next_observation) if self.has_target_encoder else online
        online, lagged = self.join(online, batch.next_readings), self.join(lagged, batch.next_readings)
        value = self.agent.next_value(
            online, self.for_critic(lagged, batch.next_readings), self.target.agent.critic
        )
        return (batch.reward + batch.discount * value.movedim(0, -1)).movedim(-1, 0)

    def td_errors(self, features: Tensor, batch: Batch, target: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the agent's weighted errors and its Q values, [copies, batch] each, for copies of a batch.

        It shares the first copy's `features` and absolute `td_error`, and a second's `augmented_features`.
        """
        rows = len(target)
        copies = len(features) // rows
        action, targets = batch.action.repeat(copies, 1), torch.cat([target] * copies)
        loss, q = self.agent.td_error(self.for_critic(features, batch.readings), action, targets)
        batch.shared.update(
            zip(("features", "augmented_features"), features.detach().split(rows), strict=False)
        )
        batch.shared["td_error"] = (q[:rows].detach() - target.reshape(rows, -1).mean(1)).abs()
        return batch.weight * loss.view(copies, rows), q.view(copies, rows)

    def _after_stem(self, stemmed: Tensor) -> Tensor:
        return flatten(self.neck(self.cast(self.encoder, stemmed).float()))

    def cast(self, part: nn.Module, x: Tensor) -> Tensor:
        """Returns `part(x)`, computed in bfloat16 if the run's encoder is."""
        if not self.autocast:
            return part(x)
        with torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False):
            return part(x)


class Loss(Component, nn.Module, ABC):
    """Computes a scalar from the networks and a batch. It owns its heads and its augmentation.

    May ask for `feature_size`, `encoded_shape` (of `Networks.trunk`) and `networks`, to read sizes or to
    refuse a pairing with an InputError. It must not keep `networks` as an attribute. They already hold the
    weights of the method's donor, so a copy made in `__init__` starts from those.
    """

    kind = "loss"
    trains: ClassVar[tuple[str, ...]] = PERCEPTION
    """The parts that its gradient moves, beside its own parameters: preprocessor, stem, encoder, neck, or
    the agent's, such as actor, critic or critic.projection. The agent's other parameters go with the actor,
    unless some loss lists them. A layer that the critic shares with the actor is the critic's."""
    reads_pixels: ClassVar[bool] = True
    """False if it only ever passes a batch's observations to `encode`, which a frozen encoder then skips."""

    @abstractmethod
    def forward(self, networks: Networks, batch: Batch) -> Objective: ...

    def after_step(self, networks: Networks) -> None:
        """Called without gradients after each optimiser step, as for a moving average of its own."""

    def picture(self, networks: Networks, observations: Tensor) -> Tensor | None:
        """An image [3, height, width], for reports, of what the loss makes of random play.

        A loss that trains the preprocessor gets the observations as they are ahead of that.
        """
        return None
