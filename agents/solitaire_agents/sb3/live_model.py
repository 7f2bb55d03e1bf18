"""Plays an object that has SB3's `predict` on our batch. A model is only read, and refused if that leaves doubt."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.core.agent import CompiledAgent, Positions, best_legal_actions, check_positions, checked_actions
from solitaire_agents.core.observing import ObservationChoice, observation_space, observe
from solitaire_agents.core.parts import takes_argument
from solitaire_agents.core.playing import play_games
from solitaire_agents.core.stateful import StatefulAgent
from solitaire_agents.games import kit_for
from solitaire_env.core.errors import BadOutputError, InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.observer import observations_of
from solitaire_env.core.ruleset import Ruleset, joined
from solitaire_env.records import listed_moves
from solitaire_env.starts import Games

PLAYED_GAMES = 64
RARE_NUMBERS, RARE_SHARE = 3, 0.1
"""How many of a real observation's numbers may be too rare to have come up in those games."""
_WAY_ROUND = (
    "pass env= to evaluate, with the same wrappers as in training. In a benchmark, yield an object with a predict "
    "method that does the wrappers' work, and keeps anything that it must remember in the state that it returns"
)
_TRAINING_ONLY = ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger", "_last_obs")


class ModelAgent(StatefulAgent):
    def __init__(
        self, model: Any, ruleset: Ruleset, observation: ObservationChoice, best_legal: bool, skips_forced: bool | None
    ) -> None:
        """`skips_forced` is None unless the caller knows how the model was trained."""
        self.model = model
        self._policy = policy_of(model)
        env = _readable_env(model)
        self._check_masks(best_legal)
        self._observation_key, self._mask_key = _dict_keys(getattr(model, "observation_space", None), ruleset)
        its_own = env and getattr(env.unwrapped, "own_observation", None)
        self.observation = self._fitting_observation(ruleset, its_own or observation)
        self._normaliser = _normaliser_of(model)
        if env is None:
            self._check_last_observations(ruleset)
        else:
            trained_on = env.get_attr("ruleset", 0)[0]
            self.env_id = trained_on.env_id
            self.trained_rules = trained_on.options
        self.skip_forced = self._skipped_forced_moves(ruleset) if skips_forced is None else skips_forced
        self._state: Any = None
        self._moves = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy for a cluster leaves out what only training needs."""
        model = copy.copy(self.model)
        vars(model).update(dict.fromkeys(vars(model).keys() & {*_TRAINING_ONLY}))
        return vars(self) | {"model": model}

    def act(self, positions: Positions) -> np.ndarray:
        """A model with a memory is asked about all its games until the last ends, so that its state keeps fitting."""
        check_positions(positions)
        moves = positions.tables["moves"]
        goes_on = self._state is not None and moves.min() > self._moves
        if not goes_on:
            self._state = None
            self._games = positions.games
            self._observations, self._masks = positions.observations, positions.masks
        self._moves = moves.min()
        rows = np.searchsorted(self._games, positions.games)
        self._observations, self._masks = self._observations.copy(), self._masks.copy()  # Its state may hold the last.
        self._observations[rows], self._masks[rows] = positions.observations, positions.masks
        starts = np.zeros(len(self._games), np.bool_) if goes_on else moves == 0
        actions, self._state = self._predict(self._observations, self._masks, self._state, starts)
        return actions[rows]

    def _step(self, position: Positions, state: Any) -> tuple[int, Any]:
        # A policy that is known to be recurrent would reject a missing state in its own words, which do not fit here.
        is_start = not position.tables["moves"][0] or (state is None and is_recurrent(self.model))
        actions, state = self._predict(position.observations, position.masks, state, np.array([is_start]))
        return int(actions[0]), state

    def _predict(
        self, observations: np.ndarray, masks: np.ndarray, state: Any, starts: np.ndarray
    ) -> tuple[np.ndarray, Any]:
        shown = self._input(observations, masks)
        if self._normaliser:
            shown = self._normaliser.normalize_obs(shown)
        actions, state = ask(self.model, shown, masks, state, starts)
        return checked_actions(f"{type(self.model).__name__}.predict", actions, len(starts)), state

    def _input(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        if self._mask_key is None:
            return observations
        masks = masks.astype(self.model.observation_space[self._mask_key].dtype)
        return {self._observation_key: observations, self._mask_key: masks}

    def _check_masks(self, best_legal: bool) -> None:
        kind = type(self.model).__name__
        if takes_argument(self.model.predict, "action_masks"):
            return
        if not hasattr(self._policy, "obs_to_tensor"):
            raise InputError(
                f"{kind}.predict takes no masks: write it as predict(observations, state, episode_start, "
                "deterministic, action_masks), or give a function (observations, masks) -> actions"
            )
        if not best_legal:
            raise InputError(
                f"a {kind} ignores masks: to play its best legal action, add --best-legal (best_legal=True)"
            )

    def _check_last_observations(self, ruleset: Ruleset) -> None:
        """A model with no env keeps no wrappers, only what they showed it last."""
        last = getattr(self.model, "_last_original_obs" if self._normaliser else "_last_obs", None)
        if last is not None and isinstance(self.observation, str):
            shown = last[self._observation_key] if self._observation_key else last
            if not looks_unchanged(shown, ruleset, self.observation):
                raise InputError(f"the model was trained behind a wrapper that changes its observations: {_WAY_ROUND}")

    def _skipped_forced_moves(self, ruleset: Ruleset) -> bool:
        """Return whether the model was trained with `skip_forced`. For a recurrent model, a guess will not do."""
        skipped = trained_skip_forced(self.model)
        may_have_skipped = callable(self.observation) or not ruleset.observer(self.observation).needs_every_move
        if skipped is None and may_have_skipped and is_recurrent(self.model):
            raise InputError(
                "a recurrent model's hidden state depends on whether it was trained with skip_forced, and this model "
                f"has no env to tell that from: {_WAY_ROUND}"
            )
        return bool(skipped)

    def _fitting_observation(self, ruleset: Ruleset, preferred: ObservationChoice) -> ObservationChoice:
        """A game's observations differ in size, so a model's space tells which one it reads."""
        if not hasattr(self.model, "observation_space"):
            return preferred
        whole = self.model.observation_space
        actions = getattr(getattr(self.model, "action_space", None), "n", ruleset.action_count)
        space = whole if self._observation_key is None else whole[self._observation_key]
        for choice in (preferred, *observations_of(ruleset.game)):
            ours = observation_space(choice, ruleset)
            if ours.shape == space.shape and actions == ruleset.action_count:
                has_known_bounds = isinstance(choice, str) and choice != "table"  # Sparse models store none for it.
                if has_known_bounds and hasattr(self._policy, "obs_to_tensor") and ours != space:
                    raise InputError(f"the model was trained on observations that a wrapper rescaled: {_WAY_ROUND}")
                return choice
        shapes = ", ".join(f"{name!r} {shape}" for name, shape in observation_shapes(ruleset).items())
        raise InputError(
            f"the model was trained for another game or observation: it has {actions} actions and reads the shape "
            f"{space.shape}, but {ruleset.env_id} has {ruleset.action_count} actions and the observations {shapes}. "
            f"For a custom observation, pass its function as observation=. For stacked frames, {_WAY_ROUND}"
        )


def policy_of(model: Any) -> Any:
    return model.policy if hasattr(getattr(model, "policy", None), "obs_to_tensor") else model


def is_recurrent(model: Any) -> bool:
    """Return whether a model or policy is one of the recurrent kinds that we know: sb3-contrib's LSTM, or ours."""
    policy = policy_of(model)
    return hasattr(policy, "lstm_actor") or (_is_our_policy(policy) and bool(getattr(policy, "state_size", 0)))


