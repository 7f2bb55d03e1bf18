"""Wrappers that put the action mask in the observation, where libraries such as RLlib and Tianshou look for it."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike

from solitaire_env.core.errors import InputError


def with_mask(
    env: Any, observation_key: str = "observation", mask_key: str = "action_mask", dtype: DTypeLike = np.int8
) -> Any:
    """Wrap an env so that each observation is a dict that holds the original observation and the action mask.

    MaskablePPO does not need this wrapper. RLlib, Tianshou and TorchRL read the mask from the observation.

    Args:
        env: A single env or a Gymnasium vector env.
        observation_key: The dict key for the original observation.
        mask_key: The dict key for the action mask.
        dtype: The dtype of the mask.

    Returns:
        The wrapped env, whose observation space is a `Dict`.
    """
    if observation_key == mask_key:
        raise InputError(f"the observation and the mask cannot both have the key {mask_key!r}: change one key")
    wrapper = VectorMaskObservation if isinstance(env, VectorEnv) else MaskObservation
    return wrapper(env, observation_key=observation_key, mask_key=mask_key, dtype=np.dtype(dtype).name)


class Joining:
    """The code that the single and vector wrappers share. It joins each observation and its mask in a dict."""

    def __init__(self, env: Any, observation_key: str, mask_key: str, dtype: str) -> None:
        self.env, self._observation_key, self._mask_key, self._dtype = env, observation_key, mask_key, dtype
        self._masks: np.ndarray | None = None

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        masks = info["action_mask"]
        # After a partial reset, the info has masks only for the sub-envs that were reset.
        if self._masks is not None and "_action_mask" in info:
            masks = np.where(info["_action_mask"][:, None], masks, self._masks)
        self._masks = masks.copy()
        return self._join(observation, masks), info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        for game in np.flatnonzero(info.get("_final_obs", ())):
            info["final_obs"][game] = self._join(info["final_obs"][game], info["final_info"]["action_mask"][game])
        self._masks = info["action_mask"].copy()
        return self._join(observation, info["action_mask"]), reward, terminated, truncated, info

    def _join(self, observation: np.ndarray, mask: np.ndarray) -> dict[str, np.ndarray]:
        return {self._observation_key: observation, self._mask_key: mask.astype(self._dtype)}

    def _joined_space(self, observations: Any, actions: Any) -> gym.spaces.Dict:
        masks = gym.spaces.Box(0, 1, (int(actions.n),), np.dtype(self._dtype).type)
        return gym.spaces.Dict({self._observation_key: observations, self._mask_key: masks})


class MaskObservation(Joining, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any], **names: str) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=False, **names)
        gym.Wrapper.__init__(self, env)
        Joining.__init__(self, env, **names)
        self.observation_space = self._joined_space(env.observation_space, env.action_space)


class VectorMaskObservation(Joining, VectorWrapper):
    def __init__(self, env: VectorEnv, **names: str) -> None:
        VectorWrapper.__init__(self, env)
        Joining.__init__(self, env, **names)
        self.single_observation_space = self._joined_space(env.single_observation_space, env.single_action_space)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
