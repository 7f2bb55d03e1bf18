"""What all of a trial's envs keep to: one budget of steps, and train deals of their own drawing."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from solitaire_agents.benchmarking.tracks import Track
from solitaire_env.core.errors import InputError

MOST_IDLE_CALLS, MOST_IDLE_STEPS = 2**15, 2**21
"""How long spent envs stand still: longer than any rollout, and short enough that an endless loop soon fails."""
_ONE_PROCESS = "a trial's envs cannot go to another process, whose steps would not count: use a batch"


class Budget:
    def __init__(self, track: Track, on_steps: Callable[[int], Any]) -> None:
        self.used = 0
        self._track = track
        self._on_steps = on_steps
        self._idle_calls = 0
        self._idle_steps = 0
        self._process = os.getpid()
        self._counting = threading.Lock()

    @property
    def left(self) -> int:
        return 0 if self._idle_calls else self._track.steps - self.used

    def idle_if_spent(self, steps: int) -> bool:
        """Count these steps as idle if they do not fit, and return whether the env must then only pretend to take them.

        SB3's `learn` can stop only at a rollout's end.
        """
        if steps <= self.left or self._idle_calls >= MOST_IDLE_CALLS or self._idle_steps >= MOST_IDLE_STEPS:
            return False
        self._idle_calls += 1
        self._idle_steps += steps
        return True

    def spend(self, steps: int, take: Callable[..., Any], *arguments: Any) -> Any:
        """Take the steps, if the budget has them. Those that are refused for another cause cost nothing."""
        if os.getpid() != self._process:  # A forked one, which has a copy of the count.
            raise InputError(_ONE_PROCESS)
        with self._counting:
            if steps > self.left:
                raise InputError(
                    f"{self._track.name} allows {self._track.steps:,} steps a seed, and {self.left:,} are left, "
                    f"not {steps:,}: stop by trial.steps_left"
                )
            result = take(*arguments)
            self.used += steps
        self._on_steps(steps)
        return result

    def __deepcopy__(self, memo: Any) -> "Budget":
        return self  # A copy of an env draws on the same budget.

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)


def check_reset(options: Mapping[str, Any] | None) -> None:
    for name in options or ():
        if name != "reset_mask":
            raise InputError(f"a track's envs draw their own train deals, so reset takes no {name!r}")
