"""Each loss's value, worked out again in NumPy from the raw weights."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logsumexp


def weights(module):
    return {name: p.detach().double().numpy() for name, p in module.named_parameters()}


def relu(x):
    return np.maximum(x, 0)


def dense(w, name, x):
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def normalised(w, name, x, axis):
    standard = (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)
    return standard * w[f"{name}.weight"] + w[f"{name}.bias"]


def conv(w, name, x, stride=1, pad=0):
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]), (3, 3), axis=(2, 3))
    sums = np.einsum("bihwyx,oiyx->bohw", windows[:, :, ::stride, ::stride], w[f"{name}.weight"])
    return sums + w[f"{name}.bias"][:, None, None]


def flat(x):
    return x.transpose(0, 2, 3, 1).reshape(len(x), -1)


def encoder(w, images, name="encoder"):
    return relu(conv(w, f"{name}.layers.1", relu(conv(w, f"{name}.layers.0", images.numpy() - 0.5, 2)), 2))


def projection(w, name, x):
    return np.tanh(normalised(w, f"{name}.1", dense(w, f"{name}.0", x), axis=1))


def perceptron(w, name, x):
    return dense(w, f"{name}.4", relu(dense(w, f"{name}.2", relu(dense(w, f"{name}.0", x)))))


def q_values(w, features, action):
    x = np.hstack([projection(w, "agent.critic.projection", features), action])
    for layer in range(3):
        x = relu(x) if layer else x
        x = x @ w[f"agent.critic.heads.weights.{layer}"] + w[f"agent.critic.heads.biases.{layer}"]
    return x[..., 0]


def actor(w, features):
    return perceptron(w, "agent.actor.1", projection(w, "agent.actor.0", features))


def evaluate(learner, name, batch):
    return learner.losses[name](learner.networks[name], batch).value.item()


def inputs_of(module):
    seen = []
    module.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0].detach(), output.detach())))
    return seen


def corners(crops, sources):
    """Where each crop lies in its source, which it must."""
    windows = sliding_window_view(sources.numpy(), crops.shape[2:], axis=(2, 3))
    matches = (windows == crops.numpy()[:, :, None, None]).all((1, 4, 5))
    assert matches.any((1, 2)).all()
    return [tuple(np.argwhere(match)[0]) for match in matches]


@pytest.fixture
def noise(monkeypatch):
    """Known values in place of an agent's Gaussian draws, some of them large."""
    values = 2 * torch.randn(12, 3)

    def fix():
        monkeypatch.setattr(torch, "randn_like", lambda x: values[: len(x)])
        return values.numpy()

    return fix


def test_curl(make_learner):
    learner = make_learner("curl", render_margin=4)
    batch, seen = learner.sample(), inputs_of(learner.targets["main"].encoder)
    value = evaluate(learner, "contrastive", batch)
    ((others, _),) = seen
    assert corners(others, batch.unaugmented()) != corners(batch.observation, batch.unaugmented())
    queries, keys = (
        projection(w, "agent.critic.projection", flat(encoder(w, images)))
        for w, images in [
            (weights(learner.model.networks), batch.observation),
            (weights(learner.targets["main"]), others),
        ]
    )
    logits = np.einsum("id,de,je->ij", queries, weights(learner.losses["contrastive"])["bilinear"], keys)
    assert value == pytest.approx(np.mean(logsumexp(logits, axis=1) - np.diag(logits)), rel=1e-4)


def test_soda(make_learner):
    learner = make_learner("soda", render_margin=4)
    loss = learner.losses["consistency"]
    overlays, plains = inputs_of(loss.augmentation), inputs_of(loss.average[1])
    learner.replay.draw = lambda count: torch.arange(count)
    value = evaluate(learner, "consistency", learner.sample())
    ((crops, overlaid),), ((plain, _),) = overlays, plains
    stored = learner.replay.observations(torch.arange(12))
    assert corners(crops, stored) != corners(plain, stored)

    def head(name, x):
        return dense(own, f"{name}.3", relu(normalised(own, f"{name}.1", dense(own, f"{name}.0", x), axis=0)))

    own = weights(loss)
    prediction = head(
        "predictor", head("projector", flat(encoder(weights(learner.model.networks), overlaid)))
    )
    target = head("average.3", flat(encoder(own, plain, "average.1")))
    cosines = (
        (prediction * target).sum(1) / np.linalg.norm(prediction, axis=1) / np.linalg.norm(target, axis=1)
    )
    assert value == pytest.approx(np.mean(2 - 2 * cosines) / 100, rel=1e-4)