def _is_our_policy(policy: Any) -> bool:
    """This goes by the name of the class's module, since importing the class would import torch."""
    return any(kind.__module__.startswith("solitaire_agents.") for kind in type(policy).__mro__)


def trained_skip_forced(model: Any) -> bool | None:
    """Return the `skip_forced` that a model or its policy declares, or else that of its env. None means unknown."""
    for holder in (model, policy_of(model)):
        if (declared := getattr(holder, "skip_forced", None)) is not None:
            return bool(declared)
    env: Any = getattr(model, "env", None)
    if hasattr(env, "env_is_wrapped") and not getattr(env.unwrapped, "closed", False) and env.has_attr("skip_forced"):
        return bool(env.get_attr("skip_forced", 0)[0])
    return None


def observation_shapes(ruleset: Ruleset) -> dict[str, tuple[int, ...]]:
    """Return the shape of each observation that `gym.make` offers for this game, by name."""
    return {name: observation_space(name, ruleset).shape for name in observations_of(ruleset.game)}


def ask(model: Any, shown: Any, masks: np.ndarray | None, state: Any, starts: np.ndarray) -> tuple[Any, Any]:
    """The model's actions and its next state. Given masks, one that knows none plays its best legal action."""
    if masks is not None and not takes_argument(model.predict, "action_masks"):
        scores, state = _scores(policy_of(model), shown, state, starts)
        return best_legal_actions(scores.detach().cpu().numpy(), masks.astype(np.bool_)), state
    offered = {"state": state, "episode_start": starts, "deterministic": True, "action_masks": masks}
    taken = {name: value for name, value in offered.items() if takes_argument(model.predict, name)}
    answer = model.predict(shown, **taken)
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise BadOutputError(f"{type(model).__name__}.predict must return a pair: (actions, state)")
    return answer if "state" in taken else (answer[0], None)


