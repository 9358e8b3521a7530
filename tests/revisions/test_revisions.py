"""A built-in's output may change only together with its revision.

After raising a revision, or adding a built-in or a case:  python tests/revisions/test_revisions.py
"""

import copy
import json
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image
from ruamel.yaml import YAML
from torch import nn

from usra_bench.contracts.learning import Batch, Networks
from usra_bench.envs.environment import Environment
from usra_bench.errors import InputError
from usra_bench.registry import KINDS, Registry
from usra_bench.specs.jobs import AssetChoice

RECORDS = Path(__file__).with_name("fingerprints.json")
OPTIONS = YAML(typ="safe").load(Path(__file__).with_name("cases.yaml"))
RENEW = "python tests/revisions/test_revisions.py"
TASK, ROWS, SIZE, ACTIONS, FEATURES = "walker-walk", 8, 56, 3, 16
SIZES = {"image_size": SIZE, "stacked_images": 2, "action_size": ACTIONS, "largest_return": 100}


def images(rows=ROWS):
    """Noise on a plain ground, so that there is a body to tell from its background."""
    pixels = torch.full((rows, SIZE, SIZE, 6), 0.3) + 0.01 * torch.rand(rows, SIZE, SIZE, 6)
    pixels[:, 4:44, 20:50] = torch.rand(rows, 40, 30, 6)
    return pixels.movedim(-1, 1)


def jostle(module):
    """Moves the weights off their first values, whose zeros would hide whole terms."""
    for parameter in module.parameters():
        parameter.data += 0.02 * torch.randn(parameter.shape)
    return module


def weights(module):
    return torch.cat([torch.zeros(1), *(parameter.flatten() for parameter in module.parameters())])


def gradient(output, parameters):
    parameters = [parameter for parameter in parameters if parameter.requires_grad]
    if not parameters or not output.requires_grad:
        return torch.zeros(1)
    found = torch.autograd.grad(
        output, parameters, torch.rand(output.shape), retain_graph=True, materialize_grads=True
    )
    return torch.cat([each.flatten() for each in found])


def run_augmentation(registry, kind, spec):
    augmentation = registry.build(kind, spec, **SIZES | {"image_size": SIZE - 8})
    return {"output": augmentation(images())}


def plain_scenes():
    """A small, noisy body on a plain ground."""
    pixels = 0.3 + 0.01 * torch.rand(ROWS, 3, SIZE, SIZE)
    pixels[:, 0, 20:34, 24:32] += 0.3 + 0.3 * torch.rand(ROWS, 14, 8)
    return pixels


def run_preprocessor(registry, kind, spec):
    module, scenes = registry.build(kind, spec, **SIZES), plain_scenes()
    module.start(scenes)
    outputs = {"weights": weights(module), "output": module(scenes)}
    if hasattr(module, "is_trained"):
        jostle(module).is_trained.fill_(True)
        outputs |= {"collected": module(scenes).logit(), "scored": module.eval()(scenes).logit()}
    return outputs


def run_layers(registry, kind, spec):
    x = torch.randn(ROWS, 8, 14, 14) if kind == "neck" else images(2)
    module = registry.build(kind, spec, input_shape=tuple(x.shape[1:]), **SIZES)
    first, output = weights(module), jostle(module)(x)
    return {"weights": first, "output": output, "gradient": gradient(output, module.parameters())}


def run_agent(registry, kind, spec):
    features, others, action = (
        torch.randn(ROWS, FEATURES),
        torch.randn(ROWS, FEATURES),
        torch.rand(ROWS, ACTIONS),
    )
    parts = {"images": slice(0, 10), "actions": slice(10, FEATURES)}
    agent = registry.build(kind, spec, feature_size=FEATURES, feature_parts=parts, **SIZES)
    first, target = weights(agent), jostle(copy.deepcopy(agent))
    jostle(agent).agent_steps.fill_(30_000)
    objective = agent.policy_objective(features, others).value
    return {
        "weights": first,
        "mean action": agent.act(features, explore=False),
        "exploring action": agent.act(features, explore=True),
        "Q": agent.critic(features, action),
        "next value": agent.next_value(features, others, target.critic),
        "objective": objective,
        **{
            f"{name} gradient": gradient(objective, part.parameters())
            for name, part in agent.named_children()
        },
    }


