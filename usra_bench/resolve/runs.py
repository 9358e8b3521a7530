"""The runs of a row on a task, with those of the donors that it starts from."""

from usra_bench.envs.tasks import action_repeat, action_size, canonical_task
from usra_bench.errors import InputError, under
from usra_bench.registry import Registry, blaming
from usra_bench.resolve.identity import Identities
from usra_bench.resolve.rows import Row, Rows
from usra_bench.specs.checks import budget_shortfall
from usra_bench.specs.jobs import Run
from usra_bench.specs.method import Method
from usra_bench.suite.grids import in_words
from usra_bench.suite.loading import Suite
from usra_bench.suite.origins import origin_of


class Runs:
    def __init__(self, suite: Suite, rows: Rows, registry: Registry, identities: Identities) -> None:
        self._suite, self._rows, self._registry, self._identities = suite, rows, registry, identities
        self.renderer = registry.resolve("renderer", suite.settings.renderer, ("renderer",))
        self._checked: set[str] = set()

    def lineage(self, row: Row, task: str) -> list[tuple[Row, str]]:
        """Returns the row and the task, then the row and task of its donor, and so on."""
        chain = [(row, task)]
        while wanted := row.method.donor:
            key = "agent_from" if row.method.agent_from else "encoder_from"
            point = self._rows.named(
                wanted.method, origin_of(row.document, (key, "method"), row.point.origin)
            )
            with row.locating(), under(key, "task"):
                donor_task = canonical_task(wanted.task)
            donor = self._rows.on(point, donor_task)
            with row.locating(), under(key):
                if any(donor is earlier for earlier, _ in chain):
                    cycle = " -> ".join(link.label for link, _ in (*chain, (donor, donor_task)))
                    raise InputError(f"`{key}` goes round in a cycle: {cycle}")
                _check_weights_fit(row, task, donor, donor_task)
            row, task = donor, donor_task
            chain.append((row, task))
        return chain

    def of(self, row: Row, task: str, seeds: list[int]) -> list[list[Run]]:
        """Returns for each seed the runs of its lineage: donors first, and the row's own last."""
        lineages: list[list[Run]] = [[] for _ in seeds]
        for link, link_task in reversed(self.lineage(row, task)):
            template = self._template(link, link_task)
            with link.locating():
                for seed, runs in zip(seeds, lineages, strict=True):
                    donor = runs[-1].id if runs else None
                    run = template.model_copy(update={"seed": seed, "encoder_from": donor})
                    runs.append(run.model_copy(update={"id": self._identities.run(run, donor)}))
        return lineages

    def frames(self, row: Row, task: str) -> int:
        budget = self._suite.settings.train.on(task)
        return budget.frames or (budget.agent_steps or 0) * _repeat(row.method, task)

    def _template(self, row: Row, task: str) -> Run:
        """Returns the run that the seeds share, once its networks and budget are known to work."""
        train, frames, repeat = self._suite.settings.train, self.frames(row, task), _repeat(row.method, task)
        if (distinct := row.method.model_dump_json()) not in self._checked:
            with row.locating():
                check_networks(row.method, self._registry, task)
            self._checked.add(distinct)
        if shortfall := budget_shortfall(row.method, frames, repeat, f"on {task}, {row.label!r}"):
            key = ("train", *(("per_task", task) if task in train.per_task else ()), train.on(task).unit)
            raise origin_of(self._suite.document, key, self._suite.origin).error(shortfall)
        return Run(
            id="",
            method=row.method.model_copy(update={"adapt": None}),  # Adaptation belongs to evaluations.
            task=task,
            seed=0,
            frames=frames,
            action_repeat=repeat,
            renderer=self.renderer,
            assets=self._suite.assets,
            precision=train.precision,
        )


def check_networks(method: Method, registry: Registry, task: str) -> None:
    from usra_bench.training import rehearsal  # Only now is torch needed.

    with blaming("cannot build the method's networks"):
        rehearsal.check(method, registry, action_size(task))


def _repeat(method: Method, task: str) -> int:
    return method.action_repeat or action_repeat(task)


def _check_weights_fit(row: Row, task: str, donor: Row, donor_task: str) -> None:
    names = ["image_size", "stacked_images", "preprocessor", "stem", "encoder"]
    if row.method.agent_from:
        names = ["observation", "critic_observation", *names, "stacked_actions", "neck", "agent", "networks"]
    elif not row.method.encoder:
        raise InputError(f"{row.label!r} reads no images, so it has no encoder to start")
    pairs = {name: (row.settings[name], donor.settings[name]) for name in names}
    if not row.method.agent_from:
        scored = donor.method.architectures[donor.method.policy]
        pairs |= {name: (row.settings[name], getattr(scored, name)) for name in ("stem", "encoder")}
    if row.method.agent_from and task != donor_task:
        pairs["action size"] = action_size(task), action_size(donor_task)
        read = {name for networks in row.method.architectures.values() for name in networks.read}
        for name in sorted(read & {"state", "proprioception"}):
            from usra_bench.envs.environment import reading_size  # Only now is MuJoCo needed.

            pairs[f"{name} size"] = reading_size(task, name), reading_size(donor_task, name)
    for what, (ours, theirs) in pairs.items():
        if ours != theirs:
            raise InputError(
                f"the weights will not fit another {what}: {donor.label!r} has {in_words(theirs)} on "
                f"{donor_task}, and {row.label!r} {in_words(ours)} on {task}"
            )
