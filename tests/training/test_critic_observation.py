"""What the critic alone reads reaches the critic, and never the actor."""

import pytest
import torch

from usra_bench.errors import InputError
from usra_bench.evaluation.policy import Policy


def inputs_of(*modules):
    seen = []
    for module in modules:
        module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    return seen


def test_the_reading_is_the_reward_of_the_step_before_for_each_frame(make_trainer):
    replay = make_trainer("drq", critic_observation="reward").replay
    batch, rewards = replay.sample(torch.arange(20), replay.stacked), replay.tables["outcomes"][:20, 0]
    assert rewards.std() > 0 and batch.readings["reward"][0] == 0
    torch.testing.assert_close(batch.readings["reward"][1:, 0], rewards[:-1] / 4)
    torch.testing.assert_close(batch.next_readings["reward"][:, 0], rewards / 4)


@pytest.mark.parametrize("name", ["drq", "svea"])
def test_the_critic_gets_the_reading_and_the_actor_zeros(make_trainer, name):
    learner = make_trainer(name, "learn", critic_observation="reward").learner
    value, policy, batch = learner.networks["value"], learner.networks["policy"], learner.sample()
    acted = inputs_of(value.agent.actor, policy.agent.actor)
    judged = inputs_of(value.target.agent.critic, value.agent.critic, policy.agent.critic)
    learner.run(("critic", "actor"), batch)
    assert len(acted) == 2 and not any(features[:, -1].any() for features in acted)
    expected = batch.next_readings["reward"], batch.readings["reward"], batch.readings["reward"]
    for features, reward in zip(judged, expected, strict=True):
        assert reward.any() and (features[:, -1].view(-1, len(reward)) == reward.T).all()


def test_a_policy_acts_on_the_images_alone(make_run, registry):
    run = make_run("drq", critic_observation=["state", "reward"], privileged="state")
    images = torch.zeros(1, 9, 24, 24, dtype=torch.uint8).numpy()
    assert Policy(run, registry, torch.device("cpu")).act({"images": images}).shape == (1, 6)


def test_a_critic_that_reads_the_state_is_privileged_too(make_run):
    with pytest.raises(InputError, match=r"privileged: \[state\]"):
        make_run("drq", critic_observation="state")
