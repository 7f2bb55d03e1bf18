"""PPO with action masks in plain PyTorch, in the manner of CleanRL. Copy this file, and change it to try an idea.

python examples/masked_ppo.py [STEPS]   trains on Windmill, and leaves the network in masked-ppo.safetensors
solitaire-rl evaluate windmill --agents heuristic masked-ppo.safetensors --module examples.masked_ppo
solitaire-rl benchmark windmill-features-4M examples.masked_ppo:learn --raw --split validation --out try.json
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from solitaire_agents import evaluate, save_network

# With SameStep, the step that ends an episode returns the next episode's first observation, so every step is a real
# transition. With no step limit, no episode is truncated, so nothing need be bootstrapped from info["final_obs"].
ENVS = {"num_envs": 256, "autoreset_mode": "SameStep", "max_episode_steps": -1}
HAS_BFLOAT16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # Where it is emulated, it is very slow.


@dataclass(frozen=True)
class Settings:
    rollout: int = 32  # The number of steps that each env takes between updates.
    epochs: int = 1
    minibatch: int = 1024
    rate: float = 4e-3  # The learning rate and the entropy weight fall to 0 over the run.
    entropy_weight: float = 0.05
    value_weight: float = 2.0
    clip: float = 0.2
    policy_lambda: float = 0.8  # There is no discount, since every episode ends.
    value_lambda: float = 0.9
    weight_decay: float = 0.1
    max_gradient: float = 1.0
    reports: int = 8  # How many policies are yielded, for the learning curve.


DEFAULTS = Settings()


class MLP(nn.Module):
    """A plain MLP. Any module works here if it maps observations and masks to logits and values."""

    def __init__(self, inputs, actions):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())
        self.actor = nn.Linear(128, actions)
        self.critic = nn.Linear(128, 1)

    def forward(self, observations, masks):
        hidden = self.body(observations)
        return self.actor(hidden), self.critic(hidden)[:, 0]


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's step orthogonalised (Jordan and others, 2024). Torch's Muon needs bfloat16."""

    def __init__(self, matrices, weight_decay, momentum=0.8):
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is None:  # The matrix is frozen or unused.
                continue
            average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
            average.lerp_(matrix.grad, 1 - group["momentum"])
            direction = orthogonalised(matrix.grad.lerp(average, group["momentum"]))
            like_adam = 0.2 * max(matrix.shape) ** 0.5  # So that one rate serves both optimisers.
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(direction, alpha=group["lr"] * like_adam)


def orthogonalised(matrix):
    """Five Newton-Schulz steps, which take every singular value near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with torch.autocast("cpu", enabled=HAS_BFLOAT16):
        for _ in range(5):
            gram = matrix @ matrix.T
            polynomial = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
            matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def hidden_matrices(network, observations, masks):
    """Return the weights that Muon trains: those of the Linear layers that feed another Linear layer."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    network.zero_grad()
    inputs = []
    hooks = [layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0].sum())) for layer in layers]
    network.eval()(observations, masks)
    for hook in hooks:
        hook.remove()
    if sum(inputs, torch.tensor(0.0)).requires_grad:
        sum(inputs).backward()  # Only a weight that some layer's input depends on gets a gradient.
    matrices = [layer.weight for layer in layers if layer.weight.is_leaf and layer.weight.grad is not None]
    network.zero_grad()
    return matrices


def log_probabilities_and_values(network, observations, masks):
    with torch.autocast("cpu", enabled=HAS_BFLOAT16):
        logits, values = network(observations, masks)
    logits = logits.float().masked_fill(~masks, -1e9)  # Minus infinity would make the entropy NaN.
    return logits.log_softmax(dim=1), values.float()


def advantages_of(rewards, values, ended, trace):
    """Generalised advantage estimation, by step and env. `values` has one more step, for where the rollout stopped."""
    advantages = torch.zeros_like(values)
    for step in reversed(range(len(rewards))):
        future = values[step + 1] + trace * advantages[step + 1]
        advantages[step] = rewards[step] + future * ~ended[step] - values[step]
    return advantages[:-1]


