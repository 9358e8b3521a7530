"""What makes each baseline itself, and that each can take the fast path."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from usra_bench.evaluation.adaptation import AdaptingPolicy
from usra_bench.resolve.expansion import expand
from usra_bench.resolve.methods import load_method
from usra_bench.suite.loading import load_suite
from usra_bench.training.host_effects import host_effects
from usra_bench.training.model import Model

CPU = torch.device("cpu")
BASELINES = ["rad", "curl", "pad", "soda", "svea_overlay", "drqv2", "sada", "simgrl", "madi", "svea_tied"]


def moved(model, action):
    before = {name: parameter.detach().clone() for name, parameter in model.parts().items()}
    action()
    changed = [name.split(".") for name, p in model.parts().items() if not torch.equal(p, before[name])]
    return {".".join(words[: 2 if words[0] == "critic" else 1]) for words in changed}


@pytest.mark.parametrize(
    ("name", "update", "parts"),
    [
        ("curl", "auxiliary", {"encoder", "critic.projection", "contrastive"}),
        ("soda", "auxiliary", {"encoder", "consistency"}),
        ("pad", "auxiliary", {"encoder", "inverse_dynamics"}),
        ("pad", "critic", {"encoder", "neck", "critic.projection", "critic.heads"}),
        ("madi", "critic", {"stem", "encoder", "critic.projection", "critic.heads"}),
        ("madi", "actor", {"actor", "temperature"}),
    ],
)
def test_an_update_moves_these_parts_alone(make_learner, name, update, parts):
    learner = make_learner(name)
    assert moved(learner.model, lambda: learner.run((update,), learner.sample())) == parts


@pytest.mark.parametrize(
    ("name", "part", "lags"), [("madi", "stem", False), ("simgrl", "stem", True), ("sada", "encoder", False)]
)
def test_which_parts_have_a_target(make_learner, name, part, lags):
    learner = make_learner(name)
    online, target = (
        next(getattr(n, part).parameters()) for n in (learner.model.networks, learner.targets["main"])
    )
    assert torch.equal(online, target) != lags


@pytest.mark.parametrize(("name", "passes"), [("madi", 1), ("simgrl", 2)])
def test_the_target_runs_a_shared_stem_once(make_learner, name, passes):
    learner, calls = make_learner(name), []
    view, batch = learner.networks["value"], learner.sample()
    torch.manual_seed(1)
    features, lagged = (networks.encode(batch.next_observation) for networks in (view, view.target))
    value = view.agent.next_value(features, lagged, view.target.agent.critic)
    for networks in (view, view.target):
        networks.stem.register_forward_hook(lambda *_: calls.append(None))
    torch.manual_seed(1)
    torch.testing.assert_close(view.td_target(batch), batch.reward + batch.discount * value)
    assert len(calls) == passes


@pytest.mark.parametrize(
    ("name", "features"), [("pad", 32 * 21**2), ("simgrl", 32 * 21**2), ("drqv2", 32 * 35**2)]
)
def test_the_full_networks_have_their_sources_feature_size(registry, name, features):
    with torch.device("meta"):
        assert Model(load_method(registry, name), registry, 6).networks.image_features == features


@pytest.mark.parametrize("n_step", [1, 3])
def test_pad_adapts_a_copy_on_the_gap_that_it_was_trained_on(make_learner, n_step):
    model = make_learner("pad", n_step=n_step).model
    trained = SimpleNamespace(run=SimpleNamespace(method=model.method), device=CPU, model=model)
    policy, batches, actions = AdaptingPolicy(trained, model.method.adapt), [], []
    policy.loss.register_forward_hook(lambda _, inputs, output: batches.append(inputs[1]))

    def play():
        actions.extend(
            policy.act({"images": np.full((1, 9, 40, 40), 50 * step, np.uint8)}) for step in range(5)
        )

    assert moved(policy.model, play) == {"encoder", "inverse_dynamics"}
    assert len(batches) == 5 - n_step
    for step, batch in enumerate(batches):
        levels = [round(255 * images.max().item()) for images in (batch.observation, batch.next_observation)]
        assert levels == [50 * step, 50 * (step + n_step)]
        np.testing.assert_array_equal(batch.action, actions[step].repeat(32, axis=0))
    assert moved(model, play) == set()


@pytest.mark.parametrize("name", BASELINES)
def test_an_update_can_be_replayed_as_a_graph(make_learner, name):
    learner = make_learner(name)
    batch = learner.sample()
    assert host_effects(lambda: learner.run(tuple(learner.phase.run), batch), learner.model, CPU) == []


@pytest.mark.parametrize(
    ("name", "loss", "changes"),
    [
        ("curl", "contrastive", {}),
        ("soda", "consistency", {}),
        ("pad", "inverse_dynamics", {}),
        ("drqv2", "value", {"encoder": {"type": "vit", "layers": 2}}),
        *[(name, "value", {}) for name in ("sada", "simgrl", "madi", "svea_tied")],
    ],
)
def test_a_loss_is_traced_as_one_graph(make_learner, name, loss, changes):
    learner = make_learner(name, **changes)
    batch, values = learner.sample(), []
    torch.compiler.reset()
    for function in (
        learner.losses[loss],
        torch.compile(learner.losses[loss], fullgraph=True, backend="eager"),
    ):
        torch.manual_seed(1)
        values.append(function(learner.networks[loss], batch).value)
    torch.testing.assert_close(*values, rtol=1e-4, atol=1e-6)


@pytest.fixture
def plan(registry):
    def make(name, *overrides):
        suite = load_suite(name, ["assets=synthetic", "seeds=0", "extends=cpu-scale", *overrides])
        return expand(suite, registry)

    return make


@pytest.mark.parametrize(("name", "runs"), [("augmentations", 13), ("encoders", 6), ("transfer", 2 * 4 + 1)])
def test_a_suite_shrinks_in_one_line(plan, name, runs):
    """No two rows become the same run, and `transfer` trains one donor besides."""
    planned = plan(name)
    assert len(planned.jobs) == len(planned.manifest.cells) + (name == "transfer") == runs


@pytest.mark.parametrize(
    ("method", "flattered"),
    [
        ("svea", ""),
        ("svea_overlay", "video_hard, distracting"),
        ("svea, losses: {value: {augmentation: replace_background}}", "video_hard, distracting"),
        ("svea, train_domain: distracting", "video_hard"),
    ],
)
def test_a_caption_says_where_generated_training_and_test_images_meet(plan, method, flattered):
    domains = "evaluate.domains=[train, color_hard, video_hard, distracting]"
    [row] = plan("table1", f"methods=[Mine: {{extends: {method}}}]", domains).manifest.methods
    found = re.findall("images and (.*) both show generated overlapping shapes", " ".join(row.notes))
    assert "".join(found) == flattered


def test_overlays_do_not_resemble_the_benchmarks_own_clips(plan, shared, monkeypatch):
    monkeypatch.setenv("USRA_BENCH_ASSETS", str(shared / "dmcgb"))
    [row] = plan("table1", "methods=[svea_overlay]", "assets=dmcgb", "partial_assets=true").manifest.methods
    assert row.notes == ["overlays generated clutter, not photographs"]


def test_shrunk_baselines_stay_distinct_but_for_pads_shared_run(plan):
    manifest = plan("dmcgb", "tasks=walker-walk").manifest
    runs = {cell.method: cell.run for cell in manifest.cells}
    assert runs.pop("PAD") == runs["PAD, unadapted"]
    assert len(set(runs.values())) == len(runs) == 16
    rows = {row.label: row for row in manifest.methods}
    assert {label for label, row in rows.items() if row.settings["render_margin"]} == {
        "RAD", "CURL", "PAD", "PAD, unadapted", "SODA",
    }  # fmt: skip
    assert {label for label, row in rows.items() if "generated" in str(row.notes)} == {
        "SODA", "SVEA, overlay", "SADA", "SimGRL", "MaDi", "SGQN", "SECANT",
    }  # fmt: skip


def test_the_manual_covers_every_method_and_its_examples_can_be_planned(registry, plan, tmp_path):
    root = Path(__file__).parents[2]
    manual = (root / "docs/methods.md").read_text("utf-8")
    for method in (root / "plugins/usra_bench_plugins/methods").glob("*.yaml"):
        assert f"\n| `{method.stem}` |" in manual
    for body, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(body)
    (tmp_path / "places365_standard/train").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(tmp_path / "places365_standard/train/one.jpg")
    assert "generated" not in str(plan(str(tmp_path / "places.yaml"), "tasks=walker-walk").manifest.methods)
    authors = plan(str(tmp_path / "authors.yaml")).manifest.methods[-1]
    assert authors.settings["updates"]["joint"]["minimize"] == {"cycle": 1}
    assert plan(str(tmp_path / "spectral.yaml"), "train.frames=100k").jobs
