"""The replay: ring buffers on the run's device, with each image stored once as bytes."""

import weakref
from collections.abc import Callable
from math import ceil, prod
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from usra_bench.contracts.learning import Batch, Steps
from usra_bench.envs.environment import READINGS
from usra_bench.envs.tasks import EPISODE_FRAMES, action_size
from usra_bench.errors import InputError
from usra_bench.specs.jobs import Run
from usra_bench.specs.method import Method
from usra_bench.training.images import stack_images
from usra_bench.training.model import vector_sizes

Layout = dict[str, tuple[tuple[int, ...], torch.dtype]]
FIRST_ORIGINALS, ORIGINALS_APART, MOST_ORIGINALS = 2048, 31, 16_384
"""A preprocessor learns from the first images of a run, and then from one in so many, up to a limit."""


class Storage(NamedTuple):
    """What a method's networks need the replay to keep."""

    features: tuple[int, ...] = (0,)
    """The shape of a fixed encoder's output for one observation."""
    image_shape: tuple[int, int, int] | None = None
    """Of the preprocessor's output, channels first."""
    originals: bool = False
    """Whether a loss trains the preprocessor."""
    references: bool = False
    """Whether the preprocessor defines a `reference`."""


def is_original_kept(observation: int) -> bool:
    return observation < FIRST_ORIGINALS or observation % ORIGINALS_APART == 0


