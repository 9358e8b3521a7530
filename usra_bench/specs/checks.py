"""Refuses a method whose keys do not fit together, or a budget that is too small for it."""

from usra_bench.errors import InputError, unknown
from usra_bench.specs.method import MAIN, PRIVILEGED, Method
from usra_bench.specs.timeline import timeline
from usra_bench.wording import counted


def check_method(method: Method) -> None:
    _check_networks(method)
    _check_updates(method)
    _check_phases(method)
    _check_adaptation(method)
    if method.agent_from and method.encoder_from not in (None, method.agent_from):
        raise InputError("`agent_from` gives the encoder too, so `encoder_from` must go", ("encoder_from",))
    _check_all_is_used(method)


def _check_adaptation(method: Method) -> None:
    if not method.adapt:
        return
    policy = method.architectures[method.policy]
    if method.adapt.loss not in method.losses:
        raise unknown("loss", method.adapt.loss, method.losses, ("adapt", "loss"))
    if method.adapt.loss not in policy.losses:
        raise InputError(f"the loss must be one of {method.policy!r}, which is scored", ("adapt", "loss"))
    for name in sorted(method.recorded - {*policy.observation}):
        raise InputError(f"at test time there is only the policy's observation, and no {name}", ("adapt",))
    if isinstance(method.n_step, dict):
        raise InputError("test-time adaptation needs a fixed `n_step`", ("adapt",))


def _check_networks(method: Method) -> None:
    for name in method.networks:
        if name == MAIN or not name.isidentifier():
            raise InputError(f"networks need a name of one word, other than {MAIN!r}", ("networks", name))
    if method.preprocessor and method.render_margin:
        raise InputError("a preprocessor takes whole images. Use random_shift.", ("render_margin",))
    owned: set[str] = set()
    for name, networks in method.architectures.items():
        key = () if name == MAIN else ("networks", name)
        if "images" in networks.observation and not networks.encoder:
            raise InputError("the key 'encoder' is required", key)
        for part in sorted(networks.read & {*PRIVILEGED} - {*method.privileged}):
            raise InputError(
                f"no camera or robot gives the {part}. Say that the method reads it, with "
                f"`privileged: [{part}]`, and tables will mark its row.",
                (*key, "observation" if part in networks.observation else "critic_observation"),
            )
        for index, loss in enumerate(networks.losses):
            if loss not in method.losses:
                raise unknown("loss", loss, method.losses, (*key, "losses", index))
            if loss in owned:
                raise InputError(f"the loss {loss!r} is given twice", (*key, "losses", index))
            owned.add(loss)


def _check_updates(method: Method) -> None:
    for name, update in method.updates.items():
        if bool(update.minimize or update.rule) == bool(update.average):
            raise InputError(
                "an update needs exactly one of `minimize` and `average`, or a `rule`", ("updates", name)
            )
        for loss in sorted(update.minimize.keys() - method.losses.keys()):
            raise unknown("loss", loss, method.losses, ("updates", name, "minimize", loss))


def _check_phases(method: Method) -> None:
    if round(total := sum(method.shares.values()), 9) != 1:
        raise InputError(f"the phases' shares of the frames add up to {total:g}, and not to 1", ("phases",))
    for name, phase in method.phases.items():
        for index, update in enumerate(phase.run):
            if update not in method.updates:
                raise unknown("update", update, method.updates, ("phases", name, "run", index))
        if phase.acts not in method.architectures:
            raise unknown("networks", phase.acts, method.architectures, ("phases", name, "acts"))
        if phase.updates and not phase.run:
            raise InputError("the phase has `updates` but nothing to `run`", ("phases", name, "updates"))
        if name != "pretrain" and not (phase.updates or method.shares[name]):
            is_last = name == method.last_phase
            why = (
                "The others' shares leave it no frames" if is_last else "Only the last gets frames by default"
            )
            remedy = "give this one a `share` of the frames, or `updates`"
            raise InputError(f"the phase {name!r} would do nothing. {why}: {remedy}.", ("phases", name))
    last = method.phases[method.last_phase]
    losses = {loss for update in last.run for loss in method.updates[update].minimize}
    if losses and losses.isdisjoint(method.architectures[method.policy].losses):
        raise InputError(
            f"the last phase trains other networks than {method.policy!r}, which would be scored. "
            "Name those to score with `acts`.",
            ("phases", method.last_phase),
        )


def _check_all_is_used(method: Method) -> None:
    """A new loss that is never run would put its parent's results under its own label."""
    minimized = {loss for update in method.updates.values() for loss in update.minimize}
    for name in sorted(method.losses.keys() - minimized - {method.adapt and method.adapt.loss}):
        remedy = "Add it to the `minimize` of an update, or delete it with null."
        raise InputError(f"no update minimizes the loss {name!r}. {remedy}", ("losses", name))
    for name in sorted(method.updates.keys() - {n for phase in method.phases.values() for n in phase.run}):
        remedy = "Add it to the `run` of a phase, or delete it with null."
        raise InputError(f"no phase runs the update {name!r}. {remedy}", ("updates", name))


def budget_shortfall(method: Method, frames: int, action_repeat: int, who: str) -> str | None:
    """Returns why the budget is too small, if it is. `who` names the method and the task."""
    for span in timeline(method, frames, action_repeat):
        if method.shares[span.name] and span.end == span.start:
            return (
                f"{frames:,} frames end before learning begins in the phase {span.name!r}: {who} first takes "
                f"{span.start:,} agent steps of {action_repeat} frames each ({span.start * action_repeat:,} "
                "frames). Raise the budget, or lower scale.random_agent_steps."
            )
        for name in span.phase.run if span.updates or method.shares[span.name] else ():
            start, every = method.cadence(span.name, name)
            if (needed := max(every, start + 1)) > span.updates:
                return (
                    f"{frames:,} frames end before the update {name!r} comes due: {who} would learn for "
                    f"{counted(span.updates, 'update')}, and needs {needed:,}. "
                    "Raise the budget, or lower agent_steps_per_update or the update's `every`."
                )
    return None
