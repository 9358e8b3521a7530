"""Episodes in lock step, with one batched forward pass for each agent step."""

from collections.abc import Callable, Sequence

import numpy as np

from usra_bench.envs.environment import Environment
from usra_bench.evaluation.adaptation import AdaptingPolicy
from usra_bench.evaluation.policy import Observations, Policy, own_random_stream
from usra_bench.registry import Registry
from usra_bench.specs.jobs import Evaluation
from usra_bench.training.collector import environment_seed, make_environments

LOCK_STEP = 32
"""The most episodes played at once."""

Watcher = Callable[[np.ndarray], object]
"""Sees the first episode's observation [3 x stacked images, size, size] at each agent step."""


class InLockStep(Policy):
    """Acts on one episode as a policy does when it plays it among others: rounding depends on the batch."""

    def __init__(self, policy: Policy, episode: int, episodes: int) -> None:
        self.run, self.device, self.model = policy.run, policy.device, policy.model
        self.row = episode % LOCK_STEP
        self.width = min(LOCK_STEP, episodes - (episode - self.row))

    def choose(self, observations: Observations) -> np.ndarray:
        copies = {name: x.repeat(self.width, axis=0) for name, x in observations.items()}
        return super().choose(copies)[self.row, None]


def evaluate(
    policy: Policy, evaluation: Evaluation, registry: Registry, watch: Watcher = lambda _: None
) -> list[float]:
    """The return of each episode."""
    width = 1 if evaluation.adapt else min(LOCK_STEP, evaluation.episodes)  # Adapted weights are per episode.
    environments = make_environments(policy.run, registry, evaluation.domain, evaluation.assets, width)
    seed = environment_seed(policy.run, evaluation.stream)
    returns: list[float] = []
    with own_random_stream(policy.device, seed):
        for first in range(0, evaluation.episodes, width):
            player = AdaptingPolicy(policy, evaluation.adapt) if evaluation.adapt else policy
            returns += _play(player, environments[: evaluation.episodes - first], seed, first, watch)
    return returns


def observe(policy: Policy, evaluation: Evaluation, registry: Registry) -> list[np.ndarray]:
    """The observations of the evaluation's first episode."""
    seen: list[np.ndarray] = []
    alone = InLockStep(policy, 0, evaluation.episodes) if evaluation.episodes > 1 else policy
    evaluate(alone, evaluation.model_copy(update={"episodes": 1}), registry, lambda o: seen.append(o.copy()))
    return seen


def record(policy: Policy, evaluation: Evaluation, registry: Registry) -> np.ndarray:
    """The evaluation's first episode, as uint8 [time, side by side, size, size, 3].

    Beside each image is what the method's preprocessor makes of it, if it has one.
    """
    images = np.stack([each[-3:].transpose(1, 2, 0) for each in observe(policy, evaluation, registry)])
    if policy.model.networks.preprocessor is None:
        return images[:, None]
    seen = np.concatenate([policy.preprocess(some) for some in np.split(images, range(32, len(images), 32))])
    size, colours = images.shape[1], seen.shape[3]
    places, shown = np.arange(size) * seen.shape[1] // size, np.arange(3) * colours // 3
    return np.stack([images, seen[:, places][:, :, places][..., shown]], axis=1)


def _play(
    policy: Policy, environments: Sequence[Environment], seed: int, first: int, watch: Watcher
) -> list[float]:
    images = np.stack([environment.reset(seed, first + i) for i, environment in enumerate(environments)])
    watched, stacks = (
        np.tile(each, policy.run.method.stacked_images) for each in (images[:1], policy.preprocess(images))
    )
    returns, playing = [0.0] * len(environments), list(range(len(environments)))
    while playing:
        observations = {"images": stacks.transpose(0, 3, 1, 2)}
        for name in policy.networks.readings:
            observations[name] = np.stack([environment.read(name) for environment in environments])
        watch(watched[0].transpose(2, 0, 1))
        actions = policy.choose(observations)
        for i in list(playing):
            if not np.isfinite(actions[i]).all():
                raise FloatingPointError(
                    f"the policy's action is not finite in evaluation episode {first + i}"
                )
            images[i], reward, terminated, truncated = environments[i].step(actions[i])
            returns[i] += float(reward)
            if terminated or truncated:
                playing.remove(i)
        _push(watched, images[:1])
        _push(stacks, policy.preprocess(images))
    return returns


def _push(stacks: np.ndarray, images: np.ndarray) -> None:
    """Adds images [n, size, size, channels] to their stacks [n, size, size, stacked x channels]."""
    # Moving all bytes back by one pixel ages every stack at once; the newest slot is then rewritten.
    flat, channels = stacks.reshape(-1), images.shape[-1]
    flat[:-channels] = flat[channels:]
    for channel in range(channels):
        stacks[..., channel - channels] = images[..., channel]
