"""Learns Windmill's value network by TD(λ): `python -m solitaire_agents.training.windmill_value FILE`."""

import argparse
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from solitaire_agents.networks.weights import Weights, describe_game
from solitaire_agents.search.turns import new_turn
from solitaire_agents.windmill.self_play import count_features, play_turns
from solitaire_agents.windmill.value import FEATURES, MAX_ACTIVE, NARROW, WIDE, new_network
from solitaire_env.checks import whole_number
from solitaire_env.deals import deal_numbers, random_train_deals
from solitaire_env.files import check_new_files
from solitaire_env.games.windmill.rules import CARDS, STOCK
from solitaire_env.registry import find_ruleset

RULESET = find_ruleset("windmill")
REPORT_EVERY = 100


@dataclass(frozen=True)
class Recipe:
    rounds: int
    seed: int
    games_a_round: int = 128
    minibatch: int = 760
    learning_rate: float = 2e-3
    weight_decay: float = 0.02
    td_lambda: float = 0.7
    turn_size: int = 256
    shaped_rounds: int = 75
    """For this long a lost game is worth something for its cards, since a new network never wins."""
    validation_deals: int = 4000


def play(weights: Weights, numbers: np.ndarray | range, turn_size: int) -> tuple[np.ndarray, np.ndarray]:
    decks = RULESET.numbered_decks(numbers)
    endings, values = np.zeros((len(decks), STOCK + 1), RULESET.game.TABLE), np.zeros((len(decks), STOCK + 1))
    network, turn = new_network(weights), new_turn(RULESET, turn_size)
    RULESET.kernel(play_turns)(network, turn, RULESET.deal(decks), decks, endings, values)
    return endings, values


def lambda_returns(values: np.ndarray, outcomes: np.ndarray, td_lambda: float) -> np.ndarray:
    returns = np.empty((len(values), STOCK), np.float32)
    for draws in reversed(range(STOCK)):
        returns[:, draws] = outcomes
        outcomes = (1 - td_lambda) * values[:, draws] + td_lambda * outcomes
    return returns


def export(network: nn.Sequential) -> Weights:
    layers = [layer for layer in network if isinstance(layer, nn.Linear)]
    named = {f"value.{i}.{name}": array for i, layer in enumerate(layers) for name, array in layer.state_dict().items()}
    return Weights({name: array.numpy() for name, array in named.items()}, {})


def learn(recipe: Recipe, out: Path) -> None:
    torch.manual_seed(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    network = nn.Sequential(
        nn.Linear(FEATURES, WIDE), nn.ReLU(), nn.Linear(WIDE, NARROW), nn.ReLU(), nn.Linear(NARROW, 1)
    )
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, recipe.rounds)
    active, win_rates = np.zeros(MAX_ACTIVE, np.uint16), []
    about = describe_game(RULESET) | {"config": asdict(recipe)}

    for done in range(1, recipe.rounds + 1):
        endings, values = play(export(network), random_train_deals(rng, recipe.games_a_round), recipe.turn_size)
        win_rates.append(values[:, -1].mean())
        consolation = max(0, 1 - done / recipe.shaped_rounds) * (endings["foundation_cards"][:, -2] / CARDS) ** 2
        targets = lambda_returns(values, np.maximum(values[:, -1], consolation), recipe.td_lambda).ravel()
        tables = endings[:, :STOCK].ravel()
        for rows in np.array_split(rng.permutation(len(tables)), len(tables) // recipe.minibatch):
            inputs = np.empty((len(rows), FEATURES), np.float32)
            RULESET.kernel(count_features)(tables.take(rows), active, inputs)
            logits = network(torch.from_numpy(inputs))[:, 0]
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(targets[rows])).backward()
            optimiser.step()
        schedule.step()
        if done % REPORT_EVERY == 0:
            print(f"round {done} of {recipe.rounds}: won {np.mean(win_rates[-REPORT_EVERY:]):.1%}", flush=True)

    _, values = play(export(network), deal_numbers("validation", recipe.validation_deals), recipe.turn_size)
    score = {"games": recipe.rounds * recipe.games_a_round, "validation_win_rate": values[:, -1].mean()}
    Weights(export(network).arrays, about | score).publish(out)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train Windmill's value network on one core.")
    parser.add_argument("out", type=Path, help="the .safetensors file to write")
    parser.add_argument("--rounds", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    check_new_files(args.out, args.out.with_suffix(".json"))
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    learn(Recipe(whole_number("--rounds", args.rounds, 1, 10**6), args.seed), args.out)


if __name__ == "__main__":
    main()
