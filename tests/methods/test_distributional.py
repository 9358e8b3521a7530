"""The distributional agents against SciPy and plain loops, and under every value loss."""

import numpy as np
import pytest
import torch
from scipy.special import huber, log_softmax, softmax
from scipy.stats import truncnorm

from usra_bench.errors import InputError
from usra_bench.testing import check

SIZES = {"feature_size": 5, "action_size": 2, "largest_return": 20}


@torch.no_grad()
def test_hl_gauss_is_the_cross_entropy_to_a_truncated_normal(registry):
    options = {"lowest": -0.1, "highest": 0.5, "bins": 6, "smoothing": 0.75, "heads": 3, "hidden": 8}
    agent = registry.build("agent", {"type": "categorical_sac", **options}, **SIZES)
    features, action, target = torch.randn(4, 5), torch.rand(4, 2), torch.tensor([-50, 0.3, 4, 9.9])
    logits, edges = agent.critic.outputs(features, action).numpy(), np.arange(-2, 11, 2)
    normals = [truncnorm((-2 - y) / 1.5, (10 - y) / 1.5, y, 1.5) for y in (-2, 0.3, 4, 9.9)]
    wanted = np.stack([np.diff(normal.cdf(edges)) for normal in normals])
    loss, q = agent.td_error(features, action, target)
    np.testing.assert_allclose(loss, -np.einsum("bn,hbn->b", wanted, log_softmax(logits, 2)), rtol=1e-5)
    np.testing.assert_allclose(q, (softmax(logits, 2) @ np.arange(-1, 10, 2)).mean(0), rtol=1e-5)


def test_inverse_dynamics_tells_the_actions_from_the_images_features_alone(registry):
    parts = {"feature_parts": {"images": slice(0, 3), "actions": slice(3, 5)}}
    agent = registry.build("agent", {"type": "categorical_sac", "inverse_dynamics": 4}, **SIZES | parts)
    features, action, target = torch.randn(6, 5, requires_grad=True), torch.rand(6, 2), torch.rand(6)
    whole, agent.inverse_dynamics = agent.td_error(features, action, target).loss, 0
    term = whole - agent.td_error(features, action, target).loss
    errors = agent.critic.inverse.layers(features[:, :3]) - features[:, 3:]
    torch.testing.assert_close(term, 4 * errors.square().sum(1) / 2, atol=1e-5, rtol=0)
    [gradient] = torch.autograd.grad(term.sum(), features)
    assert gradient[:, :3].abs().min() > 1e-5 > gradient[:, 3:].abs().max()
    with pytest.raises(InputError, match="both `images` and `actions`"):
        registry.build("agent", {"type": "categorical_sac", "inverse_dynamics": 4}, **SIZES)


@torch.no_grad()
def test_tqc_truncates_the_pooled_quantiles_and_fits_them_by_quantile_regression(registry):
    agent = registry.build("agent", {"type": "quantile_sac", "quantiles": 4, "dropped": 1}, **SIZES)
    features, state = torch.randn(3, 5), torch.get_rng_state()
    action, log_probability = agent.sample(features)
    quantiles = agent.critic.outputs(features, action).numpy()
    torch.set_rng_state(state)
    target = 5 * agent.next_value(features, features, agent.critic)
    loss = agent.td_error(features, action, target).loss
    for row in range(3):
        kept = 5 * (np.array(sorted(quantiles[:, row].ravel())[:6]) - 0.1 * log_probability[row].item())
        np.testing.assert_allclose(target[row], kept, atol=1e-5)
        terms = [
            abs((i + 0.5) / 4 - (y < guess)) * huber(1, y - guess)
            for head in quantiles[:, row]
            for i, guess in enumerate(head)
            for y in kept
        ]
        assert loss[row].item() == pytest.approx(sum(terms) / (4 * 6), rel=1e-4)


@pytest.mark.parametrize("agent", ["categorical_sac", "quantile_sac"])
def test_they_keep_the_contract(registry, agent):
    check(registry.component("agent", agent), {"hidden": 8}, method={"extends": "sac", "encoder": "small"})


@pytest.mark.parametrize("agent", ["categorical_sac", "quantile_sac"])
@pytest.mark.parametrize("name", ["drq_paper", "svea", "svea_tied", "curl"])
def test_any_value_loss_trains_them_through_a_shared_projection(make_learner, name, agent):
    learner = make_learner(name, neck="projection", agent={"type": agent, "projection": 0, "hidden": 8})
    before = {key: parameter.clone() for key, parameter in learner.model.parts().items()}
    learner.update(0)
    still = [key for key, parameter in learner.model.parts().items() if torch.equal(parameter, before[key])]
    assert not still and not [key for key in before if "projection" in key]


@pytest.mark.parametrize(
    ("discount", "largest"), [(0.996, 2000), (1, 1000), ({"type": "linear", "start": 0.5, "end": 0.9}, 80)]
)
def test_the_bins_cover_every_return(make_learner, discount, largest):
    learner = make_learner("sac", agent="categorical_sac", action_repeat=8, discount=discount)
    assert learner.model.networks.agent.critic.mean.edges[-1] == pytest.approx(1.15 * largest)


def test_a_critic_with_other_bins_is_refused_as_a_donor(registry):
    ours, theirs = (
        registry.build("agent", "categorical_sac", **SIZES | {"largest_return": n}) for n in (9, 90)
    )
    ours.load_state_dict(ours.state_dict())
    with pytest.raises(InputError, match="other bins"):
        ours.load_state_dict(theirs.state_dict())
