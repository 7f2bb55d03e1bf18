"""Plays a live Stable-Baselines3 model as it was trained, or refuses. It needs no import of torch."""

import copy
import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import FlattenObservation

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice, observation_space
from solitaire_agents.networks.reading import table_bytes
from solitaire_env.core.errors import InputError
from solitaire_env.core.observer import observations_of
from solitaire_env.core.ruleset import Ruleset

_WAY_ROUND = "evaluate a function (observations, masks) -> actions that prepares the model's input as training did"
_CHANGING = (gym.ObservationWrapper, gym.ActionWrapper)
_PREDICT_ARGUMENTS = ("action_masks", "state", "episode_start")
_TRAINING_ONLY = ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger", "_last_obs")


class ModelAgent(Agent):
    def __init__(self, model: Any, ruleset: Ruleset, observation: ObservationChoice, best_legal: bool) -> None:
        self.model, self._arguments = model, inspect.signature(model.predict).parameters.keys() & {*_PREDICT_ARGUMENTS}
        self._policy = getattr(model, "policy", model)
        if "action_masks" not in self._arguments and not (best_legal and hasattr(self._policy, "obs_to_tensor")):
            raise InputError(
                f"a {type(model).__name__} ignores masks: to play an SB3 model's best legal action, add --best-legal "
                "(best_legal=True); or give a MaskablePPO, or a callable"
            )
        self._observation_key, self._mask_key = _dict_keys(model.observation_space, ruleset)
        self.observation = self._fitting_observation(ruleset, observation)
        env = _open_env(model)
        _check_wrappers(env)
        self._normaliser = _normaliser_of(model)
        self._skips_forced = _skips_forced(env, is_recurrent=hasattr(self._policy, "lstm_actor"))
        self._state: Any = None
        self._moves = 0

    def __getstate__(self) -> dict[str, Any]:
        """A copy for a cluster leaves out what only training needs."""
        model = copy.copy(self.model)
        vars(model).update(dict.fromkeys(vars(model).keys() & {*_TRAINING_ONLY}))
        return vars(self) | {"model": model}

    def act(self, positions: Positions) -> np.ndarray:
        """A model with a memory is asked about all its games until the last ends, so that its state keeps fitting."""
        moves = positions.tables["moves"]
        goes_on = self._state is not None and moves.min() > self._moves
        if not goes_on:
            self._state, self._games = None, positions.games
            self._observations, self._masks = positions.observations, positions.masks
        rows, self._moves = np.searchsorted(self._games, positions.games), moves.min()
        self._observations[rows], self._masks[rows] = positions.observations, positions.masks
        starts = np.zeros(len(self._games), np.bool_) if goes_on else moves == 0
        actions, self._state = self._predict(self._input(), starts)
        return np.asarray(actions)[rows]

    def _input(self) -> Any:
        shown: Any = self._observations
        if self._mask_key is not None:
            masks = self._masks.astype(self.model.observation_space[self._mask_key].dtype)
            shown = {self._observation_key: shown, self._mask_key: masks}
        return shown if self._normaliser is None else self._normaliser.normalize_obs(shown)

    def _predict(self, shown: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        if "action_masks" in self._arguments:
            given = dict(zip(_PREDICT_ARGUMENTS, (self._masks, self._state, starts), strict=True))
            actions, *rest = self.model.predict(
                shown, deterministic=True, **{key: given[key] for key in self._arguments}
            )
            return actions, rest[0] if rest and "state" in self._arguments else None
        scores, state = _scores(self._policy, shown, self._state, starts)
        return np.where(self._masks, scores.detach().cpu().numpy(), -np.inf).argmax(axis=1), state

    def _fitting_observation(self, ruleset: Ruleset, preferred: ObservationChoice) -> ObservationChoice:
        """A game's observations differ in size, so a model's space tells which one it reads."""
        whole = self.model.observation_space
        space = whole if self._observation_key is None else whole[self._observation_key]
        for choice in (preferred, *observations_of(ruleset.game), table_bytes):
            ours = observation_space(choice, ruleset)
            if ours.shape == space.shape and getattr(self.model.action_space, "n", None) == ruleset.action_count:
                if isinstance(choice, str) and hasattr(self._policy, "obs_to_tensor") and ours != space:
                    raise InputError(f"the model was trained on observations that a wrapper rescaled: {_WAY_ROUND}")
                return choice
        raise InputError(
            f"the model was trained for another game or observation than {ruleset.env_id} has. For your own, pass "
            f"observation=; for stacked frames, {_WAY_ROUND}"
        )


def _scores(policy: Any, shown: Any, state: Any, starts: np.ndarray) -> tuple[Any, Any]:
    """How much a model that knows no masks likes each action, and its next state."""
    policy.set_training_mode(False)
    tensor = policy.obs_to_tensor(shown)[0]
    if hasattr(policy, "q_net"):
        return policy.q_net(tensor), None
    if hasattr(policy, "quantile_net"):
        return policy.quantile_net(tensor).mean(dim=1), None
    if hasattr(policy, "lstm_actor"):
        lstm, like = policy.lstm_actor, policy.action_net.weight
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


def _open_env(model: Any) -> Any:
    """The model's VecEnv, unless it has none, or its worker processes have been closed."""
    env: Any = getattr(model, "env", None)
    return env if hasattr(env, "env_is_wrapped") and not getattr(env.unwrapped, "closed", False) else None


def _check_wrappers(env: Any) -> None:
    if env is None:
        return
    if hasattr(env.unwrapped, "envs"):
        layers = [layer for layer in _layers(env.unwrapped.envs[0], "env") if type(layer) is not FlattenObservation]
        is_changed = any(isinstance(layer, _CHANGING) for layer in layers)
    else:  # The envs are in other processes, which can only be asked.
        is_changed = any(any(env.env_is_wrapped(kind)) for kind in _CHANGING) and not any(
            env.env_is_wrapped(FlattenObservation)
        )
    if is_changed:
        raise InputError(f"the model's env has a wrapper that changes its observations or actions: {_WAY_ROUND}")
    for layer in _layers(env, "venv"):
        if not type(layer).__module__.startswith("stable_baselines3."):
            warnings.warn(f"{type(layer).__name__} is left out. If it changes observations, {_WAY_ROUND}", stacklevel=2)


def _layers(env: Any, inner: str) -> Iterator[Any]:
    """The wrappers around an env, each of which holds the next under that name."""
    while inner in vars(env):
        yield env
        env = vars(env)[inner]


def _normaliser_of(model: Any) -> Any:
    """The model's `VecNormalize`. SB3 saves it apart, so a loaded model may have lost it."""
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if normaliser is not None:
        return normaliser
    raw, shown = getattr(model, "_last_original_obs", None), getattr(model, "_last_obs", None)
    if shown is None:  # It was loaded with an env. Only off-policy models keep raw observations in any case.
        was_normalised = raw is not None and not hasattr(model, "replay_buffer")
    else:
        was_normalised = raw is not None and not all(map(_looks_raw, _arrays(raw), _arrays(shown)))
    if was_normalised:
        raise InputError(
            "the model was trained under VecNormalize, whose statistics are not in it: in Python, load it with "
            "env=VecNormalize.load(FILE, envs), and evaluate that"
        )
    return None


def _looks_raw(raw: np.ndarray, shown: np.ndarray) -> bool:
    """Two raw observations share values, such as 1. A normalised one has none of them but 0."""
    return bool(np.isin(raw[raw != 0], shown).any())


def _arrays(observation: Any) -> list[np.ndarray]:
    return list(observation.values()) if isinstance(observation, dict) else [observation]


def _skips_forced(env: Any, is_recurrent: bool) -> bool:
    """A memory depends on which positions it has been shown."""
    if env is not None and env.has_attr("skip_forced"):
        return bool(env.get_attr("skip_forced")[0])
    if is_recurrent:
        advice = "if it was trained with skip_forced, load it with such an env"
        warnings.warn(f"a recurrent model without its env is shown every move: {advice}", stacklevel=2)
    return False
