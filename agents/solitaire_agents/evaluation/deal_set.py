"""A set of places in a list of deals, at one bit a deal, so that long lists take little memory."""

import numpy as np


class DealSet:
    def __init__(self, size: int) -> None:
        self.size = size
        self._bits = np.zeros(-(-size // 8), np.uint8)

    def add(self, start: int, flags: np.ndarray) -> None:
        """Add the places, counted from `start`, whose flags are true."""
        packed = np.packbits(np.concatenate([np.zeros(start % 8, np.bool_), flags]))
        self._bits[start // 8 : start // 8 + len(packed)] |= packed

    def __len__(self) -> int:
        return int(np.bitwise_count(self._bits).sum())

    def count_outside(self, other: "DealSet") -> int:
        return int(np.bitwise_count(self._bits & ~other._bits).sum())

    def flags(self) -> np.ndarray:
        return np.unpackbits(self._bits, count=self.size).view(np.bool_)
