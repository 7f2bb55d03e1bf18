"""Validates the constructor arguments that single and vector envs share, and decides how their episodes start."""

import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import cached_property
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from solitaire_env.core.cards import card_names
from solitaire_env.core.checks import MAX_LISTED_DEALS, as_written, one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.observer import Observer
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.notation import position_text
from solitaire_env.rendering import Renderer
from solitaire_env.starts import Games, Pool, Start, begin, begin_one, pool_of, read_deal, read_position, read_start

CARD_REWARDS = {"cards": 1 / 52, "win": 0.0}
RENDER_MODES = ["ansi", "rgb_array", "human"]
_ARGUMENTS = ["reward", "on_illegal", "skip_forced", "render_mode", "observation", "deals"]
_FIXED = ("rules", "reward", "on_illegal", "observation", "deals", "threads", "max_episode_steps")
RESET_OPTIONS = ["deal", "pack", "position", "actions"]


def new_metadata() -> dict[str, Any]:
    """Return a new metadata dict. Each env needs its own, because users and Gymnasium modify it."""
    return {"render_modes": list(RENDER_MODES), "render_fps": 4}


class Settings:
    """An env's validated arguments: the game, its rule options, the observation, the reward and the pool of deals."""

    def __init__(self, game: str, **options: Any) -> None:
        rule_names = Ruleset(game, {}).options
        for name in options:
            one_of("an option", name, [*rule_names, *_ARGUMENTS])
        self._given = {name: value for name, value in options.items() if name != "deals"}
        self.ruleset = Ruleset(game, {name: options[name] for name in rule_names if name in options})
        self.card_reward = CARD_REWARDS[one_of("reward", options.get("reward", "cards"), CARD_REWARDS)]
        self.strict = one_of("on_illegal", options.get("on_illegal", "ignore"), ["ignore", "raise"]) == "raise"
        self.renderer = Renderer(self.ruleset, one_of("render_mode", options.get("render_mode"), [None, *RENDER_MODES]))
        self.observation = self.ruleset.observer(options.get("observation", "standard")).name
        self.set_skip_forced(options.get("skip_forced", False))
        self._starts = [] if options.get("deals") is None else self._read_starts(options["deals"])
        no_pool = Pool(self.ruleset.no_pool, self.ruleset.blank[:0])
        self.pool = pool_of(self.ruleset, self._starts) if self._starts else no_pool
        self._written_starts = _WrittenStarts(self.ruleset, self._starts)

    @property
    def observer(self) -> Observer:
        return self.ruleset.observer(self.observation)

    def set_skip_forced(self, value: Any) -> None:
        skip_forced = one_of("skip_forced", value, [False, True])
        self.observer.check_skipping(skip_forced)
        self.skip_forced = skip_forced

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that recreate these settings, in types that `EnvSpec.to_json` accepts."""
        written = self._written_starts if len(self.pool.positions) else list(self._written_starts)
        deals = {"deals": written} if self._starts else {}
        return as_written({"game": self.ruleset.game.__name__, **self._given}) | deals

    def spec(self, step_limit: int | None) -> EnvSpec:
        """Return the spec of a single env that has these settings."""
        return dataclasses.replace(gym.spec(self.ruleset.env_id), kwargs=self.arguments(), max_episode_steps=step_limit)

    def drawn_games(self, numbers: np.ndarray) -> Games:
        """Return the first game state and the order of the cards for each random training deal number.

        If the env was given a list of `deals`, each number picks one item from that list instead.
        """
        decks = self.ruleset.numbered_decks(numbers, self.pool.decks)
        if not len(positions := self.pool.positions):
            return Games(self.ruleset.deal(decks), decks)
        return begin(
            self.ruleset, Pool(decks, positions.take((numbers % np.uint64(len(positions))).astype(int))), numbers
        )

    def given_start(self, options: Mapping[str, Any]) -> Start | None:
        """Return the deal, list of cards or position that one env's reset options ask for, or None if there is none."""
        for name in options:
            one_of("a reset option", name, RESET_OPTIONS)
        if len(options.keys() & {"deal", "pack", "position"}) > 1:
            raise InputError(f"reset got the options {list(options)}: give only one of 'deal', 'pack' and 'position'")
        if "pack" in options:
            return self.ruleset.read_deck(options["pack"]).tobytes()
        if "position" in options:
            return read_position(self.ruleset, options["position"])
        return read_deal(self.ruleset, options["deal"]) if "deal" in options else None

    def first_game(self, start: Start | None, number: int, options: Mapping[str, Any]) -> Games:
        """Return one episode's first game state and order of cards, after playing any `actions` in the reset options.

        The training deal `number` picks the deal if `start` is None, and shuffles the hidden cards if `start` is a
        position.
        """
        game = (
            self.drawn_games(np.array([number], np.uint64)) if start is None else begin_one(self.ruleset, start, number)
        )
        if "actions" not in options:
            return game
        if isinstance(actions := options["actions"], str) or not isinstance(actions, Sized):
            raise InputError(f"actions must be a list of whole numbers, not {actions!r}")
        moves = list(actions)  # type: ignore[call-overload]
        return game._replace(tables=self.ruleset.replay(game.decks[0], moves, keep_all=False, start=game.tables))

    def _read_starts(self, deals: Any) -> list[Start]:
        if isinstance(deals, str | np.void) or not isinstance(deals, Iterable):
            raise InputError(f"deals must be a list of deal numbers, packs or positions, not {str(deals)[:40]!r}")
        entries, starts = list(islice(deals, MAX_LISTED_DEALS + 1)), []
        whole_number("the number of deals in the pool", len(entries), 1, MAX_LISTED_DEALS)
        for place, entry in enumerate(entries):
            try:
                starts.append(read_start(self.ruleset, entry))
            except InputError as error:
                raise InputError(f"deals, item {place}: {error}") from None
        return starts


