"""Samples, with or without their classes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mocu.arrays import Floats, Ints

UNLABELLED = -1


@dataclass(frozen=True)
class Samples:
    values: Floats
    """(samples, features), NaN where missing."""
    labels: Ints
    """The number of each sample's class, or UNLABELLED."""
    features: tuple[str, ...]
    depths: Floats | None = None
    names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, chosen: Any) -> Self:
        numbers = np.arange(len(self))[chosen]
        return replace(
            self,
            values=self.values[numbers],
            labels=self.labels[numbers],
            depths=None if self.depths is None else self.depths[numbers],
            names=tuple(self.names[k] for k in numbers) if self.names else (),
        )

    def labelled(self) -> Self:
        return self.rows(self.labels != UNLABELLED) if (self.labels == UNLABELLED).any() else self

    def columns(self, chosen: Ints) -> Self:
        """A copy with some of the features, whose numbers ascend."""
        if len(chosen) == len(self.features):
            return replace(self, values=self.values.copy())
        features = tuple(self.features[k] for k in chosen)
        return replace(self, values=self.values[:, chosen], features=features)

    def joined(self, more: Self) -> Self:
        if not len(self):
            return more
        both = self.depths is not None and more.depths is not None
        return replace(
            self,
            values=np.vstack([self.values, more.values]),
            labels=np.concatenate([self.labels, more.labels]),
            depths=np.concatenate([self.depths, more.depths]) if both else None,
            names=self.names + more.names,
        )


def numbered(count: int, stem: str = "x") -> tuple[str, ...]:
    return tuple(f"{stem}{k}" for k in range(1, count + 1))
