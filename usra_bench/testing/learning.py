"""The checks of augmentations, preprocessors, stems, encoders, necks, agents and losses."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from usra_bench.contracts.learning import Agent, Objective, flatten
from usra_bench.errors import InputError
from usra_bench.testing.host import ACTION_SIZE, ROWS, random_images
from usra_bench.testing.modules import (
    SHARED_CHECKS,
    ModuleTrial,
    Outputs,
    gradients,
    require_gradients,
    require_same,
    require_shape,
)
from usra_bench.testing.trial import Breach, require
from usra_bench.training.freezing import trains_preprocessor
from usra_bench.training.model import STANDARD_PARTS, check_trains, within
from usra_bench.training.rehearsal import Accesses

ROUNDING = 1e-4


class AugmentationTrial(ModuleTrial):
    checks = (*SHARED_CHECKS, "rows", "stack")

    def prepare(self) -> None:
        self.inputs = {"images": random_images(ROWS, self.channels, self.rendered_size)}

    def bind(self, module: Any, inputs: Any) -> Callable[[], Outputs]:
        return lambda: {"output": module(inputs["images"])}

    def check_shapes(self) -> None:
        """A loss may fold two observations into a row, to give them the same draw."""
        size = self.image_size
        for channels in (self.channels, 2 * self.channels):
            output = self.fresh()(random_images(ROWS, channels, self.rendered_size))
            require_shape("output", output, (ROWS, channels, size, size))

    def check_range(self) -> None:
        _require_unit_range(self.fresh(), self.inputs["images"])

    def check_rows(self) -> None:
        module, copies = self.fresh(), self.inputs["images"][:1].repeat(16, 1, 1, 1)
        outputs = [module(copies.clone()) for _ in range(4)]
        is_random = not all(_close(output, outputs[0]) for output in outputs)
        rows_differ = not all(_close(output, output[:1]) for output in outputs)
        require(rows_differ or not is_random, "it makes one draw for the whole batch, not one for each row")

    def check_stack(self) -> None:
        still = self.inputs["images"][:, :3].repeat(1, 3, 1, 1)
        stacks = self.fresh()(still).unflatten(1, (-1, 3))
        require(_close(stacks, stacks[:, :1]), "it treats the images of one row differently")


class PreprocessorTrial(ModuleTrial):
    checks = ("shapes", "range", "inputs", "seeding", "saving", "rows")

    def prepare(self) -> None:
        self.inputs = {"images": random_images(ROWS, 3, self.image_size)}

    def bind(self, module: Any, inputs: Any) -> Callable[[], Outputs]:
        return lambda: {"output": module(inputs["images"])}

    def check_shapes(self) -> None:
        module, images = self.fresh(), self.inputs["images"]
        output = module(images.clone())
        require(getattr(output, "ndim", 0) == 4, "its output must be [batch, channels, size, size]")
        shape = (output.shape[1], output.shape[2], output.shape[2])
        require_shape("output", output, (ROWS, *shape))
        require_shape("output in evaluation", module.eval()(images[:1].clone()), (1, *shape))

    def check_range(self) -> None:
        _require_unit_range(self.fresh(), self.inputs["images"])

    def check_rows(self) -> None:
        module = self.fresh().eval()
        _require_own_rows(module, module, self.inputs["images"])


class PerceptionTrial(ModuleTrial):
    """A stem, an encoder or a neck."""

    checks = (*SHARED_CHECKS, "gradients", "rows")

    def prepare(self) -> None:
        self.inputs = {"input": self.input_of(self.kind)}
        self.context["input_shape"] = tuple(self.inputs["input"].shape[1:])

    def bind(self, module: Any, inputs: Any) -> Callable[[], Outputs]:
        return lambda: {"output": module(inputs["input"])}

    def check_shapes(self) -> None:
        module, x = self.fresh(), self.inputs["input"]
        output = module(x.clone())
        require(isinstance(output, Tensor), f"its output must be a tensor, not {type(output).__name__}")
        forms = {4: "[batch, channels, height, width]"} | ({} if self.kind == "stem" else {2: "[batch, n]"})
        require(output.ndim in forms, f"its output must be {' or '.join(forms.values())}, not {output.shape}")
        require_shape("output", output, (ROWS, *output.shape[1:]))
        require_shape("output for one row", module.eval()(x[:1].clone()), (1, *output.shape[1:]))

    def check_gradients(self) -> None:
        module, x = self.fresh(), self.inputs["input"].clone().requires_grad_()
        total = module(x.clone()).square().sum()
        # Nothing comes before a stem, and a neck may hold layers that only a loss calls.
        require_gradients(total, [] if self.kind == "stem" else [("its input", x)])
        (gradients if self.kind == "neck" else require_gradients)(total, module.named_parameters())

    def check_rows(self) -> None:
        module = self.fresh().eval()
        _require_own_rows(module, module, self.inputs["input"])


class AgentTrial(ModuleTrial):
    checks = (*SHARED_CHECKS, "gradients", "rows")

    def prepare(self) -> None:
        has_images = "images" in self.method.architectures[self.owner].observation
        features = flatten(self.input_of("agent")) if has_images else torch.randn(ROWS, 2 * ACTION_SIZE)
        # Some readings follow the images' features. Their values do not matter here.
        architecture, parts = self.method.architectures[self.owner], {"images": slice(0, features.shape[1])}
        if has_images and architecture.read != {"images"}:
            parts = self.model.contexts[self.owner]["feature_parts"]
            features = pad(features, (0, self.model.contexts[self.owner]["feature_size"] - features.shape[1]))
        self.inputs = {"features": features, "action": 2 * torch.rand(ROWS, ACTION_SIZE) - 1}
        self.context |= {"feature_size": features.shape[1], "feature_parts": parts}

    def bind(self, module: Any, inputs: Any) -> Callable[[], Outputs]:
        features, action = inputs["features"], inputs["action"]
        return lambda: {
            "exploring action": module.act(features, explore=True),
            "mean action": module.act(features, explore=False),
            "Q": module.critic(features, action),
            "next value": (value := module.next_value(features, features, module.critic)),
            **dict(
                zip(
                    ("TD loss", "TD estimate"), module.td_error(features, action, value.detach()), strict=True
                )
            ),
            **_named(module.policy_objective(features, features)),
        }

    def check_shapes(self) -> None:
        agent, features = self.fresh(), self.inputs["features"]
        value = agent.next_value(features, features, agent.critic)
        # Only an agent with a TD error of its own can use several samples of the next value.
        samples = () if type(agent).td_error is Agent.td_error else value.shape[1:2]
        require_shape("next value", value, (ROWS, *samples))
        outputs = self.run(agent)
        shapes = {
            "Q": (len(outputs["Q"]), ROWS),
            "next value": value.shape,
            "TD loss": (ROWS,),
            "TD estimate": (ROWS,),
        }
        for name, output in outputs.items():
            require_shape(
                name, output, (ROWS, ACTION_SIZE) if name.endswith(" action") else shapes.get(name, ())
            )

    def check_range(self) -> None:
        super().check_range()
        agent, features = self.fresh(), self.inputs["features"].repeat(16, 1)
        with torch.no_grad():
            for parameter in agent.actor.parameters():  # A new actor's outputs are small, bounded or not.
                parameter.mul_(4)
            largest = max(agent.act(features, explore=explore).abs().max() for explore in (True, False))
        require(largest <= 1, f"its actions must be in [-1, 1], and reach {largest:.3g}")

    def check_gradients(self) -> None:
        agent, features = self.fresh(), self.inputs["features"].clone().requires_grad_()
        with Accesses(dict(agent.named_parameters())) as accesses:
            outputs = self.bind(agent, self.inputs | {"features": features})()
        require_gradients(outputs["Q"].sum(), [("the features from Q", features)])
        critic = [("the features from the TD loss", features), *agent.critic.named_parameters("critic")]
        require_gradients(outputs["TD loss"].sum(), critic)
        # The objective trains all that the agent uses, but for the critic and what another loss lists.
        losses = [self.registry.component("loss", s["type"]) for s in self.method.losses.values()]
        others = {part for loss in losses for part in loss.trains} - set(STANDARD_PARTS)
        used = accesses.read - accesses.written
        rest = {
            name: parameter
            for name, parameter in agent.named_parameters()
            if (name in used or within(name, ["actor"]))
            and not within(name, others)
            and parameter not in set(agent.critic.parameters())
        }
        require_gradients(outputs["objective"], rest.items())

    def check_rows(self) -> None:
        agent = self.fresh().eval()
        _require_own_rows(agent, lambda features: agent.act(features, explore=False), self.inputs["features"])


class LossTrial(ModuleTrial):
    checks = (*SHARED_CHECKS, "gradients")

    def prepare(self) -> None:
        self.inputs = self.batch_fields()
        self.context |= self.model.contexts[self.owner] | {"networks": self.model.by_name[self.owner]}
        self.seen = self.networks(self.owner, self.fresh().trains)

    def bind(self, module: Any, inputs: Any) -> Callable[[], Outputs]:
        networks, batch = self._networks_on(inputs["rows"].device), self.batch(inputs)
        return lambda: _named(module(networks, batch))

    def after_step(self, module: Any, inputs: Any) -> Callable[[], None]:
        networks = self._networks_on(inputs["rows"].device)
        return torch.no_grad()(lambda: module.after_step(networks))

    def _networks_on(self, device: torch.device) -> Any:
        return self.seen if device.type == "cpu" else self.networks(self.owner, self.fresh().trains, device)

    def check_shapes(self) -> None:
        loss = self.fresh()
        outputs = self.run(loss)
        for name, value in outputs.items():
            require_shape(name, value, ())
        require(list(self.run(loss, seed=2)) == list(outputs), "its metrics differ from call to call")
        with torch.no_grad():
            originals = random_images(ROWS, 3 * self.method.stacked_images, self.method.image_size)
            picture = loss.eval().picture(
                self.seen, originals if trains_preprocessor(loss) else self.input_of("stem")
            )
        if picture is not None:
            require_shape("picture", picture, (3, *picture.shape[-2:]))

    def check_gradients(self) -> None:
        loss = self.fresh()
        try:
            check_trains(loss, self.model.by_name[self.owner])
        except InputError as error:
            raise Breach(str(error)) from error
        value = self.run(loss)["objective"]
        require_gradients(value, loss.named_parameters())
        moved = any(g is not None for g in gradients(value, self.seen.named_parameters()).values())
        require(
            moved or not loss.trains, f"no gradient reaches any of the parts that it `trains`: {loss.trains}"
        )


def _named(objective: Objective) -> Outputs:
    require(isinstance(objective, Objective), f"it must return an Objective, not {type(objective).__name__}")
    return {"objective": objective.value} | {f"metric `{n}`": v for n, v in objective.metrics.items()}


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, atol=ROUNDING)


def _require_unit_range(module: nn.Module, images: Tensor) -> None:
    for extreme in (images.clone(), images.round(), torch.zeros_like(images), torch.ones_like(images)):
        low, high = module(extreme).aminmax()
        in_range = low >= -ROUNDING and high <= 1 + ROUNDING
        require(in_range, f"its output must be in [0, 1], and goes from {low:.3g} to {high:.3g}")


def _require_own_rows(module: nn.Module, function: Callable[[Tensor], Tensor], x: Tensor) -> None:
    """Evaluation plays its episodes in one batch, and each must go as it would alone."""
    state = deepcopy(module.state_dict())
    together, alone = {"output": function(x.clone())[:1]}, {"output": function(x[:1].clone())}
    require_same(state, module.state_dict(), "it changes its {} in evaluation mode, and so cannot be frozen")
    require_same(together, alone, "in evaluation, a row's {} is random or depends on other rows", ROUNDING)