def test_sodas_average_follows_at_its_own_rate(make_learner):
    learner = make_learner("soda")
    before = weights(learner.losses["consistency"])
    learner.run(("auxiliary",), learner.sample())
    after = weights(learner.losses["consistency"]) | weights(learner.model.networks)
    for average, online in [("average.1", "encoder"), ("average.3", "projector")]:
        for name in (name for name in before if name.startswith(average)):
            gap = after[name.replace(average, online)] - before[name]
            np.testing.assert_allclose(after[name] - before[name], 0.005 * gap, atol=2e-7)


def test_inverse_dynamics(make_learner):
    learner = make_learner("pad")
    batch, own = learner.sample(), weights(learner.losses["inverse_dynamics"])

    def code(images):
        x = encoder(weights(learner.model.networks), images)
        for layer in range(3):
            x = conv(own, f"branch.layers.{layer}", relu(x), pad=1)
        return projection(own, "projection", flat(x))

    guess = perceptron(own, "head", np.hstack([code(batch.observation), code(batch.next_observation)]))
    expected = np.mean((guess - batch.action.numpy()) ** 2)
    assert evaluate(learner, "inverse_dynamics", batch) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("agent_steps", "deviation"), [(0, 1.0), (50_000, 0.55), (400_000, 0.1)])
def test_drqv2(make_learner, noise, agent_steps, deviation):
    learner = make_learner("drqv2")
    networks, batch = learner.model.networks, learner.sample()
    networks.agent.agent_steps.fill_(agent_steps)
    w, draws = weights(networks), deviation * noise()[:6]
    features, following = flat(encoder(w, batch.observation)), flat(encoder(w, batch.next_observation))

    def act(features, clip):
        return (np.tanh(actor(w, features)) + draws.clip(-clip, clip)).clip(-1, 1)

    # The target critic reads the online encoder.
    next_value = q_values(weights(learner.targets["main"]), following, act(following, 0.3)).min(0)
    errors = q_values(w, features, batch.action) - (
        batch.reward.numpy() + batch.discount.numpy() * next_value
    )
    assert evaluate(learner, "value", batch) == pytest.approx((errors**2).mean(1).sum(), rel=1e-4)
    expected = -q_values(w, features, act(features, 0.3)).min(0).mean()
    assert evaluate(learner, "policy", batch) == pytest.approx(expected, rel=1e-4)
    with torch.no_grad():
        exploring = networks.agent.act(torch.tensor(features).float(), explore=True)
    np.testing.assert_allclose(exploring, act(features, np.inf), atol=1e-5)


def test_ddpgs_actor_has_a_gradient_at_the_bounds(registry, noise):
    agent = registry.build("agent", "ddpg", feature_size=4, action_size=3)
    noise()
    action = agent.noisy(torch.rand(12, 4), clip=10)
    action[action.abs() == 1].sum().backward()
    assert agent.actor[1][4].bias.grad.min() > 0


def test_sada(make_learner, noise):
    learner = make_learner("sada")
    batch, seen = learner.sample(), inputs_of(learner.losses["value"].augmentation)
    w, draws = weights(learner.model.networks), noise()
    value, temperature = evaluate(learner, "value", batch), np.exp(w["agent.temperature.log"])
    clean, augmented, following = (
        flat(encoder(w, images)) for images in (batch.observation, seen[0][1], batch.next_observation)
    )

    def sample(features):
        mean, raw = np.split(actor(w, features), 2, axis=1)
        log_std, draw = -10 + 6 * (np.tanh(raw) + 1), draws[: len(features)]
        action = np.tanh(mean + np.exp(log_std) * draw)
        density = np.exp(-(draw**2) / 2 - log_std) / np.sqrt(2 * np.pi) / (1 - action**2 + 1e-6)
        return action, np.log(density).sum(1)

    action, log_probability = sample(following)
    next_value = (
        q_values(weights(learner.targets["main"]), following, action).min(0) - temperature * log_probability
    )
    target = batch.reward.numpy() + batch.discount.numpy() * next_value
    errors = [q_values(w, features, batch.action) - target for features in (clean, augmented)]
    assert value == pytest.approx(np.mean(np.square(errors)), rel=1e-3)

    action, log_probability = sample(np.vstack([clean, augmented]))
    actor_loss = np.mean(
        temperature * log_probability - q_values(w, np.vstack([clean, clean]), action).min(0)
    )
    temperature_loss = temperature * np.mean(3 - log_probability)
    assert evaluate(learner, "policy", batch) == pytest.approx(actor_loss + temperature_loss, rel=1e-3)


