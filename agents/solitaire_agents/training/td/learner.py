"""The value learner: TD(λ) on the ends of turns, from the network's own games, for any game with features."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, cast

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass
from threadpoolctl import threadpool_limits

from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import WON
from solitaire_agents.search.endings import new_turn, value_kernel
from solitaire_agents.search.lookahead import Endgame
from solitaire_agents.search.value_network import Features, Layers
from solitaire_agents.training.run.config import STRICT, Amount, Count, Positive, RunConfig, Share, Whole
from solitaire_agents.training.run.learning import Learner
from solitaire_agents.training.td.checking import check_features
from solitaire_agents.training.td.descent import Descent, new_layers
from solitaire_agents.training.td.self_play import Games, lambda_returns, play_turns
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.jit import compiled

ENDGAME_BUDGET = 2000


@dataclass(frozen=True, config=STRICT)
class TDConfig(RunConfig):
    NETWORK: ClassVar = ("width",)

    width: Annotated[Count, Field(le=4096)] = 128
    n_games: Annotated[Count, Field(le=2**14)] = 128
    turn_positions: Annotated[Count, Field(le=2**14)] = 32
    exploration: Share = 0.005
    shaped_games: Whole = 3000
    td_lambda: Share = 0.7
    batch_size: Annotated[Count, Field(le=2**17)] = 1024
    learning_rate: Positive = 2e-3
    final_learning_rate: Amount = 0.0
    weight_decay: Amount = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        if kit_for(self.ruleset()).features is None:
            raise InputError(f"the td learner needs features, and {self.ruleset().env_id}'s kit has none")


class TDLearner(Learner):
    Config = TDConfig
    COUNTS = ("decisions", "games")
    METRICS = ("learning_rate", "value_loss")
    SEARCH_MARGIN = 1.0

    def __init__(
        self,
        config: TDConfig,
        parts: dict[str, Any],
        pool: np.ndarray,
        counts: dict[str, int],
        seed: np.random.SeedSequence,
    ) -> None:
        self.config, self.counts, self._pool, self._rng = config, counts, pool, np.random.default_rng(seed)
        self._ruleset = ruleset = config.ruleset()
        self._features = cast(Features, kit_for(ruleset).features)  # The config has checked that there are some.
        if hasattr(ruleset.game, "KIT"):
            check_features(ruleset, self._features)
        layers = new_layers(self._features, config.width, self._rng)
        self._descent = Descent(ruleset, self._features, layers, config.weight_decay)
        self._turn = new_turn(ruleset, self._features, layers, config.turn_positions, self.SEARCH_MARGIN)
        self._endgame = Endgame(ruleset, self._features, ENDGAME_BUDGET)

    @contextmanager
    def learning(self) -> Iterator[None]:
        with threadpool_limits(1), np.errstate(over="ignore", invalid="ignore"):  # The trainer reports divergence.
            yield

    def update(self, done: float) -> dict[str, float]:
        config = self.config
        games, won, placed = self._play()
        # A new network never wins, so at first a lost game is worth something for its cards.
        is_new = not config.start_from and self.counts["games"] < config.shaped_games
        shaping = 1 - self.counts["games"] / config.shaped_games if is_new else 0.0
        outcomes = np.maximum(won, shaping * (placed / self._ruleset.cards) ** 2)
        compiled(lambda_returns)(games, outcomes, config.td_lambda, targets := np.zeros_like(games.chances))
        filled = self._rng.permutation(np.flatnonzero(np.arange(targets.shape[1]) < games.turns[:, None]))
        if not len(filled):
            raise InputError("no game turned up a card: check turns_up in the game's features")

        rate = config.learning_rate + done * (config.final_learning_rate - config.learning_rate)
        losses = [
            self._descent.fit(games.afterstates.take(rows), targets.take(rows).clip(0, 1), rate)
            for rows in np.array_split(filled, max(len(filled) // config.batch_size, 1))
        ]
        self.counts = {"decisions": self.counts["decisions"] + len(filled), "games": self.counts["games"] + len(won)}
        return {"train_win_rate": float(won.mean()), "learning_rate": rate, "value_loss": float(np.mean(losses))}

    def steps_an_update(self) -> int:
        return self.config.n_games * self._ruleset.cards

    def largest_weight(self) -> float:
        return float(np.max([np.abs(array).max() for array in self._descent.layers]))

    def describe_input(self) -> dict[str, Any]:
        return {"observation": str(self._features)}

    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        arrays = {name: array.copy() for name, array in self._arrays(with_optimiser).items()}
        return arrays | ({"adam/updates": np.array(self._descent.updates)} if with_optimiser else {})

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self._descent.updates = int(arrays.get("adam/updates", 0))
        for name, array in self._arrays("adam/updates" in arrays).items():
            array[...] = arrays[name]

    def _arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        descent = self._descent
        sets: dict[str, Layers] = (
            {"adam/mean/": descent.means, "adam/square/": descent.squares} if with_optimiser else {}
        )
        sets[""] = descent.layers
        return {prefix + name: array for prefix, layers in sets.items() for name, array in layers._asdict().items()}

    def _play(self) -> tuple[Games, np.ndarray, np.ndarray]:
        """Return the games, whether each was won, and the cards that it placed before its endgame."""
        ruleset, count = self._ruleset, self.config.n_games
        decks = ruleset.numbered_decks(random_train_deals(self._rng, count), self._pool)
        tables, shape = ruleset.deal(decks), (count, ruleset.cards)
        chances, best_chances = np.zeros((2, *shape), np.float32)
        games = Games(np.empty(shape, tables.dtype), chances, best_chances, np.zeros(count, np.int64))
        seeds = self._rng.integers(2**64, size=count, dtype=np.uint64)
        value_kernel(ruleset, self._features, play_turns)(
            self._turn, tables, decks, seeds, self.config.exploration, games
        )
        won, endgames = is_won(tables), np.flatnonzero(~tables["unseen"].any(axis=1))
        won[endgames] = self._endgame.solve(tables.take(endgames), decks[endgames]).verdicts == WON
        return games, won, tables["foundation_cards"]


LEARNER = TDLearner
