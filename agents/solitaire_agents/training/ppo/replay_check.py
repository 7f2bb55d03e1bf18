"""Checks, before training, that a custom network gives the same outputs in PPO's update as in its rollout.

Until a weight changes, an update must reproduce the log-probabilities and the values of its rollout. The check plays a
real rollout that begins in mid-episode, and then replays it in shuffled minibatches, as an update would. It uses a
spare copy of the network, so it does not affect the run.
"""

import dataclasses
import warnings
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.logger import Logger

from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.in_torch.own_layers import borrowed
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.training.ppo.algorithm import Minibatch, SolitairePPO, envs_per_minibatch
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.env import own_functions
from solitaire_agents.training.ppo.model import build_model
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.game import MAX_MOVES

ENVS, MINIBATCHES = 6, 2
ABSOLUTE, RELATIVE = 1e-5, 1e-4
"""The tolerance for rounding errors. It is tight, as an untrained network's outputs hardly depend on its inputs."""
NOISY_CALLS, NOISE_MARGIN = 8, 3

_CAUSES = (
    "One sample reads another sample of the batch. For example, an attention layer has the wrong batch_first, a mean "
    "is taken over the batch, or a reshape is used where a transpose is needed.",
    "The network changes its own buffers in eval mode, as a normaliser does if it ignores self.training.",
)
_RECURRENT_CAUSES = (
    "The outputs for one step at a time differ from those for many steps at once. For example, a step reads a later "
    "step, the incoming state is ignored, or the returned state does not hold all that the network remembers.",
    "The state is not reset at every step where `starts` is true.",
)


def check_replay(config: PPOConfig, components: dict[str, Any], spare: Any, name: str, will_train: bool) -> None:
    """Replay a rollout in minibatches, and raise `InputError` if the network's outputs differ from the rollout's.

    If they differ only in training mode, as with dropout, this gives a warning instead.

    spare: a policy whose weights are used for the check.
    name: what messages call the network.
    will_train: False if the network was trained elsewhere, so that only its `forward` in eval mode matters.
    """
    if spare.state_size:
        envs_per_minibatch(config.batch_size, config.n_steps)
    with Randomness(0).in_force(), blaming(name):
        model = _small_model(config, components)
        model.policy.load_state_dict(spare.state_dict())
        model.policy.uses_hooks = will_train
        _collect_from_mid_episode(model)
        minibatches = list(model.minibatches())
        forgets = not spare.state_size or _forgets(model)
        in_eval_mode = _mismatch(model, minibatches, training=False)
        in_training_mode = will_train and _mismatch(model, minibatches, training=True)

    if not forgets:
        raise InputError(
            f"{name} does not forget at the start of an episode: wherever `starts` is true, it must reset its hidden "
            "state before it reads that step's observation"
        )
    if in_eval_mode:
        causes = [*_CAUSES, *(_RECURRENT_CAUSES if spare.state_size else ())]
        if will_train and hasattr(spare.own_layers, "forward_train"):
            causes.append("forward_train computes other logits or values than forward does.")
        raise InputError(
            f"{name} does not reproduce a rollout when the rollout is replayed in shuffled minibatches, as PPO's "
            f"update does: {in_eval_mode}. Its results would depend on the batch. The likely causes are:"
            + "".join(f"\n- {cause}" for cause in causes)
        )
    if in_training_mode:
        warnings.warn(
            f"{name} gives other outputs in training mode than in eval mode: before any training, {in_training_mode}. "
            "PPO plays in eval mode and learns in training mode, so its probability ratio will not start at 1. Dropout "
            "and batch norm have this effect. If the network has neither, check the code that reads self.training.",
            stacklevel=2,
        )


