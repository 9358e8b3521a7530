"""earlier-usra-plus holds a run from when `usra_plus` was today's `svea_tied`. Never regenerate it."""

from pathlib import Path

import pytest

import usra_bench
from usra_bench.resolve.methods import load_method
from usra_bench.specs.jobs import Run
from usra_bench.store import Store

FOLDER = Path(__file__).with_name("earlier-usra-plus")


def test_its_policy_still_gets_the_stored_return():
    stored = usra_bench.results("earlier", out=FOLDER).set_index("domain")["mean"]
    assert stored.to_dict() == pytest.approx({"train": 22.6, "video_hard": 22.8}, abs=0.05)
    policy = usra_bench.load_policy("earlier", "usra_plus", out=FOLDER)
    assert list(policy.evaluate("video_hard")) == pytest.approx([stored["video_hard"]], abs=0.05)


def test_svea_tied_has_its_losses(registry):
    store = Store(FOLDER)
    (cell,) = store.manifest("earlier").cells
    stored = Run.model_validate(store.run(cell.run).started().run).method
    assert stored.losses == load_method(registry, "svea_tied").losses
