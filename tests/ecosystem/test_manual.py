"""The pages on plugins and components say what the code does."""

import json
import re
import runpy
import shlex

from usra_bench import results, run_suite
from usra_bench.store import Store
from usra_bench.testing import TRIALS


def test_the_tutorial_leads_from_nothing_to_a_table(root, blocks, shell, tmp_path):
    tutorial = (root / "docs/plugins.md").read_text().partition("## Tutorial")[2].partition("\n## ")[0]
    steps = [
        text if language == "sh" else f"printf %s {shlex.quote(text)} > {text.split()[1]}"
        for language, text in blocks(tutorial)
    ]
    printed = shell("\n".join(steps), tmp_path)

    assert re.search(r"^ *SVEA with grey +1( +\d+\.\d){5}", printed, re.MULTILINE)
    assert "1 passed" in printed
    assert re.search(r"^ *my_idea +2( +\d+\.\d ± +[\d.]+){5}", printed, re.MULTILINE)
    assert all(label in printed.rpartition("my_idea")[2] for label in ("Mine", "CURL", "DrQ-v2", "USRA"))
    store = Store(tmp_path / "my-idea/runs")
    means = results("suite", store.path).groupby("method")["mean"].sum()
    assert means["my_idea"] != means["drq"]
    cell = next(cell for cell in store.manifest("suite").cells if cell.method == "my_idea")
    assert store.run(cell.run).metrics()[-1].values["agreement/largest_error"] > 0


def test_the_manual_lists_every_check(root):
    section = (root / "docs/plugins.md").read_text().partition("## Checking a component")[2]
    listed = re.findall(r"^\| `(\w+)`", section, re.MULTILINE)
    assert set(listed) == {name for trial in TRIALS.values() for name in trial.checks}


def test_the_reference_has_not_drifted(root):
    generated = runpy.run_path(str(root / "docs/components.py"))["page"]()
    assert "| `opacity` | `float >= 0, <= 1` | `0.5` |" in generated
    assert (root / "docs/components.md").read_text("utf-8") == generated, "run: python docs/components.py"


def test_every_method_on_the_learners_page_trains(root, blocks, tmp_path, warm_workers):
    methods = [text for _, text in blocks((root / "docs/learner.md").read_text())]
    for index, text in enumerate(methods):
        (tmp_path / f"{index}.yaml").write_text(text.replace("updates: 2000", "updates: 20"))
    rows = {f"M{index}": {"extends": f"{index}.yaml"} for index in range(len(methods))}
    suite = {"extends": "smoke", "seeds": [0], "methods": [rows], "evaluate": {"domains": ["train"]}}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    table = run_suite(tmp_path / "suite.yaml", tmp_path / "runs")
    assert len(methods) == table["mean"].nunique() == 6
    assert table["privileged"].astype(bool).tolist() == [False] * 5 + [True]
