"""What a network gave on some fixed positions. It tells the network from any other, however their code differs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

RELATIVE, ABSOLUTE = 0.01, 0.001
"""Room for rounding. A GPU's convolutions are off by about a thousandth, and bfloat16 by a few."""
NOISE_MARGIN = 4


class Numbers(NamedTuple):
    """One of a network's outputs, over several calls."""

    median: list[float]
    noise: float
    """How far the furthest call lay from that. It is 0 unless the network is noisy on purpose."""

    @classmethod
    def of(cls, calls: Sequence[np.ndarray]) -> "Numbers":
        median = np.median(calls, axis=0)
        noise = max(_size(call - median) for call in calls)
        return cls([_rounded(number) for number in median], _rounded(noise))

    def matches(self, other: "Numbers", rounding: float = 1.0) -> bool:
        """`rounding` is the share of the usual room for it that is allowed."""
        room = rounding * (ABSOLUTE + RELATIVE * _size(self.median)) + NOISE_MARGIN * self.noise
        return len(self.median) == len(other.median) and _size(np.subtract(self.median, other.median)) <= room


class Record(NamedTuple):
    logits: Numbers
    """Those of the legal actions, less their mean in each position."""
    values: Numbers
    gradients: Numbers | None = None
    """The log of each weight's gradient's size. Only an entry has them, since they tell how the network learns."""

    @classmethod
    def from_json(cls, stored: Any) -> "Record | None":
        if stored is None:
            return None
        parts = (stored[name] for name in cls._fields if name in stored)
        return cls(*(Numbers([float(word) for word in part["median"].split()], float(part["noise"])) for part in parts))

    def as_json(self) -> dict[str, Any]:
        """Each list is one text, so that it takes one line of a file that people read."""
        return {
            name: {"median": " ".join(map(str, part.median)), "noise": part.noise}
            for name, part in self._asdict().items()
            if part
        }

    def matches(self, other: "Record") -> bool:
        return all(ours.matches(theirs) for ours, theirs in zip(self, other, strict=True) if ours and theirs)


def _size(numbers: Any) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(np.square(numbers, dtype=np.float64))))


def _rounded(number: float) -> float:
    return float(f"{number:.5g}")
