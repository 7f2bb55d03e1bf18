"""Measures the win rate of training episodes without favouring the short ones."""

import numpy as np

MIN_EPISODES = 200
"""The fewest episodes that a win rate is computed from. Their standard error is at most 3.5 percentage points."""
_RUNNING = -1


class TrainingWinRate:
    """Measures the training win rate. An episode counts only when every episode that started before it has ended.

    Losses usually end sooner than wins, so the episodes that *end* during an update are a biased sample. The order in
    which episodes *start* does not depend on their results.
    """

    def __init__(self, n_envs: int) -> None:
        self._results = [_RUNNING] * n_envs
        """1 for a win and 0 for a loss, in the order in which the episodes started."""
        self._current = np.arange(n_envs)
        """The index in `_results` of each env's episode."""
        self._counted = 0
        """How many of the first `_results` have been part of a win rate already."""

    def add(self, envs: np.ndarray, won: np.ndarray) -> None:
        """Record the results of the episodes that have just ended in these envs, and start their next episodes."""
        for index, result in zip(self._current[envs].tolist(), won.tolist(), strict=True):
            self._results[index] = int(result)
        self._current[envs] = len(self._results) + np.arange(len(envs))
        self._results += [_RUNNING] * len(envs)

    def measure(self) -> float | None:
        """Return the win rate of the episodes that have settled since the last call.

        An episode has settled once it has ended, and so has every episode that started before it. If fewer than
        `MIN_EPISODES` are new, the most recent earlier ones make up the number. Return None if none are new, or if
        fewer than `MIN_EPISODES` have settled in all.
        """
        settled = int(self._current.min())
        if settled < MIN_EPISODES or settled == self._counted:
            return None
        rate = float(np.mean(self._results[min(self._counted, settled - MIN_EPISODES) : settled]))
        dropped = settled - MIN_EPISODES
        del self._results[:dropped]
        self._current -= dropped
        self._counted = settled - dropped
        return rate
