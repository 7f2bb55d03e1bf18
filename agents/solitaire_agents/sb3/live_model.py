"""Plays an SB3 model, or any object with an SB3-style `predict`, on observations that we compute without its env.

The model's env is inspected, but never stepped or copied. If we cannot be sure of reproducing the observations that the
model was trained on, the model is rejected, and the error says how to evaluate it.
"""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.core.agent import CompiledAgent, Positions, best_legal_actions, check_positions, checked_actions
from solitaire_agents.core.components import takes_argument
from solitaire_agents.core.observing import ObservationChoice, observation_space, observe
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
"""How many episodes `looks_unchanged` plays, to learn which values a real observation can hold."""
RARE_NUMBERS, RARE_SHARE = 3, 0.1
"""How many values `looks_unchanged` may fail to recognise: a fixed number, plus a share of the non-zero values."""
_WAY_ROUND = (
    "pass env= to evaluate, with the same wrappers as in training. In a benchmark, yield an object with a predict "
    "method that does the wrappers' work, and keeps anything that it must remember in the state that it returns"
)
_TRAINING_ONLY = ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger", "_last_obs")


class ModelAgent(StatefulAgent):
    """An agent that calls a model's `predict`, and carries any hidden state that `predict` returns."""

    def __init__(
        self, model: Any, ruleset: Ruleset, observation: ObservationChoice, best_legal: bool, skips_forced: bool | None
    ) -> None:
        """Check the model. If `skips_forced` is None, it is read from the model or from the model's env."""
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
        """Leave the model's env and buffers out of a pickle, since a cluster's workers need them only to train."""
        model = copy.copy(self.model)
        vars(model).update(dict.fromkeys(vars(model).keys() & {*_TRAINING_ONLY}))
        return vars(self) | {"model": model}

    def act(self, positions: Positions) -> np.ndarray:
        """Return an action for each position.

        Episodes drop out of `positions` as they end, but we cannot drop rows from a model's hidden state. So a stateful
        model is given the whole original batch at every step, and its actions for finished episodes are ignored.
        """
        check_positions(positions)
        moves = positions.tables["moves"]
        goes_on = self._state is not None and moves.min() > self._moves
        if not goes_on:
            self._state = None
            self._games = positions.games
            self._observations, self._masks = positions.observations, positions.masks
        self._moves = moves.min()
        rows = np.searchsorted(self._games, positions.games)
        # Copy before writing, since the model may have kept the previous arrays in its hidden state.
        self._observations, self._masks = self._observations.copy(), self._masks.copy()
        self._observations[rows], self._masks[rows] = positions.observations, positions.masks
        starts = np.zeros(len(self._games), np.bool_) if goes_on else moves == 0
        actions, self._state = self._predict(self._observations, self._masks, self._state, starts)
        return actions[rows]

    def _step(self, position: Positions, state: Any) -> tuple[int, Any]:
        # Our recurrent `predict` raises if it gets no state in mid-episode. Let `choose` give a clearer error.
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
                f"a {kind} ignores masks, so it may choose illegal actions. To have it play its highest-scoring "
                "legal action, add --best-legal (in Python, best_legal=True)"
            )

    def _check_last_observations(self, ruleset: Ruleset) -> None:
        """Reject a model without an env if the last observations that it stored were changed by a wrapper."""
        last = getattr(self.model, "_last_original_obs" if self._normaliser else "_last_obs", None)
        if last is not None and isinstance(self.observation, str):
            shown = last[self._observation_key] if self._observation_key else last
            if not looks_unchanged(shown, ruleset, self.observation):
                raise InputError(f"the model was trained behind a wrapper that changes its observations: {_WAY_ROUND}")

    def _skipped_forced_moves(self, ruleset: Ruleset) -> bool:
        """Return whether the model was trained with `skip_forced`. Reject a recurrent model if that is unknown."""
        skipped = trained_skip_forced(self.model)
        may_have_skipped = callable(self.observation) or not ruleset.observer(self.observation).needs_every_move
        if skipped is None and may_have_skipped and is_recurrent(self.model):
            raise InputError(
                "a recurrent model's hidden state depends on whether it was trained with skip_forced, and this model "
                f"has no env to tell that from: {_WAY_ROUND}"
            )
        return bool(skipped)

    def _fitting_observation(self, ruleset: Ruleset, preferred: ObservationChoice) -> ObservationChoice:
        """Return the observation whose shape matches the model's space. A game's observations all differ in size."""
        if not hasattr(self.model, "observation_space"):
            return preferred
        whole = self.model.observation_space
        actions = getattr(getattr(self.model, "action_space", None), "n", ruleset.action_count)
        space = whole if self._observation_key is None else whole[self._observation_key]
        for choice in (preferred, *observations_of(ruleset.game)):
            ours = observation_space(choice, ruleset)
            if ours.shape == space.shape and actions == ruleset.action_count:
                has_known_bounds = (
                    isinstance(choice, str) and choice != "table"
                )  # Older models have an unbounded table.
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
    """Return whether a model or policy is known to be recurrent: sb3-contrib's LSTM, or our recurrent policy."""
    policy = policy_of(model)
    return hasattr(policy, "lstm_actor") or (_is_our_policy(policy) and bool(getattr(policy, "state_size", 0)))


