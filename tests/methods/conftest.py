import numpy as np
import pytest
import torch

from usra_bench.evaluation.policy import load_policy
from usra_bench.resolve.methods import load_method
from usra_bench.runner.job import execute
from usra_bench.runner.progress import Stopped
from usra_bench.specs.jobs import AssetChoice, Job, Run
from usra_bench.store import RunFolder
from usra_bench.training.acceleration import Accelerator
from usra_bench.training.host_effects import host_effects
from usra_bench.training.learner import Learner
from usra_bench.training.model import Model
from usra_bench.training.replay import Replay, layout
from usra_bench.training.storage import storage

ACTIONS, STORED = 3, 12
TINY = {
    "image_size": 24,
    "encoder": {"type": "small", "channels": [4, 4], "kernels": [3, 3], "strides": [2, 2]},
    "agent": {"projection": 8, "hidden": 16},
    "batch_size": 6,
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_learner(registry):
    """A tiny method, learning from noise. Each online weight is then moved away from its target."""

    def make(name, **changes):
        method, cpu = load_method(registry, {"extends": name, **TINY, **changes}), torch.device("cpu")
        model = Model(method, registry, ACTIONS)
        replay = Replay(layout(method, ACTIONS, STORED, 1, storage(model)._replace(features=(0,))), cpu)
        steps = np.arange(STORED + 1)
        replay.append("images", torch.randint(256, replay.tables["images"].shape))
        if "state" in replay.tables:
            replay.append("state", torch.randn(replay.tables["state"].shape))
        replay.append("stacks", (steps[:, None] + [-2, -1, 0]).clip(0))
        replay.append("links", np.stack([steps[:-1], steps[1:]], axis=1))
        replay.append("outcomes", torch.rand(STORED, 3 + ACTIONS).index_fill(1, torch.tensor([1, 2]), 0))
        learner = Learner(model, replay, Accelerator(model, cpu, pytest.fail))
        learner.enter("learn")
        for parameter in model.parameters():
            parameter.data.add_(0.05 * torch.randn_like(parameter))
        return learner

    return make


@pytest.fixture
def effects_of():
    """Returns what a learner's update does that a CUDA graph cannot repeat."""

    def effects(learner):
        learner.update(0)
        modules = torch.nn.ModuleList(filter(None, [learner.model, learner.sampler]))
        return host_effects(lambda: learner.update(0), modules, torch.device("cpu"))

    return effects


@pytest.fixture
def train_twice(registry, tmp_path):
    """Returns the weights of a tiny run, and of the same run stopped and resumed. The first is in `whole`."""

    def train(name, **changes):
        short = {"random_agent_steps": 10, "phases": {"pretrain": {"updates": 0}}}
        run = Run(
            id="test",
            method=load_method(registry, {"extends": name, **TINY, **short, **changes}),
            task="walker-walk",
            seed=0,
            frames=160,
            action_repeat=4,
            renderer=registry.resolve("renderer", "raycast"),
            assets=AssetChoice(source="synthetic"),
        )
        job = Job(run=run, final=[], curves=[], curve_points=1)
        whole, pieces = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "pieces")
        execute(job, whole, registry, device="cpu", threads=1)
        for ticks in (17, 12):
            stop = iter([False] * (ticks - 1) + [True]).__next__
            with pytest.raises(Stopped):
                execute(job, pieces, registry, device="cpu", threads=1, should_stop=stop)
        execute(job, pieces, registry, device="cpu", threads=1)
        states = (load_policy(each, registry).model.state_dict() for each in (whole, pieces))
        return [{name: tensor.tolist() for name, tensor in state.items()} for state in states]

    return train
