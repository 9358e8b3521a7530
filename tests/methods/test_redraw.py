"""The preprocessor `redraw` and its loss, against the simulator's own masks."""

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation, shift

import usra_bench
from usra_bench.errors import InputError
from usra_bench_plugins.preprocessors.following import follow
from usra_bench_plugins.preprocessors.redraw import Redraw

TASKS = ["walker-walk", "cartpole-swingup", "ball_in_cup-catch", "finger-spin", "cheetah-run"]


def scenes(task="walker-walk", domain="train", size=84):
    """The first images of eight episodes, and the simulator's masks of them."""
    parts = {"observation": ["images", "segmentation"], "stacked_images": 1, "image_size": size}
    env = usra_bench.make_env(task, domain, assets="synthetic", **parts)
    starts = [env.reset(seed=0, options={"episode": episode})[0] for episode in range(8)]
    images, masks = (torch.tensor(np.stack([each[name] for each in starts])) for name in parts["observation"])
    return images / 255, masks.view(8, 1, size, size) > 0


@pytest.mark.parametrize("task", TASKS)
def test_what_it_finds_by_colour_is_body(task):
    redraw, (images, bodies) = Redraw(48), scenes(task)
    redraw.start(images)
    found = redraw.finder(images) > 0.5
    assert (found & bodies).sum() > 0.85 * found.sum()
    # Cartpole's rail counts as a body too, and has the background's colours. The cup is mostly edges.
    least = {"cartpole-swingup": 0.3, "ball_in_cup-catch": 0.5}.get(task, 0.75)
    assert (found & bodies).sum() > least * bodies.sum()


def test_a_fallen_walkers_reflection_is_no_part_of_it():
    parts = {"observation": ["images", "segmentation"], "stacked_images": 1}
    redraw, env = Redraw(48), usra_bench.make_env("walker-walk", action_repeat=100, **parts)
    redraw.start(scenes()[0])
    env.reset(seed=0)
    fallen = env.step(np.zeros(6))[0]
    found = redraw.finder(torch.tensor(fallen["images"])[None] / 255)[0, 0].numpy()
    near = binary_dilation(fallen["segmentation"].reshape(84, 84) > 0, np.ones((3, 3)))
    assert found[~near].sum() < 0.01 * found.sum()


@pytest.mark.parametrize("domain", ["video_easy", "video_hard", "color_easy", "color_hard"])
def test_it_refuses_a_training_scene_that_is_not_plain(domain):
    with pytest.raises(InputError, match=r"cannot tell the body .* too many colours"):
        Redraw(48).start(scenes(domain=domain)[0])


@pytest.mark.parametrize(("rows", "reason"), [(0, "nothing stands out"), (6, "parts of the background")])
def test_it_refuses_an_empty_scene_and_a_stripe_across_one(rows, reason):
    images = torch.full((8, 3, 48, 48), 0.2)
    images[:, 0, :rows] = 0.9
    with pytest.raises(InputError, match=reason):
        Redraw(48).start(images)


def test_untrained_it_cuts_the_body_out_and_halves_it():
    redraw, images, expected = (
        Redraw(48, slack=None),
        torch.full((8, 3, 48, 48), 0.2),
        torch.zeros(8, 1, 24, 24),
    )
    images[:, :, 10:14, 20:23] = torch.tensor([0.8, 0.5, 0.3])[:, None, None]
    expected[..., 5:7, 10], expected[..., 5:7, 11] = 0.8, 0.4
    redraw.start(images)
    torch.testing.assert_close(redraw(images), expected)


@pytest.mark.parametrize(
    ("top", "left", "moved"), [(10, 10, (0, 0)), (9, 11, (0, 0)), (2, 17, (5.5, -4.5)), (10, 0, (0, 7.5))]
)
def test_a_body_is_moved_back_to_within_the_slack(top, left, moved):
    drawing = torch.zeros(24, 24)
    drawing[top : top + 4, left : left + 4] = 1e4  # So bright that its centre is exact.
    expected = shift(drawing, moved, order=1, mode="grid-constant", cval=0.15)
    followed = follow(drawing[None, None], slack=2.5)[0, 0].numpy()
    np.testing.assert_allclose(followed, expected, atol=1)
    np.testing.assert_allclose(followed[-1, 0], expected[-1, 0], atol=1e-3)
    np.testing.assert_allclose(followed[0, -1], expected[0, -1], atol=1e-3)


def test_an_empty_drawing_stays_empty():
    assert follow(torch.zeros(1, 1, 24, 24), slack=0).abs().max() < 1e-5


def test_it_learns_to_draw_the_body_before_clips_that_it_never_saw(make_learner):
    losses, updates = {"redrawing": {"type": "redrawing", "batch_size": 8}}, {"minimize": {"redrawing": 1}}
    learner = make_learner(
        "drq",
        image_size=48,
        preprocessor={"type": "redraw", "channels": 8, "slack": None},
        losses=losses,
        updates={"redraw": updates | {"learning_rate": {"type": "cosine", "start": 1e-2, "updates": 400}}},
        phases={"learn": {"run": ["redraw"]}, "pretrain": {"updates": 1}},
    )
    redraw, (images, _) = learner.model.networks.preprocessor, scenes(size=48)
    redraw.start(images)
    wanted, cluttered = redraw(images), scenes(domain="video_hard", size=48)[0]
    by_colour = (redraw(cluttered) - wanted).abs().sum()
    learner.replay.append("originals", (255 * images).round().byte().movedim(1, -1))
    for update in range(400):
        learner.update(update)
    assert (redraw.eval()(cluttered) - wanted).abs().sum() < min(by_colour / 3, 0.8 * wanted.sum())


@pytest.mark.parametrize("practice", [0, 0.5, 1])
def test_only_while_collecting_is_that_share_of_the_images_disguised(practice):
    redraw, images = Redraw(48, channels=2, practice=practice, slack=None), scenes(size=48)[0]
    redraw.start(images)
    redraw.is_trained.fill_(True)
    redraw.drawer, images = torch.nn.Identity(), images.repeat(25, 1, 1, 1)
    assert (redraw(images) != images.sigmoid()).flatten(1).any(1).float().mean() == pytest.approx(
        practice, abs=0.12
    )
    assert torch.equal(redraw.eval()(images), images.sigmoid())
