import av
import numpy as np
import pytest

from usra_bench.envs import clips, tasks
from usra_bench.envs.environment import Environment, domain_data
from usra_bench.suite.jobs import AssetChoice


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test reads the user's assets or writes to their cache."""
    monkeypatch.delenv("USRA_BENCH_ASSETS", raising=False)
    monkeypatch.setattr("usra_bench.envs.assets.user_cache_path", lambda name: tmp_path / "cache")
    clips._images.cache_clear()


@pytest.fixture
def dmcgb(shared, monkeypatch):
    monkeypatch.setenv("USRA_BENCH_ASSETS", str(shared / "dmcgb"))
    return shared / "dmcgb"


@pytest.fixture
def make(registry):
    def make(domain="train", task="walker-walk", source="synthetic", size=32, repeat=None):
        return Environment(
            registry,
            task,
            domain=registry.resolve("domain", domain),
            renderer={"type": "raycast"},
            assets=AssetChoice(source=source, partial=True),
            image_size=size,
            action_repeat=repeat or tasks.action_repeat(task),
        )

    return make


@pytest.fixture
def data_of(registry):
    def data_of(domain, source="synthetic", partial=False):
        return domain_data(
            registry, registry.resolve("domain", domain), AssetChoice(source=source, partial=partial)
        )

    return data_of


@pytest.fixture
def write_video():
    def write_video(path, colors, codec="mpeg4", shape=(48, 64)):
        """One plain image for each colour."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file, av.open(file, "w") as container:
            stream = container.add_stream(codec, rate=25)
            stream.height, stream.width = shape
            for color in colors:
                container.mux(
                    stream.encode(av.VideoFrame.from_ndarray(np.full((*shape, 3), color, np.uint8)))
                )
            container.mux(stream.encode())

    return write_video
