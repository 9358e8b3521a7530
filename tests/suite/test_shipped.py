"""The manual's examples and the bundled suites, on the real components."""

import re
from pathlib import Path

import pytest

from usra_bench.resolve import runs
from usra_bench.resolve.expansion import expand
from usra_bench.resolve.methods import load_method
from usra_bench.suite.loading import bundled_suites, load_suite
from usra_bench.suite.settings import Curves, Evaluate, Settings, Train

MANUAL = (Path(__file__).parents[2] / "docs" / "suites.md").read_text()
EXAMPLES = {name: body for body, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", MANUAL, re.DOTALL)}


@pytest.fixture
def plan(registry, write):
    for name, body in EXAMPLES.items():
        write(name, body)
    return lambda name, *overrides: expand(load_suite(name, overrides), registry)


@pytest.mark.parametrize(
    ("name", "rows"), [("mine", 2), ("variants", 4), ("grid", 4), ("transfer", 3), ("shifts", 3)]
)
def test_the_manuals_examples_can_be_planned(plan, name, rows):
    manifest = plan(f"{name}.yaml", "extends=small.yaml").manifest
    assert len(manifest.methods) == rows
    assert f'"{manifest.scale}"' in MANUAL


def test_the_manuals_example_gives_each_task_its_settings(plan):
    planned = plan("tasks.yaml", "seeds=0", "evaluate.domains=train", "evaluate.curves.domains=[]")
    assert [job.run.frames for job in planned.jobs.values()] == [400e3, 800e3, 100e3, 400e3, 400e3, 100e3]


def test_the_manual_lists_every_key():
    sections = {"": Settings, "train.": Train, "evaluate.": Evaluate, "evaluate.curves.": Curves}
    keys = {prefix + name for prefix, model in sections.items() for name in model.model_fields}
    table = MANUAL.partition("## Keys")[2].partition("##")[0]
    assert set(re.findall(r"^\| `(\S+)`", table, re.MULTILINE)) == {
        k for k in keys if f"{k}." not in sections
    }


def test_every_built_in_method_resolves_and_no_plugin_is_broken(registry):
    methods = {name: load_method(registry, name) for name in registry.names("method")}
    assert methods["usra"].losses["value"] == methods["svea"].losses["value"]
    assert registry.problems == []


def test_the_ablation_reuses_table_ones_usra(plan):
    table, ablation = (
        plan(name, "assets=synthetic", "extends=small.yaml") for name in ("table1", "ablation")
    )
    assert table.jobs.keys() & ablation.jobs.keys() == {
        c.run for c in table.manifest.cells if c.method == "USRA"
    }


def test_a_pairing_with_no_meaning_is_placed(plan, refusal):
    message = refusal(plan, "mine.yaml", "scale.image_size=32", "scale.encoder=deep")
    assert message.startswith("--set scale.encoder=deep: ") and "(for the method 'svea'" in message


def test_missing_data_is_placed(plan, write, refusal, monkeypatch, tmp_path):
    monkeypatch.setenv("USRA_BENCH_ASSETS", str(tmp_path))
    write("real.yaml", "extends: base.yaml\nevaluate:\n  domains:\n  - train\n  - video_hard")
    assert refusal(plan, "real.yaml").startswith("real.yaml:5: evaluate.domains[1]: ")


@pytest.mark.parametrize("name", sorted(bundled_suites().keys() - {"cpu-scale"}))
def test_a_bundled_suite_resolves_and_is_in_the_manual(registry, name, monkeypatch):
    monkeypatch.setattr(runs, "check_networks", lambda *_: None)
    suite = load_suite(name, ["assets=synthetic", "seeds=0"])
    assert expand(suite, registry).jobs
    assert f"`{name}`" in MANUAL.partition("## Bundled suites")[2]


def test_the_cpu_suites_share_the_runs_that_they_have_in_common(plan):
    table, ablation = (
        plan(name, "assets=synthetic", "seeds=0").jobs for name in ("table1-cpu", "ablation-cpu")
    )
    assert len(table.keys() & ablation.keys()) == 1
