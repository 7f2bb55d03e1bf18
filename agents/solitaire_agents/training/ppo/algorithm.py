"""PPO with action masks, from the rollout to the loss. Every kind of policy is trained by this one loop.

Read it from top to bottom. `collect_rollouts` plays and computes the advantages, and `train` minimises the loss. The
loop reaches the network only through `LeanPolicy`'s contract: masks, episode starts and the hidden state go in as
arguments, and an `Outputs` record comes out.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.utils import explained_variance
from torch import Tensor
from torch.nn.functional import mse_loss

from solitaire_agents.networks.in_torch.lean import LeanBuffer, LeanPolicy, check_not_nan, sample
from solitaire_env.core.errors import InputError


class Minibatch(NamedTuple):
    """The samples for one gradient step. Apart from `inputs`, each field has one entry per sample."""

    inputs: dict[str, Tensor]
    """What the network reads. A custom network's `forward_train` receives this as its `batch`."""
    actions: Tensor
    old_log_probs: Tensor
    old_critic_outputs: Tensor
    """What `Outputs.critic` gave during the rollout. For every policy but `MovesPolicy`, those are the values."""
    advantages: Tensor
    returns: Tensor


class SolitairePPO(MaskablePPO):
    """MaskablePPO with masks for the critic, a hidden state, auxiliary losses and a separate λ for the returns."""

    policy_aliases: ClassVar = {"MlpPolicy": LeanPolicy}
    policy: LeanPolicy
    rollout_buffer: LeanBuffer
    _last_state: Tensor | None = None
    """Each env's hidden state before it reads `_last_obs`. It has no columns for a feed-forward network."""
    loss_names: tuple[str, ...] = ()
    """The names under which the last update logged its losses, including any auxiliary ones."""

    def _setup_model(self) -> None:
        self.rollout_buffer_class = self.rollout_buffer_class or LeanBuffer
        super()._setup_model()

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        self.policy.check_observation_shape(env.observation_space.shape)
        super().set_env(env, force_reset)

    # 1. Play.

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int, use_masking: bool = True
    ) -> bool:
        """Play one rollout into the buffer, and return False if a callback stopped the run.

        The local variables have the names that SB3 uses, because callbacks read them.
        """
        if use_masking and not is_masking_supported(env):
            raise InputError("the env has no action_masks() method, which training with action masks needs")
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        # The state starts at zero when the envs are reset. The network itself resets it at each later episode.
        if self._last_state is None or np.all(self._last_episode_starts):
            self._last_state = torch.zeros(env.num_envs, self.policy.state_size)
        rollout_buffer.first_state = self._last_state = self._last_state.to(self.device)
        final_infos = {}
        final_values = np.zeros_like(rollout_buffer.values)
        callback.on_rollout_start()

        for n_steps in range(n_rollout_steps):
            action_masks = self._action_masks(env, use_masking)
            obs_tensor, starts, state = self._current_inputs()
            with torch.no_grad():
                outputs = self.policy.run(obs_tensor, action_masks, starts, state)
            chosen = sample(outputs.log_probs)
            values, log_probs = outputs.values[:, None], check_not_nan(outputs.log_probs_of(chosen))

            actions = chosen.cpu().numpy()
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False

            # The env has already reset the episodes that ended, so their final positions are only in the infos.
            ended = np.flatnonzero(dones)
            self._update_info_buffer([infos[row] for row in ended], dones[ended])
            for row in ended.tolist():
                final_infos[n_steps, row] = infos[row]
                if infos[row].get("TimeLimit.truncated"):
                    final_values[n_steps, row] = self._value_at_truncation(infos[row], outputs.state, row)

            rollout_buffer.dones[n_steps] = dones
            rollout_buffer.critic_outputs[n_steps] = outputs.critic(chosen).cpu().numpy()
            rollout_buffer.add(
                self._last_obs,
                actions,
                rewards,
                self._last_episode_starts,
                values,
                log_probs,
                action_masks=action_masks,
            )
            self._last_obs, self._last_episode_starts = new_obs, dones
            self._last_state = state if outputs.state is None else outputs.state

        last_masks = self._action_masks(env, use_masking)
        last_obs, starts, state = self._current_inputs()
        with torch.no_grad():
            last_values = self.policy.bootstrap_values(last_obs, last_masks, starts, state).cpu().numpy()
        following_values = np.concatenate([rollout_buffer.values[1:], last_values[None]])
        next_values = np.where(rollout_buffer.dones, final_values, following_values)

        if self.policy.has_training_hooks:
            self._postprocess(rollout_buffer, next_values, last_masks, final_infos)
        self._estimate_advantages(rollout_buffer, next_values)
        callback.on_rollout_end()
        return True

    def _action_masks(self, env: Any, use_masking: bool) -> np.ndarray:
        shape = (env.num_envs, env.action_space.n)
        return get_action_masks(env).reshape(shape) if use_masking else np.ones(shape, bool)

    def _current_inputs(self) -> tuple[Tensor, Tensor, Any]:
        """Return the envs' observations, episode starts (with a step axis of length 1) and hidden states."""
        starts = self._tensor(self._last_episode_starts).bool()
        return self._tensor(self._last_obs), starts[None], self._last_state

    @torch.no_grad()
    def _value_at_truncation(self, info: dict[str, Any], states: Tensor | None, row: int) -> float:
        """Return the critic's value of a truncated episode's last position, which stands in for its later rewards."""
        observation = self._tensor(info["terminal_observation"])[None]
        starts = torch.zeros(1, 1, dtype=torch.bool, device=self.device)
        state = None if states is None else states[row, None]
        return float(self.policy.bootstrap_values(observation, info.get("action_mask"), starts, state))

    # 2. Let a custom network add targets, or replace the rewards.

    def _postprocess(
        self, buffer: LeanBuffer, next_values: np.ndarray, last_masks: np.ndarray, final_infos: dict[Any, Any]
    ) -> None:
        next_observations = np.concatenate([buffer.observations[1:], np.asarray(self._last_obs)[None]])
        next_masks = np.concatenate([buffer.action_masks[1:], last_masks[None].astype(bool)])
        for step_and_env, info in final_infos.items():
            next_observations[step_and_env] = info["terminal_observation"]
            next_masks[step_and_env] = info["action_mask"]
        rollout = self._network_inputs(buffer) | {
            "actions": self._tensor(buffer.actions[..., 0]).long(),
            "rewards": self._tensor(buffer.rewards),
            "values": self._tensor(buffer.values),
            "dones": self._tensor(buffer.dones),
            "next_observations": self._tensor(next_observations),
            "next_masks": self._tensor(next_masks),
            "next_values": self._tensor(next_values),
        }
        buffer.postprocessed = self.policy.postprocess(rollout)
        buffer.rewards[:] = buffer.postprocessed["rewards"].cpu().numpy()

    def _network_inputs(self, buffer: LeanBuffer) -> dict[str, Tensor]:
        inputs = {"observations": self._tensor(buffer.observations), "masks": self._tensor(buffer.action_masks)}
        if self.policy.state_size:
            inputs |= {"starts": self._tensor(buffer.episode_starts).bool(), "state": buffer.first_state}
        return inputs

    # 3. Estimate the advantages and the returns, by one of the two functions at the end of this file.

    def _estimate_advantages(self, buffer: LeanBuffer, next_values: np.ndarray) -> None:
        """Fill in the buffer's advantages, and its returns, which are the critic's targets.

        The returns may use a larger λ than the advantages. A large λ carries a win back through an episode sooner,
        while a small λ leaves out more of the luck of later draws.
        """
        estimate = expected_sarsa if self.policy.has_q_critic else generalised_advantages
        buffer.advantages, buffer.returns = estimate(buffer, next_values, buffer.gae_lambda)
        if buffer.value_lambda > buffer.gae_lambda:
            _, buffer.returns = estimate(buffer, next_values, buffer.value_lambda)

    # 4. Learn.

    def minibatches(self) -> Iterator[Minibatch]:
        """Yield the rollout in shuffled minibatches: of envs' whole sequences for a recurrent network, or else of
        steps.
        """
        buffer = self.rollout_buffer
        inputs = self._network_inputs(buffer) | buffer.postprocessed
        actions = self._tensor(buffer.actions[..., 0]).long()
        arrays = (buffer.log_probs, buffer.critic_outputs, buffer.advantages, buffer.returns)
        per_sample = [actions, *map(self._tensor, arrays)]  # In the order of the fields of `Minibatch`.
        batch_size = self.batch_size or actions.numel()

        if self.policy.state_size:
            for envs in torch.randperm(self.n_envs).to(self.device).split(envs_per_minibatch(batch_size, self.n_steps)):
                batch = {key: tensor.index_select(0 if key == "state" else 1, envs) for key, tensor in inputs.items()}
                yield Minibatch(batch, *(tensor.index_select(1, envs).flatten() for tensor in per_sample))
        else:
            inputs = {key: tensor.flatten(0, 1) for key, tensor in inputs.items()}
            for rows in torch.randperm(actions.numel()).to(self.device).split(batch_size):
                batch = {key: tensor.index_select(0, rows) for key, tensor in inputs.items()}
                yield Minibatch(batch, *(tensor.flatten().index_select(0, rows) for tensor in per_sample))

    def train(self) -> None:
        """Take one gradient step for each minibatch of each epoch, and log the means under SB3's keys."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        clip_range_vf = self.clip_range_vf and self.clip_range_vf(self._current_progress_remaining)  # type: ignore[operator]

        history: dict[str, list[float]] = defaultdict(list)
        has_moved_too_far = False
        for _ in range(self.n_epochs):
            history["approx_kl"].clear()  # SB3 logs the last epoch's.
            for minibatch in self.minibatches():
                loss, measures = self._loss(minibatch, clip_range, clip_range_vf)
                for name, measure in measures.items():
                    history[name].append(measure.item())
                has_moved_too_far = self.target_kl is not None and history["approx_kl"][-1] > 1.5 * self.target_kl
                if has_moved_too_far:
                    break
                self.policy.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
                self.policy.optimizer.step()
            self._n_updates += 1
            if has_moved_too_far:
                break

        buffer = self.rollout_buffer
        self.loss_names = tuple(name for name in history if name.endswith("_loss"))
        for name, measured in history.items():
            self.logger.record(f"train/{name}", np.mean(measured))
        self.logger.record("train/loss", loss.item())
        self.logger.record(
            "train/explained_variance", explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        )
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/clip_range", clip_range)
        if clip_range_vf is not None:
            self.logger.record("train/clip_range_vf", clip_range_vf)

    def _loss(
        self, minibatch: Minibatch, clip_range: float, clip_range_vf: float | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return PPO's loss plus the network's auxiliary losses, and the numbers to log."""
        outputs = self.policy.run_minibatch(minibatch.inputs)
        values = outputs.critic(minibatch.actions)
        log_ratio = outputs.log_probs_of(minibatch.actions) - minibatch.old_log_probs
        ratio = log_ratio.exp()

        advantages = minibatch.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        policy_loss = -torch.min(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range)).mean()

        if clip_range_vf is not None:
            values = minibatch.old_critic_outputs + (values - minibatch.old_critic_outputs).clamp(
                -clip_range_vf, clip_range_vf
            )
        value_loss = mse_loss(minibatch.returns, values)
        entropy_loss = -outputs.entropy().mean()

        loss = policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss
        loss = sum(outputs.losses.values(), start=loss)

        with torch.no_grad():
            return loss, {
                "policy_gradient_loss": policy_loss,
                "value_loss": value_loss,
                "entropy_loss": entropy_loss,
                "approx_kl": (ratio - 1 - log_ratio).mean(),
                "clip_fraction": ((ratio - 1).abs() > clip_range).float().mean(),
                **{f"{name}_loss": auxiliary for name, auxiliary in outputs.losses.items()},
            }

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def generalised_advantages(
    buffer: LeanBuffer, next_values: np.ndarray, lambda_: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the advantages and the returns by GAE (Schulman and others, 2016), with λ = `lambda_`."""
    td_errors = buffer.rewards + buffer.gamma * next_values - buffer.values
    advantages = td_errors.copy()
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += buffer.gamma * lambda_ * advantages[step + 1] * ~buffer.dones[step]
    return advantages, advantages + buffer.values


def expected_sarsa(buffer: LeanBuffer, next_values: np.ndarray, lambda_: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the advantages and the returns for a critic that gives each action a win probability, Q.

    Expected SARSA(λ) subtracts the Q of each later action, which removes the noise of the policy's own sampling.
    The config allows such a critic only with the reward "win", so the returns are clipped to be probabilities.
    """
    returns = np.empty_like(buffer.values)
    correction = np.zeros_like(returns[0])
    for step in reversed(range(len(returns))):
        future = next_values[step] + lambda_ * correction * ~buffer.dones[step]
        returns[step] = buffer.rewards[step] + buffer.gamma * future.astype(np.float64)
        correction = returns[step] - buffer.critic_outputs[step]
    return returns - buffer.values, returns.clip(0, 1)


def envs_per_minibatch(batch_size: int, n_steps: int) -> int:
    if batch_size % n_steps:
        raise InputError(
            f"a recurrent network trains on each env's whole rollout, so batch_size ({batch_size}) "
            f"must be a multiple of n_steps ({n_steps})"
        )
    return batch_size // n_steps
