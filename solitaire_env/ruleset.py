"""A game with its options chosen: the way from Python to the compiled engine."""

import importlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import gymnasium as gym
import numpy as np

from solitaire_env import engine
from solitaire_env.cards import PACK, card_name, rank_label, rank_of, read_cards
from solitaire_env.checks import one_of, whole_number
from solitaire_env.deals import LAST_DEAL
from solitaire_env.game import Game, Table
from solitaire_env.jit import F, compiled


class Ruleset:
    def __init__(self, module: str, options: Mapping[str, Any]) -> None:
        self.game = cast(Game, importlib.import_module(module))
        for name in options:
            one_of(f"a rule option of {self.game.ENV_ID}", name, self.game.OPTIONS)
        self.options = {
            name: one_of(name, options.get(name, option.default), option.choices)
            for name, option in self.game.OPTIONS.items()
        }
        self.env_id = self.game.ENV_ID
        self.cards = self.game.PACKS * len(PACK)
        self.action_count = len(self.game.ACTIONS)
        self.observation_size = self.game.OBSERVATION.itemsize // 4

    def __reduce__(self) -> tuple[Any, ...]:
        return Ruleset, (self.game.__name__, self.options)

    def kernel(self, function: F, **bindings: Any) -> F:
        return compiled(function, game=self.game, **bindings)

    @cached_property
    def blank(self) -> np.ndarray:
        """One table before the deal."""
        table = np.zeros(1, self.game.TABLE)
        table["unseen"][:, PACK] = self.game.PACKS
        for name, option in self.game.OPTIONS.items():
            table[name] = option.choices.index(self.options[name])
        return table

    def numbered_decks(self, numbers: np.ndarray | Sequence[int]) -> np.ndarray:
        decks = np.empty((len(numbers), self.cards), np.int8)
        self.kernel(engine.shuffle_decks)(decks, np.array(numbers, np.uint64))
        return decks

    def numbered_deck(self, number: Any) -> np.ndarray:
        return self.numbered_decks([whole_number("a deal number", number, 0, LAST_DEAL)])[0]

    def read_deck(self, pack: str | Iterable[str]) -> np.ndarray:
        cards = read_cards(pack)
        given, wanted = Counter(cards), Counter(PACK.tolist() * self.game.PACKS)
        if given != wanted:
            faults = [
                f"{fault}: {' '.join(card_name(card) for card in sorted(wrong.elements())[: self.cards])}"
                for fault, wrong in (("missing", wanted - given), ("surplus", given - wanted))
                if wrong
            ]
            raise ValueError(f"a pack for {self.env_id} has {self.cards} cards; {'; '.join(faults)}")
        for place, fixed in enumerate(PACK[: self.game.FIXED_CARDS]):
            if rank_of(cards[place]) != rank_of(fixed):
                found = card_name(cards[place])
                raise ValueError(f"card {place + 1} of the pack must be an Ace (rank {rank_label(fixed)}), not {found}")
        return np.array(cards, np.int8)

    def deal(self, decks: np.ndarray) -> np.ndarray:
        tables = self.blank.repeat(len(decks))
        self.kernel(engine.deal_tables)(tables, decks)
        return tables

    def sampled_decks(self, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """For each table, a deck whose hidden places hold a shuffle of the unseen cards."""
        decks = np.zeros((len(tables), self.cards), np.int8)
        self.kernel(engine.sample_decks)(tables, decks, np.empty(self.cards, np.int8), noise)
        return decks

    def play_out(self, tables: np.ndarray, decks: np.ndarray) -> None:
        """Play the tables greedily to their ends."""
        no_noise, no_record = np.zeros(len(tables), np.uint64), np.empty((len(tables), 0), np.int8)
        self.kernel(engine.play_out_tables, policy=engine.greedy)(tables, decks, no_noise, no_record)

    def legal(self, tables: np.ndarray) -> int:
        """The first table's legal actions as bits; 0 once its game has ended."""
        return self.kernel(engine.legal_single)(tables)

    def show(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tables' observations and int8 masks."""
        observations = np.empty((len(tables), self.observation_size), np.float32)
        masks = np.empty((len(tables), self.action_count), np.int8)
        self.kernel(engine.show_tables)(tables, observations, masks)
        return observations, masks

    def masks(self, tables: np.ndarray) -> np.ndarray:
        masks = np.empty((len(tables), self.action_count), np.int8)
        self.kernel(engine.write_masks)(tables, masks)
        return masks.view(np.bool_)

    def refusal(self, table: Table, action: Any) -> ValueError:
        """The error for an action that is illegal, or outside the space."""
        names = self.game.ACTIONS
        if not 0 <= action < len(names):
            return ValueError(f"action {action} is outside the action space, 0 to {len(names) - 1}")
        legal = ", ".join(f"{i} ({names[i]})" for i in np.flatnonzero(self.masks(as_array(table))).tolist())
        return ValueError(f"action {action} ({names[action]}) is illegal; the legal actions are {legal}")

    def observation_space(self) -> gym.spaces.Box:
        low, high = self.game.OBSERVATION_RANGE
        return gym.spaces.Box(low, high, (self.observation_size,), np.float32)

    def observation_parts(self) -> dict[str, slice]:
        fields = cast(Mapping[str, Any], self.game.OBSERVATION.fields)
        return {name: slice(start // 4, (start + part.itemsize) // 4) for name, (part, start) in fields.items()}


def as_array(table: Table) -> np.ndarray:
    """A copy of one table, as kernels take it."""
    return np.array(table).reshape(1).copy()
