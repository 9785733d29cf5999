"""What a back end needs to know: models in fixed blocks, and how to evaluate one block."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats

ANCESTOR = "ancestor of the model"
"""The key in `Block.data` of a number that related draws share."""
BLOCK_BYTES = 1 << 24
BLOCK_SECONDS = (0.01, 5.0)
"""A block should take long enough to hide its overhead, and be little to lose in a crash."""


@dataclass(frozen=True)
class Block:
    """Consecutive models, evaluated."""

    start: int
    """The number of its first model."""
    log_prior: Floats
    """(models,), up to a constant that all blocks share."""
    rows: Floats
    """(models, width), in the form that the problem's decision reads."""
    best: Floats
    """(models,): the least cost that each model would allow if it were known to be true."""
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Whatever else the kind wants kept, such as parameters or likelihoods."""

    @classmethod
    def of(cls, data: Mapping[str, NDArray[Any]]) -> Self:
        """Models without costs, for the likelihoods of their parameters."""
        unused = np.zeros(len(next(iter(data.values()))))
        return cls(0, unused, unused, unused, data)

    def __len__(self) -> int:
        return len(self.log_prior)


class Workload(ABC):
    """Travels to the actors by value, so it must hold its data and not name local files.

    Random draws depend on a seed and the block's number, so the back end changes no result.
    """

    name: str = "study"
    """As answers and the dashboard show it."""
    models: int
    """How many there are."""
    block_size: int
    """Models in one unit of work."""
    model_bytes: int
    """Memory that one evaluated model takes."""
    model_seconds: float = 0.0
    """Rough time to evaluate one model on one core."""
    notice: str | None = None
    """Confirmation before the work starts, such as why it will be an estimate."""
    too_large: str = "Use fewer models or operators."
    """What to do if the models do not fit the memory."""

    @property
    def blocks(self) -> int:
        """How many there are."""
        return -(-self.models // self.block_size)

    @property
    def checkpointed(self) -> bool:
        """Whether a block is dearer to evaluate again than to keep on disk during a run."""
        return self.block_size * self.model_seconds >= BLOCK_SECONDS[0] / 2

    def span(self, block: int) -> range:
        """The numbers of a block's models."""
        return range(block * self.block_size, min((block + 1) * self.block_size, self.models))

    def read(self, block: int) -> Any:
        """Input too large to travel whole: read by the coordinator, and passed to `evaluate`."""
        return None

    @abstractmethod
    def evaluate(self, block: int, source: Any) -> Block:
        """Compute one block. Several threads may call this at once."""

    def fingerprint(self) -> str | None:
        """Text that changes whenever any block would; None keeps the blocks out of the cache."""
        return None

    def probe(self, models: range) -> Floats:
        """The rows of part of a block: to find a model that kills its process, or whose costs
        depend on its neighbours."""
        raise NotImplementedError

    def culprit(self, models: range) -> str:
        """Name models for an error message. They are counted from 1."""
        first, last = models[0] + 1, models[-1] + 1
        return f"model {first}" if first == last else f"one of models {first} to {last}"


def can_probe(workload: Workload) -> bool:
    return type(workload).probe is not Workload.probe


def product_block_size(radices: Sequence[int], ideal: int) -> int:
    """The largest product of trailing radices that is at most `ideal`."""
    size = 1
    for radix in reversed(radices):
        if size * radix > ideal:
            break
        size *= radix
    return size


def ideal_block_size(models: int, model_bytes: int, model_seconds: float) -> int:
    """Aim at 64 blocks, within the bounds on a block's time and memory."""
    shortest, longest = (seconds / max(model_seconds, 1e-12) for seconds in BLOCK_SECONDS)
    size = min(float(np.clip(models / 64, shortest, longest)), BLOCK_BYTES / model_bytes, models)
    return max(1, int(size))
