from types import SimpleNamespace

import numpy as np
import pytest
import torch

from usra_bench.resolve.methods import load_method
from usra_bench.training.collector import Collector
from usra_bench.training.images import stack_images
from usra_bench.training.replay import Replay, Storage, layout, replay_layout, size_in_bytes


class Counting:
    """Episode e lasts 5 steps. Its image at step t is 10 e + t throughout, and so is its reward."""

    def __init__(self, terminates):
        self.terminates = terminates

    def image(self):
        return np.full((16, 16, 3), self.value, np.uint8)

    def reset(self, seed, episode, progress):
        self.value = 10 * episode
        return self.image()

    def step(self, action):
        self.value += 1
        over = self.value % 10 == 5
        return self.image(), self.value, over and self.terminates, over and not self.terminates


def filled(registry, environments, terminates=False, steps=12, capacity=None, **changes):
    """Two whole episodes in each environment, and two steps of a third. Each action is its image's value."""
    method = load_method(registry, {"extends": "sac", "image_size": 16, **changes})
    rows = (capacity or steps) * environments
    replay = Replay(layout(method, 1, rows, 6 * environments), torch.device("cpu"), environments)
    games = [Counting(terminates) for _ in range(environments)]
    model = SimpleNamespace(method=method, networks=SimpleNamespace(preprocessor=None))
    collector = Collector(games, replay, model, seed=0)
    collector.start()
    returns = [
        r for _ in range(steps) for r in collector.step(np.array([[game.value] for game in games], "f"), 0.0)
    ]
    assert returns == [50 * episode + 15 for episode in range(2 * environments)]
    assert replay.counts["images"] == 15 * environments  # Each image once.
    torch.manual_seed(0)
    return replay, replay.sample(replay.draw(500), lambda rows: values(replay.stacked(rows)))


def values(images):
    return (255 * images[..., ::3, 0, 0]).round()


def last_known(now, environments):
    return now - now % 10 + (5 if now // 10 < 2 * environments else 2)


@pytest.mark.parametrize("capacity", [None, 4])
@pytest.mark.parametrize("terminates", [False, True])
@pytest.mark.parametrize(("n_step", "longest", "environments"), [(1, 1, 1), (3, 3, 2), (2.4, 4, 3)])
def test_every_transition_is_what_happened(registry, n_step, longest, environments, terminates, capacity):
    replay, _ = filled(registry, environments, terminates, capacity=capacity)
    replay.n_step, replay.longest_return, replay.discount = torch.tensor(n_step), longest, 0.5
    batch = replay.sample(replay.draw(500), lambda rows: values(replay.stacked(rows)))
    assert torch.equal(values(batch.unaugmented_next()), batch.next_observation)
    columns = (batch.observation, batch.action, batch.reward, batch.discount, batch.next_observation)
    seen = set()
    for stack, action, reward, discount, following in zip(*(x.tolist() for x in columns), strict=True):
        now = int(stack[-1])
        first, later = now - now % 10, min(now + round(n_step), last_known(now, environments))
        assert stack == [max(first, now - k) for k in (2, 1, 0)]
        assert following == [max(first, later - k) for k in (2, 1, 0)]
        assert action == [now]
        assert reward == sum(0.5**k * (now + 1 + k) for k in range(later - now))
        assert discount == (0 if terminates and later % 10 == 5 else 0.5 ** (later - now))
        seen.add(now)
    kept = range(12)[-(capacity or 12) :]
    assert seen == {10 * (t // 5 * environments + slot) + t % 5 for t in kept for slot in range(environments)}


@pytest.mark.parametrize("capacity", [None, 4])
def test_a_sequence_follows_one_episode_as_far_as_it_is_known(registry, capacity):
    _, batch = filled(registry, 2, capacity=capacity)
    steps = batch.sequence(3)
    for row, now in enumerate(batch.observation[:, -1].int().tolist()):
        known = min(3, last_known(now, 2) - now)
        assert steps.valid[:, row].tolist() == [1] * known + [0] * (3 - known)
        assert steps.action[:known, row, 0].tolist() == list(range(now, now + known))
        assert steps.reward[:known, row].tolist() == list(range(now + 1, now + known + 1))
        assert torch.equal(values(steps.next_observation)[:known, row, -1], steps.reward[:known, row])


def test_stacking_matches_plain_indexing():
    torch.manual_seed(0)
    images, stacks = torch.randint(256, (7, 5, 6, 3), dtype=torch.uint8), torch.randint(7, (4, 3))
    assert torch.equal(stack_images(images, stacks), images.permute(0, 3, 1, 2)[stacks].flatten(1, 2) / 255)


def test_the_papers_replay_holds_each_image_once(make_run):
    run = make_run("svea", frames=2_000_000, image_size=84)
    images = (500_000 + 2000) * 84 * 84 * 3
    assert images < size_in_bytes(replay_layout(run, Storage())) < 1.01 * images