def test_drq_averages_over_two_shifts_of_each_observation(make_learner, noise):
    learner = make_learner("drq_paper")
    batch, seen = learner.sample(), inputs_of(learner.losses["value"].augmentation)
    w, lagged, draws = weights(learner.model.networks), weights(learner.targets["main"]), noise()[:6]
    value, temperature = evaluate(learner, "value", batch), np.exp(w["agent.temperature.log"])
    (stored_next, second_next), (stored, second) = seen
    for images, offset in ((stored, 0), (stored_next, 1)):
        assert torch.equal(images, learner.replay.stacked(batch.rows + offset))
    assert not torch.equal(second, batch.observation)

    def next_value(images):
        mean, raw = np.split(actor(w, flat(encoder(w, images))), 2, axis=1)
        log_std = -10 + 6 * (np.tanh(raw) + 1)
        action = np.tanh(mean + np.exp(log_std) * draws)
        density = np.exp(-(draws**2) / 2 - log_std) / np.sqrt(2 * np.pi) / (1 - action**2 + 1e-6)
        q = q_values(lagged, flat(encoder(lagged, images)), action).min(0)
        return q - temperature * np.log(density).sum(1)

    following = (next_value(batch.next_observation) + next_value(second_next)) / 2
    target = batch.reward.numpy() + batch.discount.numpy() * following
    errors = [q_values(w, flat(encoder(w, x)), batch.action) - target for x in (batch.observation, second)]
    assert value == pytest.approx(np.square(errors).mean(2).sum(), rel=1e-3)


def test_madis_mask(make_learner):
    stem, images = make_learner("madi").model.networks.stem, torch.rand(2, 9, 8, 8)
    w, each = weights(stem), images.numpy().reshape(6, 3, 8, 8)
    hidden = relu(conv(w, "layers.2", relu(conv(w, "layers.0", each, pad=1)), pad=1))
    masked = each / (1 + np.exp(-conv(w, "layers.4", hidden, pad=1)))
    np.testing.assert_allclose(stem(images).detach(), masked.reshape(2, 9, 8, 8), atol=1e-5)


def test_simgrls_first_layers(make_learner):
    stem, images = make_learner("simgrl").model.networks.stem, torch.rand(2, 9, 15, 15)
    w, x = weights(stem), images.numpy().reshape(6, 3, 15, 15)
    for layer, stride in [(0, 2), (2, 1), (4, 1)]:
        x = relu(conv(w, f"layers.{layer}", x, stride))
    np.testing.assert_allclose(stem(images).detach(), x.reshape(2, 48, 3, 3), atol=1e-5)


def test_the_transformer_agrees_with_torchs_own_layers(registry):
    vit = registry.build("encoder", {"type": "vit", "width": 16, "heads": 2}, input_shape=(9, 20, 20))
    for parameter in vit.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    images = torch.rand(2, 9, 20, 20)
    patches = torch.nn.functional.unfold(torch.nn.functional.pad(images - 0.5, (0, 1, 0, 1)), 7, stride=7)
    tokens = patches.mT @ vit.embedding.weight.flatten(1).T + vit.embedding.bias + vit.positions
    tokens = torch.cat([vit.class_token.repeat(2, 1, 1), tokens], dim=1)
    for block in vit.blocks:
        layer = torch.nn.TransformerEncoderLayer(16, 2, 128, 0, "gelu", batch_first=True, norm_first=True)
        layer.norm1, layer.self_attn.out_proj = block.norm, block.output
        layer.norm2, layer.linear1, _, layer.linear2 = block.perceptron
        layer.self_attn.in_proj_weight.data = torch.cat([block.query.weight, block.key_value.weight])
        layer.self_attn.in_proj_bias.data = torch.cat([block.query.bias, block.key_value.bias])
        tokens = layer(tokens)
    torch.testing.assert_close(vit(images), vit.norm(tokens[:, 0]), atol=1e-4, rtol=0)


def test_tied_svea(make_learner, monkeypatch):
    learner = make_learner("svea_tied", losses={"value": {"tie": 3}})
    batch, target = learner.sample(), torch.randn(6)
    monkeypatch.setattr(learner.networks["value"], "td_target", lambda _: target)
    seen = inputs_of(learner.losses["value"].augmentation)
    value = evaluate(learner, "value", batch)
    w = weights(learner.model.networks)
    views = [flat(encoder(w, images)) for images in seen[0]]
    errors = sum(((q_values(w, x, batch.action.numpy()) - target.numpy()) ** 2).mean(1).sum() for x in views)
    original, augmented = (projection(w, "agent.critic.projection", x) for x in views)
    gap = ((augmented - original) ** 2).mean() / (original.var(0).mean() + 1e-4)
    assert value == pytest.approx(errors / 2 + 3 * gap, rel=1e-4)


def test_the_tie_pulls_the_augmented_copy_alone(make_learner):
    learner = make_learner("svea_tied")
    networks, projected = learner.networks["value"], []
    networks.agent.critic.projection.register_forward_hook(lambda _, x, output: projected.append(output))
    gap = learner.losses["value"](networks, learner.sample()).metrics["gap"]
    original, augmented = torch.autograd.grad(gap, projected[-1])[0].chunk(2)
    assert not original.any() and augmented.all()
