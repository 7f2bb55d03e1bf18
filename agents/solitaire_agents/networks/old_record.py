"""Format 1 of a network's fingerprint, which release 1.5 stored. New files have the format in fingerprint.py.

Format 1 holds the network's outputs on 35 unrelated positions. Two fingerprints are compared by the root mean square of
their differences.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

RELATIVE, ABSOLUTE = 0.01, 0.001
"""The tolerance for rounding errors."""
NOISE_MARGIN = 4


class OldNumbers(NamedTuple):
    """One kind of output: its median over several calls, and how far the furthest call lay from the median."""

    median: list[float]
    noise: float

    def matches(self, calls: Sequence[Any]) -> bool:
        found = np.median(calls, axis=0)
        tolerance = ABSOLUTE + RELATIVE * _root_mean_square(self.median) + NOISE_MARGIN * self.noise
        return len(self.median) == len(found) and _root_mean_square(self.median - found) <= tolerance


class OldRecord(dict[str, OldNumbers]):
    """A fingerprint (a network's outputs on fixed positions) in the format of release 1.5.

    The keys are "logits", "values" and, in a benchmark entry, "gradients".
    """

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "OldRecord":
        return cls(
            (name, OldNumbers([float(word) for word in numbers["median"].split()], float(numbers["noise"])))
            for name, numbers in stored.items()
        )

    def as_json(self) -> dict[str, Any]:
        return {name: {"median": " ".join(map(str, own.median)), "noise": own.noise} for name, own in self.items()}

    def matches(self, other: Any) -> bool:
        """Return whether two fingerprints describe the same network. Return True if `other` is in the new format."""
        shared = self.keys() & other.keys() if isinstance(other, OldRecord) else ()
        return all(self[name].matches([other[name].median]) for name in shared)


def _root_mean_square(numbers: Any) -> float:
    return float(np.sqrt(np.mean(np.square(numbers, dtype=np.float64))))
