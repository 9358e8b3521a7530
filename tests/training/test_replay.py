import numpy as np
import pytest
import torch

from usra_bench.suite.methods import load_method
from usra_bench.training.collector import Collector
from usra_bench.training.images import stack_images
from usra_bench.training.replay import Replay, layout, replay_layout, size_in_bytes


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


@pytest.mark.parametrize("terminates", [False, True])
@pytest.mark.parametrize(("n_step", "environments"), [(1, 1), (3, 2)])
def test_every_transition_is_what_happened(registry, n_step, environments, terminates):
    method = load_method(registry, {"extends": "sac", "image_size": 16, "n_step": n_step, "discount": 0.5})
    replay = Replay(layout(method, 1, 10 * environments, 3 * environments), torch.device("cpu"))
    games = [Counting(terminates) for _ in range(environments)]
    collector = Collector(games, replay, method, seed=0)
    collector.start()
    returns = [
        r for _ in range(10) for r in collector.step(np.array([[game.value] for game in games], "f"), 0.0)
    ]
    assert returns == [50 * episode + 15 for episode in range(2 * environments)]
    assert replay.counts["images"] == 13 * environments  # Each image once: 6 an episode, and the next first.

    torch.manual_seed(0)
    batch = replay.sample(500, lambda last: (255 * replay.stacked(last)[:, ::3, 0, 0]).round())
    seen = set()
    for stack, action, reward, discount, following in zip(
        *(
            x.tolist()
            for x in (batch.observation, batch.action, batch.reward, batch.discount, batch.next_observation)
        ),
        strict=True,
    ):
        now = int(stack[-1])
        first, later = now - now % 10, min(now + n_step, now - now % 10 + 5)
        assert stack == [max(first, now - k) for k in (2, 1, 0)]
        assert following == [max(first, later - k) for k in (2, 1, 0)]
        assert action == [now]
        assert reward == sum(0.5**k * (now + 1 + k) for k in range(later - now))
        assert discount == (0 if terminates and later % 10 == 5 else 0.5 ** (later - now))
        seen.add(now)
    assert seen == {10 * episode + t for episode in range(2 * environments) for t in range(5)}


def test_stacking_matches_plain_indexing():
    torch.manual_seed(0)
    images, stacks = torch.randint(256, (7, 5, 6, 3), dtype=torch.uint8), torch.randint(7, (4, 3))
    assert torch.equal(stack_images(images, stacks), images.permute(0, 3, 1, 2)[stacks].flatten(1, 2) / 255)


def test_the_papers_replay_holds_each_image_once(make_run):
    run = make_run("svea", frames=2_000_000, image_size=84)
    images = (500_000 + 2000) * 84 * 84 * 3
    assert images < size_in_bytes(replay_layout(run, 0)) < 1.01 * images
