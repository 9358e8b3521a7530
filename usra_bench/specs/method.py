"""A method as data: the components that it composes, and how the learner runs them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from usra_bench.contracts import Spec

MAIN = "main"
"""The name of the networks that a method's own `stem`, `encoder`, `neck` and `agent` make up."""
PRIVILEGED = ("state", "segmentation")

Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
_AS_SET = AfterValidator(lambda names: sorted(set(names)))
Observation = Annotated[
    list[Literal["images", "actions", "proprioception", "state"]], Field(min_length=1), _AS_SET
]
CriticObservation = Annotated[list[Literal["reward", "proprioception", "state"]], _AS_SET]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PartSettings(Strict):
    """The optimizer's settings for one part, where they differ from the update's."""

    learning_rate: PositiveFloat | Spec | None = None
    beta1: Annotated[float, Field(ge=0, lt=1)] | None = None
    weight_decay: Weight | None = None


class Update(Strict):
    """An optimizer step on a weighted sum of losses, a step of the target networks, or a rule of its own."""

    minimize: dict[str, Weight | Spec] = {}
    """Loss name to its weight, or to a schedule."""
    average: dict[str, Fraction] = {}
    """Part of the networks, such as `encoder` or `critic.heads`, to the rate at which its target follows."""
    rule: Spec | None = None
    """Takes the place of the one step on the sum of `minimize`, which may then be empty."""
    every: PositiveInt = 1
    """Runs at every n-th update of a phase. `pretrain` runs it at each, unless it has a rule."""
    start: NonNegativeInt = 0
    """The first update of a phase at which it runs. It is ignored where `every` is."""
    optimizer: Spec | None = None
    """By default the method's."""
    learning_rate: PositiveFloat | Spec | None = None
    """A number or a schedule. By default the method's."""
    max_gradient_norm: PositiveFloat | None = None
    """Clips the norm of all its gradients together."""
    parts: dict[str, PartSettings] = {}
    """Other settings for a part, such as `temperature`."""


class Phase(Strict):
    """A stretch of training: first `updates` on the data so far, and then acting and updating in turn."""

    updates: NonNegativeInt = 0
    """Updates before it plays any frame."""
    share: Fraction | None = None
    """Of the budget's frames. By default the last phase plays all that are left, and any other none."""
    acts: str = MAIN
    """The networks that choose its actions. Those of the last phase are the method's policy."""
    explore: bool = True
    """Whether they act with their noise, or take the mean action."""
    run: list[str] = []
    """The names of the updates, which run in this order on one shared batch."""
    lr_scale: dict[str, Weight] = {}
    """Part to a factor on its learning rate. Zero freezes it."""
    batch_size: PositiveInt | None = None
    """By default the method's."""
    agent_steps_per_update: PositiveInt | PositiveFloat | None = None
    """By default the method's."""


class Architecture(Strict):
    """Further networks, such as a student's. Each component is the method's own, with these changes."""

    observation: Observation = ["images"]
    critic_observation: CriticObservation = []
    stem: Spec | None = None
    encoder: Spec | None = None
    neck: Spec | None = None
    agent: Spec
    losses: list[str] = []
    """The method's losses that train these networks and not the main ones."""

    @property
    def read(self) -> set[str]:
        """The parts of an observation that the actor or the critic reads."""
        return {*self.observation, *self.critic_observation}


class Adaptation(Strict):
    """Test-time training: one Adam step on the latest transition after each action."""

    loss: str
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3


class Donor(Strict):
    """Another run of the same suite, seed and budget."""

    method: str
    """A label in the suite, or the name of a method."""
    task: str


def _pretrain_first(phases: dict[str, Phase]) -> dict[str, Phase]:
    return {"pretrain": Phase()} | phases