def ppo(envs, network, steps, settings=DEFAULTS, seed=None):
    """Train the network on a vector env for that many steps, on the network's device. Yield the policy at intervals."""
    if gym.vector.AutoresetMode(envs.metadata["autoreset_mode"]) is not gym.vector.AutoresetMode.SAME_STEP:
        raise ValueError('make the envs with autoreset_mode="SameStep"')
    torch.set_flush_denormal(True)  # Adam's averages for rare inputs would become very slow to work with.
    device = next(network.parameters()).device
    inputs = envs.single_observation_space.shape[0]
    choices = int(envs.single_action_space.n)

    observation, info = envs.reset(seed=seed)
    example = torch.tensor(observation, device=device), torch.tensor(info["action_mask"] == 1, device=device)
    matrices = hidden_matrices(network, *example)
    others = [weight for weight in network.parameters() if weight not in set(matrices)]
    optimisers = [Muon([{"params": matrices}], settings.weight_decay), torch.optim.Adam(others, eps=1e-5, fused=True)]

    @torch.no_grad()
    def policy(observations, masks):
        given = torch.tensor(observations, device=device), torch.tensor(masks, device=device)
        log_probabilities, _ = log_probabilities_and_values(network.eval(), *given)
        return log_probabilities.argmax(dim=1).cpu().numpy()

    # The rollout's storage. Observations, masks and values have one more step, which the next rollout starts from.
    shape = (settings.rollout, envs.num_envs)
    with device:
        observations = torch.zeros(settings.rollout + 1, envs.num_envs, inputs)
        masks = torch.zeros(settings.rollout + 1, envs.num_envs, choices, dtype=torch.bool)
        values = torch.zeros(settings.rollout + 1, envs.num_envs)
        actions = torch.zeros(*shape, 1, dtype=torch.long)
        old_log_probabilities = torch.zeros(*shape, 1)
        rewards = torch.zeros(shape)
        ended = torch.zeros(shape, dtype=torch.bool)

    batch = settings.rollout * envs.num_envs
    updates = max(steps // batch, 1)
    report_after = np.ceil(np.linspace(0, updates, settings.reports + 1))
    for update in range(updates):
        remaining = 1 - update / updates
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = settings.rate * remaining

        # Play.
        network.eval()
        for step in range(settings.rollout + 1):
            observations[step] = torch.from_numpy(observation)
            masks[step] = torch.from_numpy(info["action_mask"])
            with torch.no_grad():
                log_probabilities, values[step] = log_probabilities_and_values(network, observations[step], masks[step])
            if step < settings.rollout:
                actions[step] = torch.multinomial(log_probabilities.exp(), 1)
                old_log_probabilities[step] = log_probabilities.gather(1, actions[step])
                observation, reward, terminated, truncated, info = envs.step(actions[step, :, 0].cpu().numpy())
                rewards[step] = torch.from_numpy(reward)
                ended[step] = torch.from_numpy(terminated | truncated)

        # Estimate the advantages and the returns.
        advantages = advantages_of(rewards, values, ended, settings.policy_lambda).flatten()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        returns = (values[:-1] + advantages_of(rewards, values, ended, settings.value_lambda)).flatten()

        # Learn.
        network.train()
        for _ in range(settings.epochs):
            for rows in torch.randperm(batch, device=device).split(settings.minibatch):
                log_probabilities, predicted = log_probabilities_and_values(
                    network, observations.flatten(0, 1).index_select(0, rows), masks.flatten(0, 1)[rows]
                )
                taken = log_probabilities.gather(1, actions.flatten(0, 1)[rows])[:, 0]
                ratio = (taken - old_log_probabilities.flatten()[rows]).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                policy_loss = -torch.min(ratio * advantages[rows], clipped * advantages[rows]).mean()
                value_loss = (predicted - returns[rows]).square().mean()
                entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=1).mean()
                loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * remaining * entropy

                network.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), settings.max_gradient, foreach=True)
                for optimiser in optimisers:
                    optimiser.step()

        if update + 1 in report_after:
            yield policy


def mlp_for(envs):
    return MLP(envs.single_observation_space.shape[0], int(envs.single_action_space.n))


def learn(trial):
    """The entrant for the benchmark, which seeds torch and the envs before it calls this."""
    envs = trial.make_vec(**ENVS)
    return ppo(envs, mlp_for(envs), trial.steps_left)


if __name__ == "__main__":
    out = Path("masked-ppo.safetensors")
    if out.exists():
        sys.exit(f"{out} already exists: move it away first")
    torch.manual_seed(0)
    envs = gym.make_vec("Solitaire/Windmill-v0", **ENVS, observation="features", skip_forced=True)
    network = mlp_for(envs)
    for policy in ppo(envs, network, int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, seed=0):
        result = evaluate("windmill", policy, 1000, "validation", observation="features")["agent"]
        print(f"{result.win_rate:.1%} of validation deals")
    save_network(out, network, "windmill", observation="features", skip_forced=True)
