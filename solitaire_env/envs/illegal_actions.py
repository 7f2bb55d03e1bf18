"""Warns when a policy that ignores the action mask uses up an episode's steps on illegal actions."""

import warnings

MANY_ILLEGAL_ACTIONS = 20
"""A single env warns if an unfinished episode is reset after this many illegal actions. Env checkers try fewer."""


class WarnsOfIllegalActions:
    """A mixin that warns, at most once per env, that illegal actions caused an episode to be truncated."""

    _has_warned = False

    def _warn_of_illegal_actions(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            # The text and the location never vary, so Python shows one warning for all the envs of a process.
            warnings.warn(
                "an episode was truncated because the policy kept choosing illegal actions, which the env ignores. "
                "Choose only among the actions that the action mask, info['action_mask'], allows. Plain PPO and DQN "
                "ignore the mask: use sb3_contrib.MaskablePPO, and pass action_masks= to its predict method.",
                stacklevel=1,
            )