class Method(Strict):
    observation: Observation = ["images"]
    """What the agent reads. Without images, there is no stem, encoder or neck."""
    critic_observation: CriticObservation = []
    """What the critic alone reads beside that, so a policy needs none of it. `reward` is the latest one."""
    privileged: Annotated[list[Literal["state", "segmentation"]], _AS_SET] = []
    """What it reads from the simulator, in an observation or in a loss. Tables mark its row."""
    image_size: Annotated[int, Field(ge=16, le=512)] = 84
    render_margin: NonNegativeInt = 0
    """Extra pixels rendered for a cropping augmentation. The policy acts on the centre."""
    stacked_images: PositiveInt = 3
    stacked_actions: Annotated[int, Field(ge=1, le=64)] = 1
    """How many of the latest actions an observation with `actions` holds."""
    action_repeat: PositiveInt | None = None
    """Frames per agent step. By default the task's own."""
    train_domain: Spec = {"type": "train"}
    """The only domain that training sees."""

    preprocessor: Spec | None = None
    """Changes each image once, before it is stored or acted on."""
    stem: Spec | None = None
    encoder: Spec | None = None
    encoder_from: Donor | None = None
    """Start from this run's trained preprocessor, stem and encoder."""
    neck: Spec | None = None
    agent: Spec
    agent_from: Donor | None = None
    """Start from this run's trained preprocessor, stem, encoder, neck, actor and critic."""
    networks: dict[str, Architecture] = {}
    """Further networks by name. Their parts are named like `student.encoder`."""
    augmentation: Spec | None = None
    """Applied to each sampled observation and, independently, to the next one."""
    losses: dict[str, Spec]

    sampler: Spec | None = None
    """Draws the batches. By default all transitions are equally likely."""
    replay_capacity: PositiveInt | None = None
    """Only so many of the latest transitions are kept. By default all are."""
    batch_size: PositiveInt = 128
    discount: Fraction | Spec = 0.99
    """A number or a schedule."""
    n_step: PositiveInt | Spec = 1
    """Agent steps in a return: a number or a schedule."""
    optimizer: Spec | None = None
    """For every update that sets none. By default Adam."""
    learning_rate: PositiveFloat | Spec = 1e-3
    """For every update that sets none: a number or a schedule."""
    updates: dict[str, Update]
    phases: Annotated[dict[str, Phase], AfterValidator(_pretrain_first)]
    """They run in the order written, after those that are inherited. `pretrain` is always the first."""

    environments: PositiveInt = 1
    """Stepped together, with one batched action."""
    random_agent_steps: PositiveInt = 1000
    """Taken before the first phase. They count towards the budget."""
    agent_steps_per_update: PositiveInt | PositiveFloat = 1
    """0.25 is four updates for each agent step."""

    adapt: Adaptation | None = None
    """Changes evaluation only, so it is part of an evaluation's id and not of the run's."""

    @property
    def architectures(self) -> dict[str, Architecture]:
        """All its networks by name, the main ones first."""
        own = {name: getattr(self, name) for name in Architecture.model_fields}
        taken = {loss for other in self.networks.values() for loss in other.losses}
        own["losses"] = sorted(self.losses.keys() - taken)
        return {MAIN: Architecture(**own), **self.networks}

    @property
    def last_phase(self) -> str:
        return [*self.phases][-1]

    @property
    def policy(self) -> str:
        """The name of the networks that are scored."""
        return self.phases[self.last_phase].acts

    @property
    def recorded(self) -> set[str]:
        """The parts of an observation that some network or loss reads."""
        names = {*self.privileged, *(name for a in self.architectures.values() for name in a.read)}
        return names | ({"images"} if "segmentation" in names else set())

    @property
    def donor(self) -> Donor | None:
        return self.agent_from or self.encoder_from

    @property
    def shares(self) -> dict[str, float]:
        """The share of the budget's frames that each phase plays."""
        shares = {name: phase.share or 0.0 for name, phase in self.phases.items()}
        if self.phases[self.last_phase].share is None:
            shares[self.last_phase] = max(0.0, round(1 - sum(shares.values()), 9))
        return shares

    def cadence(self, phase: str, name: str) -> tuple[int, int]:
        """Returns the `start` and `every` of an update in a phase."""
        update = self.updates[name]
        is_at_each = phase == "pretrain" and not (update.rule or self.phases[phase].share)
        return (0, 1) if is_at_each else (update.start, update.every)


_NETWORK_KINDS = ("stem", "encoder", "neck", "agent")
SLOTS = {
    "train_domain": "domain",
    "preprocessor": "preprocessor",
    **{f"{prefix}{kind}": kind for prefix in ("", "networks.*.") for kind in _NETWORK_KINDS},
    "augmentation": "augmentation",
    "losses.*": "loss",
    "sampler": "sampler",
    "optimizer": "optimizer",
    "updates.*.optimizer": "optimizer",
    "updates.*.rule": "rule",
    "discount": "schedule",
    "n_step": "schedule",
    "learning_rate": "schedule",
    "updates.*.learning_rate": "schedule",
    "updates.*.minimize.*": "schedule",
    "updates.*.parts.*.learning_rate": "schedule",
}
"""The keys of a method that hold a component, and its kind."""


def slots(data: Any) -> Iterator[tuple[tuple[str, ...], str, dict[str, Any]]]:
    """Yields the key and kind of each component in a method's plain data, and the mapping that holds it."""
    for pattern, kind in SLOTS.items():
        found: list[tuple[tuple[str, ...], Any, Any]] = [((), None, data)]
        for step in pattern.split("."):
            found = [
                ((*key, name), holder, holder[name])
                for key, _, holder in found
                if isinstance(holder, dict)
                for name in holder
                if step in ("*", name)
            ]
        for key, holder, value in found:
            if isinstance(value, dict) or (kind != "schedule" and value is not None):
                yield key, kind, holder


def components(method: Method) -> Iterator[tuple[tuple[str, ...], str, Spec]]:
    """Yields the key, kind and spec of each of the method's components."""
    return ((key, kind, holder[key[-1]]) for key, kind, holder in slots(method.model_dump()))
