"""Every installed component keeps its contract."""

import pytest

from usra_bench.errors import InputError
from usra_bench.registry import KINDS, Registry
from usra_bench.testing import check

ENTRIES = [entry for kind in KINDS if kind != "method" for entry in Registry.discover().entries(kind)]

OPTIONS = {
    "chain": {"of": ["random_shift", "random_conv"]},
    "choice": {"of": ["random_shift", "random_conv"]},
    "cycle_vae": {"batch_size": 4, "unaugmented_pairs": 1},
    "compose": {"domains": ["color_hard", "video_easy"]},
    "linear": {"start": 1},
    "cosine": {"start": 1, "warm_up": 10},
    "exponential": {"start": 1, "end": 0.1},
    "curriculum": {"domain": "color_hard"},
    "timm": {"pretrained": False},
}
"""For those that have required options and are in no method, or that would be slow."""

SKIPS = {
    "replace_background": ["stack"],  # Its picture slides from image to image, on purpose.
    "sgqn": ["compiling"],  # Guided backpropagation stays eager, between two compiled pieces.
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    from PIL import Image

    folder = tmp_path_factory.mktemp("pictures")
    for color in ("red", "blue"):
        Image.new("RGB", (20, 20), color).save(folder / f"{color}.png")
    return folder


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_the_component_keeps_its_contract(entry, pictures):
    options = {"folder": pictures} if entry.name == "video_folder" else OPTIONS.get(entry.name)
    try:
        assert check(entry.value, options, skip=SKIPS.get(entry.name, ()))
    except InputError as error:
        if "OpenGL cannot start" not in str(error) and "needs an extra" not in str(error):
            raise
        pytest.skip(str(error))
