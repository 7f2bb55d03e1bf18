import itertools
import json
import subprocess
import sys
import uuid
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from examples import carpet
from solitaire_env.core.observer import observations_of
from solitaire_env.core.registry import GAMES, find_ruleset
from solitaire_env.records import read_games, replay_record

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
SHIPPED_GAMES = EAGLE_WING, WINDMILL, KLONDIKE = [
    f"Solitaire/{name}-v0" for name in ("EagleWing", "Windmill", "Klondike")
]
CARPET, EVERY_GAME = carpet.ENV_ID, list(GAMES)
COMMAND = [sys.executable, "-m", "solitaire_agents"]
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals, bash or /dev")


def rule_options(env_id):
    options = GAMES[env_id].OPTIONS
    return [
        dict(zip(options, chosen, strict=True)) for chosen in itertools.product(*(o.choices for o in options.values()))
    ]


EVERY_RULESET = [(env_id, rules) for env_id in SHIPPED_GAMES for rules in rule_options(env_id)]
EVERY_OBSERVATION = [(env_id, name) for env_id in EVERY_GAME for name in observations_of(GAMES[env_id])]
MAIN_RULESETS = [(env_id, rules) for env_id, rules in EVERY_RULESET if rules.get("redeals", 0) in (0, 2)]


def legal(info):
    return np.flatnonzero(info["action_mask"]).tolist()


def greedy(observations, masks):
    return masks.shape[-1] - 1 - masks[..., ::-1].argmax(axis=-1)


def one_a_move(before, after):
    return np.ones(len(before))


def lively(masks, rng):
    """Mostly greedy, so that games go deep, but any legal action may come up."""
    anything = (rng.random(masks.shape) * masks).argmax(axis=-1)
    return np.where(rng.random(masks.shape[:-1]) < 0.15, anything, greedy(None, masks))


def play(env, deal):
    """Play a lively game, and yield the observation and info of each position."""
    rng = np.random.default_rng(deal)
    observation, info = env.reset(options={"deal": deal})
    yield observation, info
    ended = False
    while not ended:
        observation, _, ended, _, info = env.step(lively(info["action_mask"], rng))
        yield observation, info


def with_unseen_reshuffled(env, rng):
    """The current pack, with its hidden cards in another order."""
    game, table, pack = GAMES[env.spec.id], env.unwrapped.table, np.array(env.unwrapped.pack)
    hidden = [place for place in range(len(pack)) if game.is_hidden(table, place)]
    pack[hidden] = rng.permutation(pack[hidden])
    return pack.tolist()


def referee(game):
    """Replay a saved game, as a dict, through the public env. Return whether it has ended, and whether it is won."""
    env = gym.make(game["env"], on_illegal="raise", **game["rules"])
    _, info = env.reset(options={"pack": game["pack"]})
    ended = False
    for action in game["actions"]:
        assert not ended
        _, _, ended, _, info = env.step(action)
    return ended, info["is_success"]


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def games_of(env_id, agent, deals, folder, rules=None):
    from solitaire_agents import evaluate

    path = folder / uuid.uuid4().hex
    evaluate(env_id, agent, deals, rules=rules, bound="none", save_games=path)
    return list(read_games(path))


def tables_of(record):
    return replay_record(record)[2]


def python(code, cwd=ROOT, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=cwd, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def winning_deal(env_id):
    ruleset = find_ruleset(env_id)
    decks = ruleset.numbered_decks(range(200))
    tables = ruleset.play_out(ruleset.deal(decks), decks)
    return int(tables["foundation_cards"].argmax())