def _is_our_policy(policy: Any) -> bool:
    """Return whether this package defines the policy's class. An `isinstance` test would need to import torch."""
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
    """Return the model's actions and its next hidden state.

    If `masks` is given but the model does not support masks, its highest-scoring legal actions are returned.
    """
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
    """Return each action's logit or Q-value under a policy that does not support masks, and its next hidden state."""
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
        return chances.distribution.logits, tuple(half.detach() for half in state)
    return policy.get_distribution(tensor).distribution.logits, None


def _dict_keys(space: Any, ruleset: Ruleset) -> tuple[str | None, str | None]:
    """Return the keys of the observation and the mask in a `with_mask` Dict space, or two Nones for any other space."""
    if not isinstance(space, gym.spaces.Dict):
        return None, None
    masks = [key for key, subspace in space.items() if subspace.shape == (ruleset.action_count,)]
    if len(space) != 2 or len(masks) != 1:
        raise InputError(
            f"the model reads a Dict observation that is not the one with_mask gives for {ruleset.env_id}: {_WAY_ROUND}"
        )
    return next(key for key in space if key not in masks), masks[0]


def _readable_env(model: Any) -> Any:
    """Return the model's VecEnv, or None if it has none or its subprocesses are closed.

    Raise `InputError` if the env has a wrapper that we do not know to be harmless.
    """
    env: Any = getattr(model, "env", None)
    if hasattr(model, "obs_to_tensor") and not _is_our_policy(model):
        raise InputError(
            "a bare policy does not record which wrappers or normaliser it was trained with: "
            f"give the whole model, or {_WAY_ROUND}"
        )
    if not hasattr(env, "env_is_wrapped"):
        return None
    # Imported late, so that a plain object with `predict` can be played without torch.
    from solitaire_agents.sb3.wrappers import unknown_wrapper

    unknown = unknown_wrapper(env)
    if unknown:
        raise InputError(
            f"the model's env has {unknown}, a wrapper that may change observations or actions: {_WAY_ROUND}"
        )
    return None if getattr(env.unwrapped, "closed", False) else env


def looks_unchanged(shown: np.ndarray, ruleset: Ruleset, name: str) -> bool:
    """Return whether observations look like the env's own, and not like the output of a wrapper.

    Each slice of a real observation takes only a few distinct values, so a wrapper's changes show up as new values.
    """
    real = observe(name, _played_tables(ruleset))
    strange = sum(
        np.count_nonzero(~np.isin(shown[:, columns], np.append(real[:, columns], 0)))
        for columns in ruleset.observer(name).parts().values()
    )
    return bool(strange <= RARE_NUMBERS + RARE_SHARE * np.count_nonzero(shown))


def _played_tables(ruleset: Ruleset) -> np.ndarray:
    """Return every position of some episodes played by the heuristic, which reaches every stage of the game."""
    decks = ruleset.numbered_decks(range(PLAYED_GAMES))
    actions = np.full((PLAYED_GAMES, MAX_MOVES + 1), -1, np.int8)
    heuristic = CompiledAgent(kit_for(ruleset).heuristic)
    play_games(ruleset, "heuristic", heuristic, Games(ruleset.deal(decks), decks), 0, range(PLAYED_GAMES), actions)
    return joined([ruleset.replay(deck, listed_moves(moves)) for deck, moves in zip(decks, actions, strict=True)])


def _normaliser_of(model: Any) -> Any:
    """Return the model's `VecNormalize`, if any. SB3 saves it separately, so a loaded model may have lost it."""
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if normaliser is not None:
        return normaliser
    if was_normalised(model):
        raise InputError(
            "the model was trained under VecNormalize, whose statistics SB3 saves in a separate file: in Python, "
            "pass env=VecNormalize.load(FILE, envs) to evaluate"
        )
    return None


def was_normalised(model: Any) -> bool:
    """Return whether the last observations that the model stored in training had passed through `VecNormalize`."""
    raw, shown = getattr(model, "_last_original_obs", None), getattr(model, "_last_obs", None)
    if shown is None:
        # Loading with an env clears `_last_obs`. An on-policy model has `raw` only if it used VecNormalize.
        return raw is not None and not hasattr(model, "replay_buffer")
    return raw is not None and not all(map(_looks_raw, _arrays(raw), _arrays(shown)))


def _looks_raw(raw: np.ndarray, shown: np.ndarray) -> bool:
    """Return whether `shown` is unnormalised, in which case it shares non-zero values, such as 1, with `raw`."""
    return bool(np.isin(raw[raw != 0], shown).any())


def _arrays(observation: Any) -> list[np.ndarray]:
    return list(observation.values()) if isinstance(observation, dict) else [observation]