def layout(
    method: Method,
    action_size: int,
    transitions: int,
    episodes: int,
    storage: Storage = Storage(),  # noqa: B008 (a tuple)
    task: str | None = None,
) -> Layout:
    """Returns the shape and type of each table."""
    size, rows = method.image_size + method.render_margin, transitions + episodes
    colours, side, _ = storage.image_shape or (3, *[size if "images" in method.recorded else 0] * 2)
    tables: Layout = {
        # A row for each observation.
        "images": ((rows, side, side, colours), torch.uint8),
        "stacks": ((rows, method.stacked_images), torch.int64),  # The rows of its images.
        "features": ((rows, *storage.features), torch.float32),
        **{name: ((rows, n), torch.float32) for name, n in vector_sizes(method, action_size, task).items()},
        # A row for each transition.
        "links": ((transitions, 2), torch.int64),  # Observation, next observation.
        "outcomes": ((transitions, 3 + action_size), torch.float32),  # Reward, terminated, ended, action.
    }
    if "segmentation" in method.recorded:
        tables["segmentation"] = (rows, size, size), torch.uint8
    if storage.references:
        tables["references"] = tables["images"]
    if storage.originals:
        kept = min(rows, FIRST_ORIGINALS + rows // ORIGINALS_APART, MOST_ORIGINALS)
        tables["originals"] = (kept, size, size, 3), torch.uint8
    return tables


def replay_layout(run: Run, storage: Storage) -> Layout:
    method, together = run.method, run.method.environments
    agent_steps = run.frames / run.action_repeat
    transitions = ceil(min(agent_steps, method.replay_capacity or agent_steps) / together) * together
    # Each episode has one observation more than transitions, and the oldest stack reaches further back.
    spare = transitions * run.action_repeat // EPISODE_FRAMES + 2 * together * (1 + method.stacked_images)
    return layout(method, action_size(run.task), transitions, spare, storage, run.task)


def size_in_bytes(tables: Layout) -> int:
    return sum(prod(shape) * dtype.itemsize for shape, dtype in tables.values())


def fits_on(device: torch.device, tables: Layout) -> bool:
    """Returns whether to keep the images on a GPU. The rest of its memory is for the networks."""
    return size_in_bytes(tables) < 0.6 * torch.cuda.get_device_properties(device).total_memory


def upload(destination: Tensor, values: ArrayLike | Tensor) -> None:
    """Queues a copy from the host behind the device's work, without waiting for that work."""
    if not isinstance(values, Tensor):
        values = torch.as_tensor(np.asarray(values), dtype=destination.dtype)
        values = values.pin_memory() if destination.is_cuda and values.numel() else values
    destination.copy_(values, non_blocking=destination.is_cuda)


class Replay:
    """Holds single agent steps, and makes returns over n of them when it is sampled.

    The environments step together, so a transition's successor is `environments` rows further on.
    """

    def __init__(self, tables: Layout, device: torch.device, environments: int = 1) -> None:
        on_host = device.type == "cuda" and not fits_on(device, tables)
        self.tables = {
            name: torch.as_tensor(_PinnedBytes(shape, device), device=device)
            if on_host and dtype == torch.uint8 and all(shape)
            else torch.empty(shape, dtype=dtype, device=device)
            for name, (shape, dtype) in tables.items()
        }
        self.counts = dict.fromkeys(tables, 0)
        """The rows ever written to each table. The next goes to this number modulo the table's length."""
        self.device, self.environments, self.capacity = device, environments, len(self.tables["links"])
        self._written = {n: torch.zeros((), dtype=torch.int64, device=device) for n in ("links", "originals")}
        """Two of the `counts`, where a CUDA graph can read them."""
        self.n_step: Tensor | float = 1
        self.longest_return = 1
        """The most that `n_step` will be."""
        self.discount: Tensor | float = 1.0

    def append(self, name: str, rows: list | np.ndarray | Tensor) -> None:
        table = self.tables[name]
        while len(rows):
            start = self.counts[name] % len(table)
            fitting, rows = rows[: len(table) - start], rows[len(table) - start :]
            upload(table[start : start + len(fitting)], fitting)
            self.counts[name] += len(fitting)
        if name in self._written:
            self._written[name].fill_(self.counts[name])

    def rows(self, name: str, start: int, end: int) -> Tensor:
        """Returns where a table keeps the rows from its `start`-th to before its `end`-th."""
        return torch.arange(start, end, device=self.device) % len(self.tables[name])

    @property
    def size(self) -> Tensor:
        return self._written["links"].clamp(max=self.capacity)

    def draw(self, count: int) -> Tensor:
        return torch.randint(2**62, (count,), device=self.device) % self.size

    def originals(self, count: int) -> Tensor:
        if "originals" not in self.tables:
            raise InputError("the original images are kept only for a loss that `trains` the preprocessor")
        table = self.tables["originals"]
        rows = torch.randint(2**62, (count, 1), device=self.device)
        return stack_images(table, rows % self._written["originals"].clamp(max=len(table)))

    def references(self, rows: Tensor) -> Tensor:
        if "references" not in self.tables:
            raise InputError("references are kept only for a preprocessor that defines `reference`")
        return stack_images(self.tables["references"], self.tables["stacks"][self.tables["links"][rows, 0]])

    def stacked(self, observations: Tensor) -> Tensor:
        """Returns the images of these observations."""
        return stack_images(self.tables["images"], self.tables["stacks"][observations])

    def readings(self, observations: Tensor) -> dict[str, Tensor]:
        return {
            name: table[self.tables["stacks"][observations]] / 255
            if name == "segmentation"
            else table[observations]
            for name in READINGS
            if (table := self.tables.get(name)) is not None
        }

    def observations(self, rows: Tensor) -> Tensor:
        return self.stacked(self.tables["links"][rows, 0])

    def next_observations(self, rows: Tensor) -> Tensor:
        return self.stacked(self._returns(rows)[2])

    def sample(self, rows: Tensor, observe: Callable[[Tensor], Tensor]) -> Batch:
        """Returns the batch of these rows. `observe` turns observations' rows into what the losses see."""
        now, (reward, discount, later) = self.tables["links"][rows, 0], self._returns(rows)
        return Batch(
            observation=observe(now),
            action=self.tables["outcomes"][rows, 3:],
            reward=reward,
            discount=discount,
            next_observation=observe(later),
            rows=rows,
            memory=self,
            readings=self.readings(now),
            next_readings=self.readings(later),
        )

    def sequence(self, rows: Tensor, steps: int) -> Steps:
        ahead, outcomes, valid = self._ahead(rows, steps)
        later = self.tables["links"][ahead, 1]
        images = self.stacked(later.flatten()).unflatten(0, later.shape)
        return Steps(outcomes[..., 3:], outcomes[..., 0], images, self.readings(later), valid.float())

    def _ahead(self, rows: Tensor, steps: int) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the rows [steps, batch] from each of `rows` on, their outcomes, and which are valid."""
        step = torch.arange(steps, device=self.device)[:, None]
        successors = (self._written["links"] - 1 - rows) % self.capacity // self.environments
        ahead = (rows + step.minimum(successors) * self.environments) % self.capacity
        outcomes = self.tables["outcomes"][ahead]
        ends_before = outcomes[..., 2].cumsum(0) - outcomes[..., 2]
        return ahead, outcomes, (step <= successors) & (ends_before == 0)

    def _returns(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the n-step reward, discount and next observation. An episode's end cuts a return short."""
        ahead, outcomes, valid = self._ahead(rows, self.longest_return)
        step = torch.arange(self.longest_return, device=self.device)[:, None]
        valid = valid & (step + 0.5 < self.n_step)
        length = valid.sum(0)
        last = ahead.gather(0, length[None] - 1)[0]
        reward = (valid * self.discount**step * outcomes[..., 0]).sum(0)
        discount = self.discount**length * (1 - self.tables["outcomes"][last, 1])
        return reward, discount, self.tables["links"][last, 1]

    @torch.no_grad()
    def encode_new(self, encode: Callable[[Tensor], Tensor]) -> None:
        """Gives a fixed encoder each observation that it has not yet seen."""
        end = self.counts["images"]
        self.counts["features"] = max(self.counts["features"], end - len(self.tables["images"]))
        while (start := self.counts["features"]) < end:
            self.append("features", encode(self.stacked(self.rows("images", start, min(start + 256, end)))))


class _PinnedBytes:
    """Host memory that the GPU reads in place, so that sampling stays inside the captured graph.

    A tensor made from it keeps it alive. `pin_memory` would round the size up to a power of two.
    """

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        host = torch.empty(shape, dtype=torch.uint8)
        torch.cuda.check_error(torch.cuda.cudart().cudaHostRegister(host.data_ptr(), host.numel(), 0))
        weakref.finalize(self, _unpin, host, device).atexit = False
        data = host.data_ptr(), False
        self.__cuda_array_interface__ = {"shape": shape, "typestr": "|u1", "data": data, "version": 2}


def _unpin(host: Tensor, device: torch.device) -> None:
    torch.cuda.synchronize(device)  # Queued work may still read it.
    torch.cuda.check_error(torch.cuda.cudart().cudaHostUnregister(host.data_ptr()))