def run_loss(registry, kind, spec):
    shape = (4, SIZE // 8, SIZE // 8)
    networks = Networks(
        nn.Conv2d(6, 6, 1),
        nn.Sequential(nn.Conv2d(6, 4, 8, 8), nn.Tanh()),
        registry.build("neck", {"type": "split_latent", "general": FEATURES}, input_shape=shape),
        registry.build("agent", {"type": "sac", "hidden": 16}, feature_size=FEATURES, **SIZES),
        FEATURES,
    )
    networks.by_name = {"main": networks}
    if spec["type"] == "redrawing":
        networks.preprocessor = registry.build("preprocessor", "redraw", **SIZES)
        networks.preprocessor.start(plain_scenes())
    loss = registry.build(kind, spec, networks=networks, feature_size=FEATURES, encoded_shape=shape, **SIZES)
    first, target = weights(loss), jostle(copy.deepcopy(networks))
    networks.target, networks.has_target_encoder = target, True
    stored = images()
    memory = SimpleNamespace(observations=lambda rows: stored[rows], draw=lambda n: torch.randint(ROWS, (n,)))
    memory.next_observations = lambda rows: stored[rows].flip(0)
    memory.references = lambda rows: stored[rows].flip(3)
    memory.originals = lambda count: plain_scenes()
    shared = {name: torch.randn(ROWS, FEATURES) for name in ("features", "augmented_features")}
    shared["salient"] = stored > 0.5
    action, reward, discount = torch.rand(ROWS, ACTIONS), torch.rand(ROWS), torch.rand(ROWS)
    batch = Batch(images(), action, reward, discount, images(), torch.arange(ROWS), memory, shared)

    value = jostle(loss)(jostle(networks), batch).value
    parts = {name.removeprefix("agent."): parameter for name, parameter in networks.named_parameters()}
    outputs = {"weights": first, "value": value, "own gradient": gradient(value, loss.parameters())}
    for part in loss.trains:
        outputs[f"{part} gradient"] = gradient(
            value, (p for name, p in parts.items() if name.startswith(part))
        )
    with torch.no_grad():
        loss.after_step(networks)
        return outputs | {
            "shared": torch.cat([shared["features"], shared["augmented_features"]]),
            "next value": loss(networks, batch).value,
        }


def run_optimizer(registry, kind, spec):
    weight = nn.Parameter(torch.randn(20))
    optimizer = registry.build(kind, spec).build([{"params": [weight], "lr": 0.5}], capturable=False)
    for _ in range(5):
        weight.grad = torch.randn(20)
        optimizer.step()
    return {"weights": weight}


def run_sampler(registry, kind, spec):
    sampler = registry.build(kind, spec)
    sampler.added(torch.arange(20, 30), 0.5)
    return dict(zip(("rows", "weights"), sampler.draw(50, torch.tensor(100)), strict=True))


def run_schedule(registry, kind, spec):
    return {"values": [registry.build(kind, spec)(update, 20) for update in range(20)]}


def run_scene(registry, kind, spec):
    task = spec.pop("task", TASK)
    parts = {
        "domain": {"type": "color_hard" if kind == "renderer" else "train"},
        "renderer": {"type": "raycast"},
    }
    environment = Environment(
        registry,
        task,
        **parts | {kind: spec},
        assets=AssetChoice(source="synthetic"),
        image_size=32,
        action_repeat=8,
    )
    seen = []
    for episode in range(2):
        seen.append(environment.reset(0, episode, progress=0.1 + 0.3 * episode))
        seen += [environment.step(np.zeros(environment.action_size))[0] for _ in range(2)]
    if spec["type"] == "opengl":  # Drivers differ at edges.
        return {"images": np.reshape(seen, (-1, 4, 8, 4, 8, 3)).mean((2, 4))}
    return {"images": np.array(seen)}


RUNNERS = {
    "augmentation": run_augmentation,
    "preprocessor": run_preprocessor,
    **dict.fromkeys(("stem", "encoder", "neck"), run_layers),
    "agent": run_agent,
    "loss": run_loss,
    "optimizer": run_optimizer,
    "sampler": run_sampler,
    "schedule": run_schedule,
    **dict.fromkeys(("domain", "renderer"), run_scene),
}


def list_cases(registry):
    """Each case's name, to its kind and spec."""
    return {
        f"{kind} {entry.name} {options or ''}".strip().replace("'", ""): (
            kind,
            {"type": entry.name, **options},
        )
        for kind in RUNNERS
        for entry in registry.entries(kind)
        if entry.value.__module__.startswith("usra_bench_plugins.")
        for options in OPTIONS.get(kind, {}).get(entry.name, [{}])
    }


def fingerprint(output):
    """The norm, and three random projections. Each moves by about the norm of any change."""
    values = torch.as_tensor(output).detach().double().numpy().ravel()
    directions = np.random.RandomState(0).uniform(-(3**0.5), 3**0.5, (3, len(values)))
    return [float(f"{number:.6g}") for number in (np.linalg.norm(values), *directions @ values)]


def measure(registry, kind, spec, folder):
    """The case's fingerprints, and the revision of each component that took part."""
    revisions, build, task = {}, registry.build, spec.get("task", TASK)

    def noting(kind, spec, /, **context):
        component, options = build(kind, spec, **context), registry.resolve(kind, spec)
        revisions[f"{kind} {options['type']}"] = component.revision + component.revised(options, task)
        return component

    y, x = np.mgrid[:64, :80]
    (folder / "pictures").mkdir(exist_ok=True)
    for n in range(3):
        picture = np.roll(np.dstack([3 * x, 4 * y, (x + y) * n % 256]), n, axis=2)
        Image.fromarray(picture.astype(np.uint8)).save(folder / "pictures" / f"{n}.png")
    spec = {key: str(folder / "pictures") if value == "PICTURES" else value for key, value in spec.items()}
    torch.manual_seed(0)
    # An empty cache, or a clip would come from the code that first decoded it.
    with patch.object(registry, "build", noting), patch.dict(os.environ, XDG_CACHE_HOME=str(folder)):
        outputs = RUNNERS[kind](registry, kind, spec)
    return {"revisions": revisions, "outputs": {name: fingerprint(value) for name, value in outputs.items()}}


def changed(case, old, new):
    """The outputs that differ by more than another CPU's rounding, or another OpenGL driver, explains."""
    in_bytes = case.startswith(("domain", "renderer")) or "PICTURES" in case
    tolerance = 2e-2 if "opengl" in case else 3e-3 if in_bytes else 1e-3
    old, new = old["outputs"], new["outputs"]
    return sorted(old.keys() ^ new.keys()) + [
        name
        for name in old
        if name in new and not np.allclose(old[name], new[name], rtol=0, atol=tolerance * old[name][0])
    ]


def is_raised(old, new):
    return any(revision > old["revisions"].get(name, revision) for name, revision in new["revisions"].items())


def complaint(case, old, new):
    """What is wrong, if the output has changed and no revision has risen."""
    if old and (outputs := changed(case, old, new)) and not is_raised(old, new):
        culprits = ", ".join(new["revisions"])
        return (
            f"{case} has changed its {', '.join(outputs)}. Raise the revision of what you edited: {culprits}."
        )


def renew(path, measured):
    """Writes nothing if there is a complaint. What has not changed keeps its numbers, so drift adds up."""
    records = json.loads(path.read_text())
    if complaints := [
        text for case, new in measured.items() if (text := complaint(case, records.get(case), new))
    ]:
        sys.exit("\n".join(complaints))
    lines = []
    for case, new in measured.items():
        if case in records and not changed(case, records[case], new):
            new = new | {"outputs": records[case]["outputs"]}
        lines.append(f"{json.dumps(case)}: {json.dumps(new)}")
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


CASES = list_cases(Registry.discover())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("revisions")


def test_every_built_in_has_a_fingerprint(registry):
    kinds = {kind for kind in KINDS if any(entry.is_built_in for entry in registry.entries(kind))}
    assert kinds - {"method", "logger"} == set(RUNNERS), "Write a runner for the new kind."
    assert set(json.loads(RECORDS.read_text())) == set(CASES), f"Run: {RENEW}"


@pytest.mark.parametrize("case", CASES)
def test_the_output_is_that_of_the_revision(case, registry, folder):
    if "opengl" in case:
        from usra_bench_plugins.renderers.opengl.context import current

        try:
            current()
        except InputError as error:
            pytest.skip(str(error))
    old, new = json.loads(RECORDS.read_text()).get(case), measure(registry, *CASES[case], folder)
    assert not (text := complaint(case, old, new)), text
    assert old and old["revisions"] == new["revisions"], f"Run: {RENEW}"


def test_a_changed_output_is_recorded_only_under_a_higher_revision(registry, folder, tmp_path, monkeypatch):
    case, path = "augmentation random_conv", tmp_path / "records.json"
    path.write_text(before := RECORDS.read_text())
    component = registry.component(*case.split())
    forward = component.forward
    monkeypatch.setattr(component, "forward", lambda self, images: 0.99 * forward(self, images))
    with pytest.raises(SystemExit, match="changed its output"):
        renew(path, {case: measure(registry, *CASES[case], folder)})
    assert path.read_text() == before

    monkeypatch.setattr(component, "revision", component.revision + 1)
    renew(path, {case: (new := measure(registry, *CASES[case], folder))})
    assert json.loads(path.read_text()) == {case: new}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        registry = Registry.discover()
        renew(RECORDS, {case: measure(registry, *CASES[case], Path(name)) for case in CASES})
