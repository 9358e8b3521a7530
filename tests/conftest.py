import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout, in ../shared")
    return folder


@pytest.fixture(scope="session")
def registry():
    from usra_bench.registry import Registry

    return Registry.discover()


@pytest.fixture(autouse=True)
def exact_denormals():
    """A test that trains in this process leaves it flushing denormals, which hypothesis refuses."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)
