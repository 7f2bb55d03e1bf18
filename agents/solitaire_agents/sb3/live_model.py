"""Plays an object that has SB3's `predict`. A Stable-Baselines3 model is played as it was trained, or refused."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice, observation_space, observe
from solitaire_agents.core.parts import takes_argument
from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.sb3.wrappers import changes_play, looks_unchanged
from solitaire_env.core.checks import whole_numbers
from solitaire_env.core.errors import BadOutputError, InputError
from solitaire_env.core.observer import observations_of
from solitaire_env.core.ruleset import Ruleset

_WAY_ROUND = "evaluate a function (observations, masks) -> actions that prepares the model's input as training did"
_TRAINING_ONLY = ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger", "_last_obs")


class ModelAgent(Agent):
    def __init__(
        self, model: Any, ruleset: Ruleset, observation: ObservationChoice, best_legal: bool, skips_forced: bool | None
    ) -> None:
        """`skips_forced` is None unless the caller knows how the model was trained."""
        self.model = model
        self._policy = model.policy if hasattr(getattr(model, "policy", None), "obs_to_tensor") else model
        self._takes_masks = takes_argument(model.predict, "action_masks")
        self._check_masks(best_legal)
        self._observation_key, self._mask_key = _dict_keys(getattr(model, "observation_space", None), ruleset)
        self.observation = self._fitting_observation(ruleset, observation)
        self._normaliser = _normaliser_of(model)
        self._check_wrappers(ruleset)
        self._skips_forced = self._was_spared_forced_moves() if skips_forced is None else skips_forced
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
            self._state = None
            self._games = positions.games
            self._observations, self._masks = positions.observations, positions.masks
        self._moves = moves.min()
        rows = np.searchsorted(self._games, positions.games)
        self._observations, self._masks = self._observations.copy(), self._masks.copy()  # Its state may hold the last.
        self._observations[rows], self._masks[rows] = positions.observations, positions.masks
        starts = np.zeros(len(self._games), np.bool_) if goes_on else moves == 0
        shown = self._input(self._observations, self._masks)
        actions, self._state = self._predict(
            self._normaliser.normalize_obs(shown) if self._normaliser else shown, starts
        )
        return whole_numbers("the actions that predict returns", actions, len(self._games))[rows]

    def _input(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        if self._mask_key is None:
            return observations
        masks = masks.astype(self.model.observation_space[self._mask_key].dtype)
        return {self._observation_key: observations, self._mask_key: masks}

    def _predict(self, shown: Any, starts: np.ndarray) -> tuple[Any, Any]:
        if self._takes_masks:
            offered = {
                "state": self._state,
                "episode_start": starts,
                "deterministic": True,
                "action_masks": self._masks,
            }
            taken = {name: value for name, value in offered.items() if takes_argument(self.model.predict, name)}
            answer = self.model.predict(shown, **taken)
            if not (isinstance(answer, tuple) and len(answer) == 2):
                raise BadOutputError(f"{type(self.model).__name__}.predict must return a pair: (actions, state)")
            return answer if "state" in taken else (answer[0], None)
        scores, state = _scores(self._policy, shown, self._state, starts)
        return np.where(self._masks, scores.detach().cpu().numpy(), -np.inf).argmax(axis=1), state

    def _check_masks(self, best_legal: bool) -> None:
        kind = type(self.model).__name__
        if self._takes_masks:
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

    def _check_wrappers(self, ruleset: Ruleset) -> None:
        def model_input(tables: np.ndarray) -> Any:
            return self._input(observe(self.observation, tables), ruleset.masks(tables))

        env = _open_env(self.model)
        last = getattr(self.model, "_last_original_obs" if self._normaliser else "_last_obs", None)
        if env is not None:
            is_changed = changes_play(env, ruleset, self.observation, model_input, last)
        elif last is not None and isinstance(self.observation, str):
            shown = last[self._observation_key] if self._observation_key else last
            is_changed = not looks_unchanged(shown, ruleset, self.observation)
        else:
            is_changed = False
        if is_changed:
            raise InputError(f"the model's env has a wrapper that changes its observations or actions: {_WAY_ROUND}")

    def _was_spared_forced_moves(self) -> bool:
        """A memory depends on which positions it has been shown."""
        env = _open_env(self.model)
        if env is not None and env.has_attr("skip_forced"):
            return bool(env.get_attr("skip_forced")[0])
        if hasattr(self._policy, "lstm_actor"):
            raise InputError(
                "a recurrent model's memory depends on whether its env had skip_forced, and this one has no env: "
                "in Python, load it with env= set to an env like that of its training, and evaluate that"
            )
        return bool(getattr(self.model, "skip_forced", False))

    def _fitting_observation(self, ruleset: Ruleset, preferred: ObservationChoice) -> ObservationChoice:
        """A game's observations differ in size, so a model's space tells which one it reads."""
        if not hasattr(self.model, "observation_space"):
            return preferred
        whole = self.model.observation_space
        actions = getattr(getattr(self.model, "action_space", None), "n", ruleset.action_count)
        space = whole if self._observation_key is None else whole[self._observation_key]
        for choice in (preferred, *observations_of(ruleset.game), table_bytes):
            ours = observation_space(choice, ruleset)
            if ours.shape == space.shape and actions == ruleset.action_count:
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


def _open_env(model: Any) -> Any:
    """The model's VecEnv, unless it has none, or its worker processes have been closed."""
    env: Any = getattr(model, "env", None)
    return env if hasattr(env, "env_is_wrapped") and not getattr(env.unwrapped, "closed", False) else None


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
