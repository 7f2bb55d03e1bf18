"""The env of our own runs: its config chooses the deals and rewards, and it makes infos only for a callback."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_agents.games import kit_for
from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.search.depth_first import LOST, WON
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_env.core.cards import CARD_CODES, KING, PACK
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.envs.batch import Step

CANDIDATES, RENAMINGS, MAX_EMPTY_BATCHES = 4096, 4, 100
BUDGET = 1000  # Enough for nearly every position; the rest get the benefit of the doubt.
KEPT = 2**17


class Curriculum:
    """Chooses the train deals of a run, so that it can spend its time where decisions matter."""

    def __init__(self, config: PPOConfig, pool: np.ndarray, rng: np.random.Generator) -> None:
        self._config = config
        self._ruleset = config.ruleset()
        self._pool = pool
        self._rng = rng
        self._spare = np.empty((0, self._ruleset.cards), np.int8)

    def take(self, count: int) -> np.ndarray:
        empty_batches = 0
        while len(self._spare) < count:
            decks = self._choose(self._ruleset.numbered_decks(random_train_deals(self._rng, CANDIDATES), self._pool))
            self._spare = np.concatenate([self._spare, decks])
            empty_batches = 0 if len(decks) else empty_batches + 1
            if empty_batches == MAX_EMPTY_BATCHES:
                raise InputError("min_greedy_cards and hard_deals leave no deals to train on")
        decks, self._spare = np.split(self._spare, [count])
        return decks

    def _choose(self, decks: np.ndarray) -> np.ndarray:
        ruleset = self._ruleset
        least = self._config.min_greedy_cards
        share = self._config.hard_deals
        if not (least or share):
            return decks
        ends = ruleset.play_out(ruleset.deal(decks), decks)
        goes_far = ends["foundation_cards"] >= least
        if not share:
            return decks[goes_far]
        easy, lost = decks[is_won(ends)], decks[goes_far & ~is_won(ends)]
        hard = lost[kit_for(ruleset).make_solver(ruleset).solve(ruleset.deal(lost), lost).verdicts == WON]
        # Hard deals are dear to find. With its suits renamed, one is as hard, and new to the network.
        hard = np.concatenate([self._with_suits_renamed(hard) for _ in range(RENAMINGS)])
        total = min(len(hard) / share, len(easy) / (1 - share) if share < 1 else np.inf)
        chosen = [hard[: round(total * share)], easy[: round(total * (1 - share))]]
        return self._rng.permutation(np.concatenate(chosen))

    def _with_suits_renamed(self, decks: np.ndarray) -> np.ndarray:
        renamed = np.zeros(CARD_CODES, np.int8)
        renamed[PACK] = PACK.reshape(4, KING)[self._rng.permutation(4)].ravel()
        return renamed[decks]


class Blunders:
    """Uses the solver to point out blunders in training, and keeps their positions to be tried again.

    It shapes rewards and chooses where games start. The network still gets nothing but observations and masks.
    """

    def __init__(self, ruleset: Ruleset, rng: np.random.Generator) -> None:
        self._ruleset = ruleset
        self._solver = kit_for(ruleset).make_solver(ruleset, BUDGET)
        self._rng = rng
        self._tables = np.empty(KEPT, ruleset.game.TABLE)
        self._decks = np.empty((KEPT, ruleset.cards), np.int8)
        self.count = 0

    def find_lost(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """The games that can no longer be won."""
        doubtful = np.flatnonzero(~is_won(self._ruleset.play_out(tables, decks)))
        return doubtful[self._solver.solve(tables.take(doubtful), decks[doubtful]).verdicts == LOST]

    def remember(self, tables: np.ndarray, decks: np.ndarray) -> None:
        places = (self.count + np.arange(len(tables))) % KEPT
        self._tables[places], self._decks[places] = tables, decks
        self.count += len(tables)

    def recall(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        places = self._rng.integers(min(self.count, KEPT), size=count)
        return self._tables.take(places), self._decks[places]


def own_functions(config: PPOConfig, parts: dict[str, Any]) -> dict[str, Any]:
    """What a `SolitaireVecEnv` is to give in place of its own observation and reward."""
    observation = table_bytes if config.sparse else parts.get("observation")
    return {"own_observation": observation, "own_reward": parts.get("reward")}


class TrainingVecEnv(SolitaireVecEnv):
    def __init__(self, config: PPOConfig, parts: dict[str, Any], pool: np.ndarray, seed: int | None) -> None:
        super().__init__(config.settings(), config.n_envs, seed, **own_functions(config, parts))
        self._config = config
        self._curriculum = Curriculum(config, pool, self._rng)
        self.blunders = Blunders(self.ruleset, self._rng) if config.blunder_penalty else None
        self.gives_infos = "callback" in parts
        self._ended_moves = self.games = self.wins = 0
        self.shaping = 0.0
        """A lost game is worth this times the square of the share of its cards placed."""

    @property
    def moves(self) -> int:
        """All moves so far, forced ones too."""
        return self._ended_moves + int(self.batch.tables["moves"].sum())

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if self.gives_infos:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        return [self.action_masks()]  # MaskablePPO stacks this list and then reshapes it; one piece stacks fastest.

    def _step(self) -> Step:
        before = self.tables if self.blunders else self.batch.tables
        step = super()._step()
        if self.shaping:
            step.rewards[:] += (
                (step.terminated & ~step.won) * self.shaping * (step.foundation_cards / self.ruleset.cards) ** 2
            )
        if self.blunders:
            lost = self.blunders.find_lost(self.batch.tables, self.batch.decks)
            step.rewards[lost] -= self._config.blunder_penalty
            step.terminated[lost] = True
            new = lost[before["moves"][lost] > 0]  # A retry starts at move 0, and is kept already.
            self.blunders.remember(before.take(new), self.batch.decks[new])
        return step

    def _restart(self, games: np.ndarray) -> None:
        if self.blunders and self.blunders.count:
            is_retry = self._rng.random(len(games)) < self._config.retries
            tables, decks = self.blunders.recall(int(is_retry.sum()))
            tables["moves"] = 0
            self.batch.start(games[is_retry], tables, decks)
            games = games[~is_retry]
        super()._restart(games)

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        self._ended_moves += int(self.batch.tables["moves"][ended].sum())
        self.games += len(ended)
        self.wins += int(step.won.sum())
        return super()._infos(step, ended) if self.gives_infos else [{}] * self.num_envs

    def _deal(self, games: np.ndarray, options: Sequence[Mapping[str, Any]] = ()) -> None:
        decks = self._curriculum.take(len(games))
        self.batch.start(games, self.ruleset.deal(decks), decks)
        chosen = [row for row, own in enumerate(options) if own]
        if chosen:
            super()._deal(games[chosen], [options[row] for row in chosen])