class _WrittenStarts(Sequence[Any]):
    """The pool of `deals` as it appears in an env's spec, with each position written as text.

    Writing positions is slow, so it is put off until the pool is read or copied, as by `to_json` or `gym.make`.
    """

    def __init__(self, ruleset: Ruleset, starts: list[Start]) -> None:
        self._has_notation = hasattr(ruleset.game, "NOTATION")
        self._starts = starts

    @cached_property
    def _written(self) -> list[Any]:
        return [self._write(start) for start in self._starts]

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, place: Any) -> Any:
        return self._written[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._written == list(other)

    def __deepcopy__(self, memo: Any) -> list[Any]:
        return copy.deepcopy(self._written)

    def _write(self, start: Start) -> Any:
        if isinstance(start, bytes):
            return card_names(np.frombuffer(start, np.int8))
        return position_text(start) if isinstance(start, np.void) and self._has_notation else start


class WithSettings:
    """A mixin that exposes an env's settings as attributes. Assigning to one either takes effect or raises an error."""

    _settings: Settings
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """The Gymnasium spec from which this env can be made again."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """Store the spec with its arguments converted, because `to_json` cannot write a range, an array or a table."""
        if spec is not None:
            written = self._settings.arguments()
            spec = dataclasses.replace(
                spec, kwargs={name: written.get(name, given) for name, given in spec.kwargs.items()}
            )
        self._spec = spec

    @property
    def ruleset(self) -> Ruleset:
        """The game together with its rule options."""
        return self._settings.ruleset

    @property
    def observation_name(self) -> str:
        """The name of the observation that the env returns, such as "standard"."""
        return self._settings.observation

    @property
    def rules(self) -> dict[str, Any]:
        """A new dict of the env's rule options, including defaults. Editing it does not change the env."""
        return dict(self._settings.ruleset.options)

    @property
    def skip_forced(self) -> bool:
        """Whether a step keeps playing for as long as exactly one move is legal. You can assign to this."""
        return self._settings.skip_forced

    @skip_forced.setter
    def skip_forced(self, value: bool) -> None:
        self._settings.set_skip_forced(value)

    @property
    def render_mode(self) -> str | None:
        """How `render` draws the position: None, "ansi", "rgb_array" or "human". You can assign to this."""
        return self._settings.renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._settings.renderer.close()
        self._settings.renderer = Renderer(self._settings.ruleset, one_of("render_mode", mode, [None, *RENDER_MODES]))

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_changeable(name)
        super().__setattr__(name, value)

    def set_wrapper_attr(self, name: str, value: Any, **how: Any) -> Any:
        self._check_changeable(name)  # Otherwise Gymnasium would silently set the attribute on a wrapper.
        return super().set_wrapper_attr(name, value, **how)  # type: ignore[misc]

    def _check_changeable(self, name: str) -> None:
        if hasattr(self, "_settings") and name in (*_FIXED, *self._settings.ruleset.options):
            raise InputError(
                f"an env's {name} cannot change once the env is made: make a new env with the value that you want"
            )