def _small_model(config: PPOConfig, components: dict[str, Any]) -> Any:
    small = dataclasses.replace(config, n_envs=ENVS, batch_size=ENVS * config.n_steps // MINIBATCHES)
    env = SolitaireVecEnv(small.settings(), ENVS, 0, **own_functions(components))
    model = build_model(small, env, 0.0, components, "cpu")
    model.set_logger(Logger(None, []))
    return model


def _collect_from_mid_episode(model: SolitairePPO) -> None:
    """Fill the model's buffer with a rollout that begins in the middle of the envs' episodes.

    For a recurrent network, keep playing until a new episode also starts during the rollout.
    """
    _, callback = model._setup_learn(1, CallbackList([]))
    buffer = model.rollout_buffer
    model.collect_rollouts(model.env, callback, buffer, model.n_steps)
    while True:
        model.collect_rollouts(model.env, callback, buffer, model.n_steps)
        has_new_episode = buffer.episode_starts[min(1, model.n_steps - 1) :].any()
        if has_new_episode or not model.policy.state_size or model.num_timesteps > ENVS * MAX_MOVES:
            return


def _mismatch(model: SolitairePPO, minibatches: list[Minibatch], training: bool) -> str:
    """Describe how the replay differs from the rollout. The text is empty if rounding or noise explains it."""
    recorded = np.hstack([torch.stack([batch.old_log_probs, batch.old_critic_outputs]) for batch in minibatches])
    replayed = _replay(model, minibatches, training)
    differences = _root_mean_square(replayed - recorded)
    tolerance = ABSOLUTE + RELATIVE * _root_mean_square(recorded)
    if (differences <= tolerance).all():
        return ""
    # A network that is noisy on purpose does not reproduce its own outputs in eval mode either.
    first, *others = (_replay(model, minibatches, training=False) for _ in range(NOISY_CALLS))
    noise = np.max([_root_mean_square(other - first) for other in others], axis=0)
    if (differences <= tolerance + NOISE_MARGIN * noise).all():
        return ""
    return "the log-probabilities differ by {:.2g} and the values by {:.2g} (root mean square)".format(*differences)


def _replay(model: SolitairePPO, minibatches: list[Minibatch], training: bool) -> np.ndarray:
    """Run the network on the minibatches, and return one row of log-probabilities and one row of values."""
    rows = []
    needs_gradients = training or model.policy.has_training_hooks  # A loss may itself be computed from a gradient.
    with borrowed(model.policy, training), torch.set_grad_enabled(needs_gradients):
        for batch in minibatches:
            outputs = model.policy.run_minibatch({key: tensor.clone() for key, tensor in batch.inputs.items()})
            rows.append(torch.stack([outputs.log_probs_of(batch.actions), outputs.critic(batch.actions)]).detach())
    return np.hstack(rows)


@torch.no_grad()
def _forgets(model: SolitairePPO) -> bool:
    """Return whether a recurrent network ignores its incoming hidden state at the start of an episode."""
    buffer, policy = model.rollout_buffer, model.policy
    observations, masks = (
        torch.from_numpy(array).flatten(0, 1) for array in (buffer.observations, buffer.action_masks)
    )
    starts = torch.zeros(model.n_steps, ENVS, dtype=torch.bool)
    starts[0, ::2] = True  # Only some envs start, as happens in training.
    started = starts[0].repeat(model.n_steps)

    def outputs_after(state: torch.Tensor) -> np.ndarray:
        with Randomness(0).in_force(), borrowed(policy):  # With one seed, noise cannot hide a difference.
            outputs = policy.run(observations, masks, starts, state)
        return np.stack([outputs.entropy()[started], outputs.values[started]])

    after_nothing, *again = (outputs_after(0 * buffer.first_state) for _ in range(NOISY_CALLS))
    noise = np.max([_root_mean_square(other - after_nothing) for other in again], axis=0)  # From a private generator.
    tolerance = ABSOLUTE + RELATIVE * _root_mean_square(after_nothing) + NOISE_MARGIN * noise
    return bool((_root_mean_square(outputs_after(buffer.first_state) - after_nothing) <= tolerance).all())


def _root_mean_square(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(rows, dtype=np.float64), axis=1))
