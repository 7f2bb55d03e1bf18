"""A game that `evaluate` has set inside an env, where no wrapper can drop or change its deal."""

from dataclasses import dataclass, field

from solitaire_env.starts import Games


@dataclass
class Recording:
    game: Games | None = None
    actions: list[int] = field(default_factory=list)
    """Those that have reached the game."""
    is_on: bool = False

    def begin(self) -> Games | None:
        """The game for a reset to start, if any. A wrapper may reset twice, so only a step uses the game up."""
        game = None if self.actions else self.game
        self.is_on = game is not None
        return game
