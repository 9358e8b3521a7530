"""What a run of `usra_plus` reads, what it stores, and whom it imitates."""

from copy import deepcopy

import pytest
import torch

from usra_bench.envs.environment import Environment
from usra_bench.runner.job import execute
from usra_bench.runner.progress import Stopped
from usra_bench.specs.jobs import AssetChoice, Job
from usra_bench.store import RunFolder
from usra_bench.training.checkpoints import load_tensors

SHORT = {
    "image_size": 48,
    "environments": 2,
    "preprocessor": {"channels": 2},
    "losses": {"redrawing": {"batch_size": 2}},
    "phases": {"pretrain": {"updates": 0}, "learn": {"updates": 2}, "redraw": {"updates": 3}},
}
SPECTRAL = SHORT | {
    "augmentation": None,
    "encoder": {"type": "spectrum", "frequencies": 4},
    "neck": {"type": "standardized", "noise": 0.1},
}


def trained(run, folder, registry, stops=()):
    job = Job(run=run, final=[], curves=[], curve_points=1)
    for ticks in stops:
        stop = iter([False] * (ticks - 1) + [True]).__next__
        with pytest.raises(Stopped):
            execute(job, RunFolder(folder), registry, device="cpu", threads=1, should_stop=stop)
    execute(job, RunFolder(folder), registry, device="cpu", threads=1)
    weights = load_tensors(RunFolder(folder).snapshot_path(run.frames))
    assert weights["networks.preprocessor.is_trained"]
    return {name: tensor.tolist() for name, tensor in weights.items()}


def test_training_reads_no_test_clip_colour_list_state_or_mask(make_run, registry, tmp_path, monkeypatch):
    run = make_run("usra_plus", frames=400, **SHORT)
    with_synthetic_assets = trained(run, tmp_path / "synthetic", registry)

    read, drawn, domains = set(), set(), set()

    def watch(owner, name, note):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: (note(*a, **k), function(*a, **k))[1])

    watch(Environment, "read", lambda _, name: read.add(name))
    watch(Environment, "_draw", lambda _, purpose, palette: drawn.add(purpose))
    watch(Environment, "__init__", lambda *_, domain, **__: domains.add(domain["type"]))
    monkeypatch.setenv("USRA_BENCH_ASSETS", str(tmp_path / "nothing here"))
    run = run.model_copy(update={"assets": AssetChoice(source="dmcgb")})
    assert trained(run, tmp_path / "no assets", registry) == with_synthetic_assets
    assert (read, drawn, domains) == ({"actions"}, {"image"}, {"train"})


def test_an_encoder_with_no_weights_sees_each_observation_once_while_the_neck_learns(make_trainer):
    trainer, rows = make_trainer("usra_plus", until="learn", frames=400, **SPECTRAL), []
    networks, replay = trainer.model.networks, trainer.replay
    before = networks.neck.layers[0].weight.clone()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, inputs, _: (
            rows.append(len(inputs[0])) if getattr(module, "kind", "") == "encoder" else None
        )
    ):
        while trainer.stage == "learn":
            trainer.tick()
    assert sum(rows) < 1.1 * replay.counts["images"]
    assert not torch.equal(before, networks.neck.layers[0].weight)
    known = torch.arange(replay.counts["features"])
    torch.testing.assert_close(replay.tables["features"][known], networks.trunk(replay.stacked(known)))


def test_the_references_stay_cut_out_once_the_images_are_drawn(make_trainer):
    trainer = make_trainer("usra_plus", until="imitate", frames=400, **SHORT)
    replay, cut_out = trainer.replay, trainer.replay.counts["images"]
    while not trainer.finished:
        trainer.tick()
    images, references, originals = (
        replay.tables[name][: replay.counts["images"]] for name in ("images", "references", "originals")
    )
    trainer.model.networks.preprocessor.is_trained.fill_(False)
    assert torch.equal(references, trainer.model.preprocess(originals))
    assert (images != references).flatten(1).any(1).tolist() == [n >= cut_out for n in range(len(images))]


def test_it_imitates_what_it_did_on_the_references_when_it_stopped_learning(make_trainer):
    trainer = make_trainer("usra_plus", until="imitate", frames=400, **SHORT)
    learner, student = trainer.learner, trainer.model.networks
    teacher = deepcopy(student)
    while not trainer.finished:
        trainer.tick()
    rows = torch.arange(int(trainer.replay.size))
    batch, tables = trainer.replay.sample(rows, trainer.replay.stacked), trainer.replay.tables
    references = tables["references"][tables["stacks"][tables["links"][rows, 0]]].squeeze(4) / 255
    wanted, taken = (
        networks.agent.act(networks.encode(images, batch.readings), explore=False)
        for networks, images in [(teacher, references), (student, batch.observation)]
    )
    assert not torch.equal(teacher.encoder.layers[0].weight, student.encoder.layers[0].weight)
    value = learner.losses["imitation"](learner.networks["imitation"], batch).value
    assert value.item() == pytest.approx(((wanted - taken) ** 2).sum(1).mean().item(), rel=1e-3)


@pytest.mark.parametrize("changes", [SHORT, SPECTRAL], ids=["convolution", "spectrum"])
def test_stopping_in_any_phase_changes_nothing(make_run, registry, tmp_path, changes):
    run = make_run("usra_plus", frames=400, **changes)
    whole = trained(run, tmp_path / "whole", registry)
    assert trained(run, tmp_path / "pieces", registry, stops=[13, *[3] * 14]) == whole
