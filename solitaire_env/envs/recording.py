"""Lets `evaluate` choose the deal of an env's next episode and record its actions, whatever wrappers the env has."""

from dataclasses import dataclass, field

from solitaire_env.starts import Games


@dataclass
class Recording:
    """An episode that `evaluate` has asked an env to play, and the actions played in it so far."""

    game: Games | None = None
    """The episode's first game state and its cards in dealing order, or None if no episode has been requested."""
    actions: list[int] = field(default_factory=list)
    """The actions that have reached the innermost env."""
    is_on: bool = False
    """Whether the env is now playing the requested episode."""

    def begin(self) -> Games | None:
        """Return the requested start for a reset to use, or None if there is none or it has already been played.

        A wrapper may reset twice in a row, so the start counts as played only after a step.
        """
        game = None if self.actions else self.game
        self.is_on = game is not None
        return game
