"""The arguments that single and vector envs share, and how their games start."""

from collections.abc import Iterable, Mapping, Sized
from itertools import islice
from typing import Any

import numpy as np

from solitaire_env.core.checks import MAX_LISTED_DEALS, one_of, whole_number
from solitaire_env.core.deals import LAST_DEAL
from solitaire_env.core.errors import InputError
from solitaire_env.core.observer import Observer
from solitaire_env.core.ruleset import Ruleset

CARD_REWARDS = {"cards": 1 / 52, "win": 0.0}
RENDER_MODES = ["ansi", "rgb_array", "human"]
METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 4}
_ARGUMENTS = ["reward", "on_illegal", "skip_forced", "render_mode", "observation", "deals"]


class Settings:
    def __init__(self, game: str, **options: Any) -> None:
        rule_names = Ruleset(game, {}).options
        for name in options:
            one_of("an option", name, [*rule_names, *_ARGUMENTS])
        self.ruleset = Ruleset(game, {name: options.pop(name) for name in rule_names if name in options})
        self.card_reward = CARD_REWARDS[one_of("reward", options.get("reward", "cards"), CARD_REWARDS)]
        self.strict = one_of("on_illegal", options.get("on_illegal", "ignore"), ["ignore", "raise"]) == "raise"
        self.skip_forced = one_of("skip_forced", options.get("skip_forced", False), [False, True])
        self.render_mode = one_of("render_mode", options.get("render_mode"), [None, *RENDER_MODES])
        self.observation = self.ruleset.observer(options.get("observation", "standard")).name
        self.pool = self.ruleset.no_pool if options.get("deals") is None else self._read_pool(options["deals"])

    @property
    def observer(self) -> Observer:
        return self.ruleset.observer(self.observation)

    def drawn_decks(self, numbers: np.ndarray) -> np.ndarray:
        """The decks that random train numbers stand for: those deals themselves, or picks from the pool."""
        return self.ruleset.numbered_decks(numbers, self.pool)

    def given_deck(self, options: Mapping[str, Any]) -> np.ndarray | None:
        """The deck that one game's reset options name, if they name one."""
        for name in options:
            one_of("a reset option", name, ["deal", "pack", "actions"])
        if "deal" in options and "pack" in options:
            raise InputError("give reset a deal or a pack, not both")
        if "pack" in options:
            return self.ruleset.read_deck(options["pack"])
        return self.ruleset.numbered_deck(options["deal"]) if "deal" in options else None

    def first_table(self, deck: np.ndarray, options: Mapping[str, Any]) -> np.ndarray:
        """The position that one game starts in: the deal, after any moves that its reset options give."""
        if "actions" not in options:
            return self.ruleset.deal(deck[None])
        if isinstance(options["actions"], str) or not isinstance(options["actions"], Sized):
            raise InputError(f"actions must be a list of whole numbers, not {options['actions']!r}")
        return self.ruleset.replay(deck, list(options["actions"]), keep_all=False)  # type: ignore[call-overload]

    def _read_pool(self, deals: Any) -> np.ndarray:
        if isinstance(deals, str) or not isinstance(deals, Iterable):
            raise InputError(f"deals must be a list of deal numbers or packs, not {deals!r}")
        entries = list(islice(deals, MAX_LISTED_DEALS + 1))
        whole_number("the number of deals in the pool", len(entries), 1, MAX_LISTED_DEALS)
        numbers, packs = [], {}
        for place, entry in enumerate(entries):
            try:
                if isinstance(entry, Iterable):
                    packs[place] = self.ruleset.read_deck(entry)
                numbers.append(0 if place in packs else whole_number("a deal number", entry, 0, LAST_DEAL))
            except InputError as error:
                raise InputError(f"deals, item {place}: {error}") from None
        pool = self.ruleset.numbered_decks(numbers)
        for place, deck in packs.items():
            pool[place] = deck
        return pool
