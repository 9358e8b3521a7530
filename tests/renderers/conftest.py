import numpy as np
import pytest

from usra_bench.envs.simulator import Simulator
from usra_bench.envs.tasks import action_size
from usra_bench.errors import InputError


@pytest.fixture(scope="session")
def needs_opengl():
    from usra_bench_plugins.renderers.opengl.context import current

    try:
        current()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["raycast", "opengl"])
def name(request):
    if request.param == "opengl":
        request.getfixturevalue("needs_opengl")
    return request.param


@pytest.fixture(scope="session")
def build(registry):
    def build(name, physics, task, size=84):
        return registry.build("renderer", name, physics=physics, image_size=size, task=task)

    return build


@pytest.fixture(scope="session")
def posed():
    def posed(task, seed=0):
        """A task's physics, a few random actions into an episode."""
        simulator, random = Simulator(task), np.random.default_rng(seed)
        simulator.reset(seed)
        for _ in range(8):
            simulator.step(random.uniform(-1, 1, action_size(task)), 4)
        return simulator.physics

    return posed
