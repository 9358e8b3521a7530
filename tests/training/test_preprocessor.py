"""A preprocessor changes each image once: in the replay, in evaluation, in a policy and in pictures."""

import numpy as np
import pytest
import torch

import usra_bench
from usra_bench.errors import InputError
from usra_bench.evaluation.policy import Policy
from usra_bench.evaluation.rollouts import evaluate, record
from usra_bench.specs.jobs import Evaluation
from usra_bench.training import rehearsal, replay
from usra_bench.training.collector import environment_seed
from usra_bench.training.model import Model

CPU = torch.device("cpu")
HALVED = {"image_size": 48, "preprocessor": "downscale"}
REDRAWN = {
    "image_size": 48,
    "preprocessor": {"type": "redraw", "channels": 2},
    "losses": {"redrawing": {"type": "redrawing", "batch_size": 2}},
    "updates": {"redraw": {"minimize": {"redrawing": 1}}},
    "phases": {"learn": {"run": ["critic", "actor", "targets", "redraw"]}},
}


def halved(images):
    """[..., H, W] to the means of its squares of four."""
    return images.reshape(*images.shape[:-2], 24, 2, 24, 2).mean((-3, -1))


def first_images(run, stream):
    env = usra_bench.make_env(run.task, image_size=48, action_repeat=4)
    return env, env.reset(seed=environment_seed(run, stream))[0]


def final(run, episodes):
    return Evaluation(id="", domain={"type": "train"}, assets=run.assets, episodes=episodes, stream="final")


def test_the_replay_holds_the_preprocessed_images_alone(make_trainer):
    trainer = make_trainer("drq", **HALVED)
    tables, (env, observation) = trainer.replay.tables, first_images(trainer.run, "train")
    for action in tables["outcomes"][:3, 3:]:
        observation, *_ = env.step(action.numpy())
    stored = 255 * trainer.replay.next_observations(torch.tensor([2]))[0]
    np.testing.assert_allclose(stored, halved(observation), atol=0.501)
    assert tables["images"].shape[1:] == (24, 24, 3) and "originals" not in tables


@pytest.mark.parametrize("changes", [HALVED, REDRAWN])
def test_a_policy_that_is_given_whole_observations_gets_the_scored_return(make_trainer, registry, changes):
    trainer = make_trainer("drq", "learn", **changes)
    trainer.tick()
    policy = Policy(trainer.run, registry, CPU)
    policy.load(trainer.model.state_dict())
    (env, observation), total, is_over = first_images(trainer.run, "final"), 0.0, False
    while not is_over:
        observation, reward, _, is_over, _ = env.step(policy.act({"images": observation[None]})[0])
        total += reward
    assert evaluate(policy, final(trainer.run, 1), registry) == [total]


def test_an_animation_shows_what_the_policy_sees_beside_each_image(make_run, registry):
    run = make_run("drq", **HALVED)
    images, seen = record(Policy(run, registry, CPU), final(run, 1), registry).transpose(1, 0, 4, 2, 3)
    assert images.shape == (250, 3, 48, 48)
    np.testing.assert_allclose(seen, halved(images).repeat(2, 2).repeat(2, 3), atol=0.501)


def test_originals_are_the_first_images_and_then_a_sample_of_the_others(make_trainer, monkeypatch):
    monkeypatch.setattr(replay, "FIRST_ORIGINALS", 3)
    monkeypatch.setattr(replay, "ORIGINALS_APART", 7)
    trainer = make_trainer("drq", **REDRAWN)
    env, observation = first_images(trainer.run, "train")
    images = [observation, *(env.step(a.numpy())[0] for a in trainer.replay.tables["outcomes"][:20, 3:])]
    drawn = (255 * trainer.replay.originals(200)).round().byte().numpy()
    assert {x.tobytes() for x in drawn} == {images[n][-3:].tobytes() for n in (0, 1, 2, 7, 14)}


def test_only_a_loss_that_lists_the_preprocessor_moves_it(make_trainer):
    trainer = make_trainer("drq", "learn", **REDRAWN)
    learner, weights = trainer.learner, trainer.model.networks.preprocessor.drawer.out.weight
    before = weights.clone()
    learner.run(("critic", "actor", "targets"), learner.sample())
    assert torch.equal(weights, before)
    learner.run(("redraw",), learner.sample())
    assert not torch.equal(weights, before)


def test_a_donors_encoder_comes_with_its_preprocessor(make_run, registry):
    method = make_run("drq", **REDRAWN, encoder_from={"method": "donor", "task": "walker-walk"}).method
    donor = Model(method, registry, 6).state_dict()
    started = Model(method, registry, 6, donor=donor).state_dict()
    name, other = "networks.preprocessor.drawer.out.weight", "networks.agent.actor.0.0.weight"
    assert torch.equal(started[name], donor[name]) and not torch.equal(started[other], donor[other])


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("rad", HALVED, "takes whole images"),
        ("drq", {"image_size": 48, "preprocessor": "redraw"}, "uses preprocessor, which nothing trains"),
        ("drq", REDRAWN | HALVED, "needs the preprocessor `redraw`"),
    ],
)
def test_what_has_no_meaning_is_refused(make_run, registry, name, changes, reason):
    with pytest.raises(InputError, match=reason):
        rehearsal.check(make_run(name, **changes).method, registry, 6)
