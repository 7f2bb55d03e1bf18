"""A network's *fingerprint*: its outputs on a few fixed episodes, and how two fingerprints are compared.

A weight file stores no code, so the fingerprint is how we notice that a class has been edited since it was trained.
It notices any edit that changes an output on those episodes by more than a few percent, and no other edit.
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
    absolute: float
    relative: float


TOLERANCES = {
    "log_probs": Tolerance(1e-3, 0.05),
    "values": Tolerance(1e-3, 0.03),
    "reward_changes": Tolerance(1e-5, 0.03),
    "log_losses": Tolerance(0.03, 0),
    "log_gradients": Tolerance(0.05, 0),
}
"""How far each kind of number may differ. Rounding on another processor or a GPU stays well within these limits."""
NOISE_MARGIN = 2


class Numbers(NamedTuple):
    """One kind of output, over several calls of the network."""

    median: np.ndarray
    """In float16, to keep the files small."""
    noise: float
    """The largest difference between a call and the median. It is 0 unless the network is noisy on purpose."""

    @classmethod
    def of(cls, calls: Sequence[np.ndarray]) -> "Numbers":
        # arcsinh leaves small numbers as they are, and brings huge ones into the range of float16.
        squeezed = np.arcsinh(np.nan_to_num(np.array(calls, np.float64)))
        median = np.median(squeezed, axis=0)
        return cls(median.astype("<f2"), float(f"{np.abs(squeezed - median).max(initial=0):.3g}"))

    def matches(self, other: "Numbers", tolerance: Tolerance) -> bool:
        """Return whether every number is within the tolerance of its counterpart in `other`.

        The relative tolerance applies to the number's own size or to the median size, whichever is larger. So one huge
        number cannot loosen the test for the rest.
        """
        if len(self.median) != len(other.median) or not len(self.median):
            return len(self.median) == len(other.median)
        ours, theirs = (np.sinh(numbers.median.astype(np.float64)) for numbers in (self, other))
        sizes = np.maximum(np.abs(ours), np.median(np.abs(ours)))
        noise = NOISE_MARGIN * self.noise * np.hypot(1, ours)  # The second factor undoes arcsinh.
        return bool((np.abs(ours - theirs) <= tolerance.absolute + tolerance.relative * sizes + noise).all())


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """The fingerprint of trained weights has "log_probs" and "values". That of a method has all the `TOLERANCES`."""

    state_size: int
    numbers: dict[str, Numbers]
    losses: tuple[str, ...] = ()
    """The names of a method's auxiliary losses."""

    def as_json(self) -> dict[str, Any]:
        numbers = {
            name: {"float16": base64.b64encode(own.median.tobytes()).decode(), "noise": own.noise}
            for name, own in self.numbers.items()
        }
        return {"format": FORMAT, "state_size": self.state_size, "losses": list(self.losses), "numbers": numbers}

    def matches(self, other: "StoredFingerprint") -> bool:
        """Return whether both describe the same network. One in the old format cannot be compared, so it matches."""
        if isinstance(other, OldRecord):
            return True
        if (self.state_size, self.losses, self.numbers.keys()) != (
            other.state_size,
            other.losses,
            other.numbers.keys(),
        ):
            return False
        return all(own.matches(other.numbers[name], TOLERANCES[name]) for name, own in self.numbers.items())


StoredFingerprint: TypeAlias = Fingerprint | OldRecord


def read_fingerprint(stored: Any) -> StoredFingerprint | None:
    """Read a fingerprint of either format from its JSON. Files from before release 1.5 have none."""
    if stored is None:
        return None
    if "format" not in stored:
        return OldRecord.from_json(stored)
    check_format("the network's fingerprint", stored["format"], FORMAT)
    numbers = {
        name: Numbers(np.frombuffer(base64.b64decode(own["float16"]), "<f2"), float(own["noise"]))
        for name, own in stored["numbers"].items()
    }
    return Fingerprint(int(stored["state_size"]), numbers, tuple(stored["losses"]))


def are_same_method(stored: Any, other: Any) -> bool:
    """Compare the JSON of two methods' fingerprints. A run that stored none is taken to match."""
    ours, theirs = read_fingerprint(stored), read_fingerprint(other)
    return ours is None or theirs is None or ours.matches(theirs)
