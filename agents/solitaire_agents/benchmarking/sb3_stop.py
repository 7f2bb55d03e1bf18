"""Ends SB3's `learn` at the budget. It rounds its steps up to whole rollouts, and gives an env no way to stop it."""

import inspect
from typing import Any


class LearnStopper:
    """SB3 drops a step for which its callback returns False, and `learn` then returns. This makes it do so, once."""

    def __init__(self) -> None:
        self._is_used_up = False

    def stops(self) -> bool:
        """Whether the step that is being taken belongs to a rollout, which will now end with it."""
        callback = None if self._is_used_up else _rollouts_callback()
        if callback is None:
            return False

        def stop() -> bool:
            del callback.on_step  # The class's own is back in force.
            self._is_used_up = True
            return False

        callback.on_step = stop
        return True


def _rollouts_callback() -> Any:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "on_step":  # A callback's own games are not part of the rollout.
        if frame.f_code.co_name == "collect_rollouts":
            callback = frame.f_locals.get("callback")
            return callback if hasattr(callback, "on_step") else None
        frame = frame.f_back
    return None
