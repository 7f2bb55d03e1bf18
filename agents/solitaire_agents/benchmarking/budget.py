"""Enforces the benchmark's limits on one seed's envs: they share a step budget, and they draw their own deals."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from solitaire_agents.benchmarking.tracks import Track
from solitaire_env.core.errors import InputError

MOST_IDLE_CALLS, MOST_IDLE_STEPS = 2**15, 2**21
"""How many `step` calls, and env steps, are ignored once the budget is spent. After that, `step` raises `InputError`.

The limits are longer than any rollout, and short enough that an endless training loop soon fails.
"""
_ONE_PROCESS = (
    "a trial's envs cannot be used in another process, because their steps would not be counted there. "
    "Use trial.make_vec or trial.make_sb3_vec_env, which step many envs in this process."
)


class Budget:
    """Counts the steps that all the envs of one benchmark seed take, and keeps the total within the step budget."""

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
        """Return whether the env should ignore this `step` call and make no move, because `steps` exceeds the budget.

        SB3's `learn` can stop only at the end of a rollout, so raising an error at once would lose the model.
        """
        if steps <= self.left or self._idle_calls >= MOST_IDLE_CALLS or self._idle_steps >= MOST_IDLE_STEPS:
            return False
        self._idle_calls += 1
        self._idle_steps += steps
        return True

    def spend(self, steps: int, take: Callable[..., Any], *arguments: Any) -> Any:
        """Call `take(*arguments)`, which steps an env, and charge `steps` to the budget unless the call raises."""
        if os.getpid() != self._process:  # A forked process has its own copy of the count.
            raise InputError(_ONE_PROCESS)
        with self._counting:
            if steps > self.left:
                raise InputError(
                    f"{self._track.name} allows {self._track.steps:,} steps per seed. This call needs {steps:,}, "
                    f"but {self.left:,} are left. Check trial.steps_left before each step."
                )
            result = take(*arguments)
            self.used += steps
        self._on_steps(steps)
        return result

    def __deepcopy__(self, memo: Any) -> "Budget":
        return self  # A copy of an env shares the original's budget.

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)


def check_reset(options: Mapping[str, Any] | None) -> None:
    """Reject any `reset` option that would let a benchmarked method choose its deals."""
    for name in options or ():
        if name != "reset_mask":
            raise InputError(
                f"reset does not accept the option {name!r} in a benchmark, because a trial's envs draw their own "
                "train deals. Remove that option."
            )
