"""Every part with every other, rehearsed on shapes as `plan` does."""

from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from usra_bench.cli import main
from usra_bench.errors import InputError
from usra_bench.registry import Registry
from usra_bench.resolve.methods import load_method
from usra_bench.training import rehearsal


def built_in(kind):
    registry = Registry.discover()
    return [
        name for name in registry.names(kind) if "usra_bench_plugins" in str(registry.entry(kind, name).value)
    ]


ENCODERS = {
    "deep": {"layers": 2},
    "small": {},
    "vit": {"layers": 1},
    "timm": {"stage": 1, "pretrained": False},
}
COMBINATORS = {
    "choice": {"of": ["overlay", "cutmix"], "weights": [1, 1]},
    "chain": {"of": ["random_rotation", "mixup"]},
}
HOLDERS = [
    ("drq_paper", "value"),
    ("svea", "value"),
    ("svea_tied", "value"),
    ("lusr", "cycle"),
    ("soda", "consistency"),
    ("curl", "contrastive"),
    ("sgqn", "attribution"),
    ("secant", "imitation"),
]


@pytest.fixture
def features(registry):
    def rehearse(name, **changes):
        small = {"image_size": 42, "encoder": "small", "batch_size": 8, "agent": {"hidden": 8}}
        return rehearsal.check(load_method(registry, {"extends": name, **small, **changes}), registry, 2)

    return rehearse


@pytest.mark.parametrize("encoder", built_in("encoder"))
@pytest.mark.parametrize("method", built_in("method"))
def test_every_encoder_works_in_every_method(features, method, encoder):
    if encoder == "timm":
        try:
            import timm  # noqa: F401
        except (ImportError, RuntimeError):  # Or torchvision does not load.
            pytest.skip("needs the extra timm")
    is_refused = encoder == "timm" and method in ("simgrl", "usra_plus")  # These give it no RGB images.
    with pytest.raises(InputError, match="RGB") if is_refused else nullcontext():
        work = features(method, encoder={"type": encoder, **ENCODERS.get(encoder, {})})
        assert max(work.update_flops.values()) > work.act_flops > 0


@pytest.mark.parametrize("name", sorted(set(built_in("augmentation")) - {"random_crop"}))
@pytest.mark.parametrize(("method", "loss"), HOLDERS)
def test_every_augmentation_works_in_every_loss(features, method, loss, name):
    work = features(method, losses={loss: {"augmentation": {"type": name, **COMBINATORS.get(name, {})}}})
    assert work.update_flops["pretrain"] > 0


def test_those_are_all_the_losses_that_take_an_augmentation(registry):
    takers = {
        n
        for n in built_in("loss")
        if "augmentation" in registry.component("loss", n).__init__.__annotations__
    }
    assert takers == {load_method(registry, method).losses[loss]["type"] for method, loss in HOLDERS}


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        *[
            (f"extends: {m}, losses: {{{loss}: {{augmentation: random_crop}}}}", "nothing to crop")
            for m, loss in HOLDERS
        ],
        ("extends: rad, render_margin: 0", "nothing to crop"),
        ("extends: rad, augmentation: random_shift", "do not fit together"),
        ("extends: pad, losses: {value: {type: cycle_vae, augmentation: mixup}}", "split_latent"),
        ("extends: sada, losses: {value: temporal_difference}", "augmented_features"),
        ("extends: sada, losses: {value: {augmentation: {weights: [1, 2]}}}", "2 weights for 6"),
        ("extends: svea, agent: ddpg", "temperature"),
        ("extends: svea, encoder: {type: vit, heads: 5}", "5 heads"),
        ("extends: simgrl, image_size: 32", "does not fit its input"),
        (
            "extends: soda, losses: {consistency: {augmentation: {photographs: empty}}}",
            "is not a folder with",
        ),
    ],
)
def test_plan_refuses_a_pairing_with_no_meaning(tmp_path, method, reason):
    (tmp_path / "empty").mkdir()
    suite = tmp_path / "suite.yaml"
    suite.write_text(f"extends: table1\nassets: synthetic\nmethods:\n- Mine: {{batch_size: 8, {method}}}")
    result = CliRunner().invoke(main, ["plan", str(suite), "--out", str(tmp_path / "out")])
    assert result.exit_code == 2
    assert reason in result.output and "suite.yaml:4" in result.output
