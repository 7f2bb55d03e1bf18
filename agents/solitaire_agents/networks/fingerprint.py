"""A network's *fingerprint*: its outputs on a few fixed episodes, and how two fingerprints are compared.

A weight file stores no code, so the fingerprint is how we notice that a class has been edited since it was trained.
Comparing fingerprints notices any edit that changes an output on those episodes by more than a few percent, and no
other edit.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from solitaire_agents.networks.old_record import OldRecord
from solitaire_env.core.files import check_format

FORMAT = 2


class Tolerance(NamedTuple):
    """How far an output may differ from its stored value and still match.

    The limit is `absolute`, plus the larger of two shares: of the output's own magnitude, and of the median magnitude
    of all the outputs of its kind.
    """

    absolute: float
    of_own_size: float
    of_median_size: float = 0


TOLERANCES = {
    "log_probs": Tolerance(1e-3, 0.05, 0.05),
    "values": Tolerance(1e-3, 0.03, 0.03),
    "reward_changes": Tolerance(1e-5, 0.03, 0.03),
    "loss": Tolerance(1, 0.03),
    "gradients": Tolerance(1, 0.05),
}
"""The tolerance of each kind of number. Rounding on another processor or on a GPU stays well within it."""
LOSS_UNIT, GRADIENT_UNIT = 1e-7, 1e-5
"""Losses and gradient norms are measured in these units, below which rounding errors decide them."""
LARGEST_NOISE_MARGIN, TYPICAL_NOISE_MARGIN = 2, 2.5


class Numbers(NamedTuple):
    """A summary of one kind of output, such as the values, over several calls of the network on the same episodes.

    `largest_noise` and `typical_noise` are 0 unless the outputs vary from call to call.
    """

    median: np.ndarray
    """The median over the calls, after arcsinh. It is in float16, to keep the files small."""
    largest_noise: float
    """The largest difference between a call and the median."""
    typical_noise: float
    """The root mean square of those differences."""

    @classmethod
    def of(cls, calls: Sequence[np.ndarray]) -> "Numbers":
        # arcsinh leaves small numbers as they are, and brings huge ones into the range of float16.
        squeezed = np.arcsinh(np.nan_to_num(np.array(calls, np.float64)))
        median = np.median(squeezed, axis=0)
        deviations = np.abs(squeezed - median)
        noises = deviations.max(), np.sqrt(np.mean(deviations**2))
        return cls(median.astype("<f2"), *(float(f"{noise:.3g}") for noise in noises))

    def matches(self, other: "Numbers", tolerance: Tolerance) -> bool:
        """Return whether every number is within the tolerance of its counterpart, or noise explains the excess.

        The tolerance depends on the median size instead of the mean, so one huge number cannot loosen it for the rest.
        """
        if len(self.median) != len(other.median):
            return False
        ours, theirs = (np.sinh(numbers.median.astype(np.float64)) for numbers in (self, other))
        sizes = np.abs(ours)
        relative = np.maximum(tolerance.of_own_size * sizes, tolerance.of_median_size * np.median(sizes))
        excess = (np.abs(ours - theirs) - tolerance.absolute - relative).clip(min=0)
        excess /= np.hypot(1, ours)  # The noises were measured after arcsinh, and this is its slope.
        is_each_explained = excess.max() <= LARGEST_NOISE_MARGIN * self.largest_noise
        return bool(is_each_explained and np.sqrt(np.mean(excess**2)) <= TYPICAL_NOISE_MARGIN * self.typical_noise)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """A network's outputs on a few fixed episodes, stored so that a later edit to its class can be noticed.

    The fingerprint of a training method uses fixed weights instead of trained ones, and adds losses and gradient norms.
    """

    state_size: int
    numbers: dict[str, Numbers]
    """Each key is one of the `TOLERANCES`, and may be followed by a space and a name, as in "loss forecast"."""

    def as_json(self) -> dict[str, Any]:
        numbers = {
            name: {"float16": base64.b64encode(median.tobytes()).decode(), "noise": noises}
            for name, (median, *noises) in self.numbers.items()
        }
        return {"format": FORMAT, "state_size": self.state_size, "numbers": numbers}

    def matches(self, other: "StoredFingerprint") -> bool:
        """Return whether two fingerprints describe the same network. Return True if `other` is in the old format."""
        if isinstance(other, OldRecord):
            return True
        if (self.state_size, self.numbers.keys()) != (other.state_size, other.numbers.keys()):
            return False
        return all(own.matches(other.numbers[name], TOLERANCES[name.split()[0]]) for name, own in self.numbers.items())


StoredFingerprint: TypeAlias = Fingerprint | OldRecord


def read_fingerprint(stored: Any) -> StoredFingerprint | None:
    """Read a fingerprint of either format from its JSON. Return None for None, as in files from before release 1.5."""
    if stored is None:
        return None
    if "format" not in stored:
        return OldRecord.from_json(stored)
    check_format("the network's fingerprint", stored["format"], FORMAT)
    numbers = {
        name: Numbers(np.frombuffer(base64.b64decode(own["float16"]), "<f2"), *map(float, own["noise"]))
        for name, own in stored["numbers"].items()
    }
    return Fingerprint(int(stored["state_size"]), numbers)


def are_same_method(stored: Any, other: Any) -> bool:
    """Return whether two training methods' fingerprints, given as JSON, match. Return True if either is None."""
    ours, theirs = read_fingerprint(stored), read_fingerprint(other)
    return ours is None or theirs is None or ours.matches(theirs)