def _scores(policy: Any, shown: Any, state: Any, starts: np.ndarray) -> tuple[Any, Any]:
    """How much a model that knows no masks likes each action, and its next state."""
    policy.set_training_mode(False)
    tensor = policy.obs_to_tensor(shown)[0]
    if hasattr(policy, "q_net"):
        return policy.q_net(tensor), None
    if hasattr(policy, "quantile_net"):
        return policy.quantile_net(tensor).mean(dim=1), None
    if hasattr(policy, "lstm_actor"):
        lstm = policy.lstm_actor
        like = policy.action_net.weight
        state = state or (like.new_zeros(lstm.num_layers, len(starts), lstm.hidden_size),) * 2
        chances, state = policy.get_distribution(tensor, state, like.new_tensor(starts))
        return chances.distribution.logits, tuple(part.detach() for part in state)
    return policy.get_distribution(tensor).distribution.logits, None


def _dict_keys(space: Any, ruleset: Ruleset) -> tuple[str | None, str | None]:
    """The observation's key and the mask's, for a model that was trained on `with_mask`."""
    if not isinstance(space, gym.spaces.Dict):
        return None, None
    masks = [key for key, part in space.items() if part.shape == (ruleset.action_count,)]
    if len(space) != 2 or len(masks) != 1:
        raise InputError(f"the model reads a Dict that with_mask does not give for {ruleset.env_id}: {_WAY_ROUND}")
    return next(key for key in space if key not in masks), masks[0]


def _readable_env(model: Any) -> Any:
    """The model's VecEnv, unless it has none, or its processes have been closed. An unknown wrapper is refused."""
    env: Any = getattr(model, "env", None)
    if hasattr(model, "obs_to_tensor") and not _is_our_policy(model):
        raise InputError(f"a bare policy has lost its env's wrappers and normaliser: give the model, or {_WAY_ROUND}")
    if not hasattr(env, "env_is_wrapped"):
        return None
    from solitaire_agents.sb3.wrappers import unknown_wrapper  # An object that only has `predict` needs no torch.

    unknown = unknown_wrapper(env)
    if unknown:
        raise InputError(f"the model's env has {unknown}, which may change what it sees or does: {_WAY_ROUND}")
    return None if getattr(env.unwrapped, "closed", False) else env


def looks_unchanged(shown: np.ndarray, ruleset: Ruleset, name: str) -> bool:
    """Each part of a real observation has few possible values."""
    real = observe(name, _played_tables(ruleset))
    strange = sum(
        np.count_nonzero(~np.isin(shown[:, part], np.append(real[:, part], 0)))
        for part in ruleset.observer(name).parts().values()
    )
    return bool(strange <= RARE_NUMBERS + RARE_SHARE * np.count_nonzero(shown))


def _played_tables(ruleset: Ruleset) -> np.ndarray:
    """Of the heuristic's games, which reach every stage."""
    decks = ruleset.numbered_decks(range(PLAYED_GAMES))
    actions = np.full((PLAYED_GAMES, MAX_MOVES + 1), -1, np.int8)
    heuristic = CompiledAgent(kit_for(ruleset).heuristic)
    play_games(ruleset, "heuristic", heuristic, Games(ruleset.deal(decks), decks), 0, range(PLAYED_GAMES), actions)
    return joined([ruleset.replay(deck, listed_moves(moves)) for deck, moves in zip(decks, actions, strict=True)])


def _normaliser_of(model: Any) -> Any:
    """The model's `VecNormalize`. SB3 saves it apart, so a loaded model may have lost it."""
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if normaliser is not None:
        return normaliser
    if was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize, whose statistics are not in it: in Python, "
            "pass env=VecNormalize.load(FILE, envs) to evaluate"
        )
    return None


def was_normalised(model: Any) -> bool:
    """Whether a `VecNormalize` changed the observations that it last learned from."""
    raw, shown = getattr(model, "_last_original_obs", None), getattr(model, "_last_obs", None)
    if shown is None:  # It was loaded with an env. Only off-policy models keep raw observations in any case.
        return raw is not None and not hasattr(model, "replay_buffer")
    return raw is not None and not all(map(_looks_raw, _arrays(raw), _arrays(shown)))


def _looks_raw(raw: np.ndarray, shown: np.ndarray) -> bool:
    """Two raw observations share values, such as 1. A normalised one has none of them but 0."""
    return bool(np.isin(raw[raw != 0], shown).any())


def _arrays(observation: Any) -> list[np.ndarray]:
    return list(observation.values()) if isinstance(observation, dict) else [observation]
