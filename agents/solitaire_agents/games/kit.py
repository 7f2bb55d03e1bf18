"""All that the agents, the solver and the learners know about one game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.baselines import greedy
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.reading import Reader
from solitaire_agents.search.depth_first import never_dead, prune_nothing
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.turn import Guide, Hints, Turns, nothing_moves
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import Table
from solitaire_env.core.ruleset import Ruleset


class Features(NamedTuple):
    """An `Encoder`, `Turns` and `Hints` in one, as release 1.1 took them. Its `prune` is their `worth_trying`."""

    groups: Mapping[str, int]
    slots: int
    write: Callable[[Table, np.ndarray, np.ndarray], int]
    turns_up: Callable[[Table, int], int]
    begin_move: Callable[[Table, np.ndarray, int], None] = nothing_moves
    is_dead: Callable[[Any, Table], bool] = never_dead
    prune: Callable[[Table, int], int] = prune_nothing
    never_delays: bool = False

    @property
    def rows(self) -> int:
        """As an `Encoder`'s."""
        return Encoder(*self[:3]).rows

    def __str__(self) -> str:
        return str(Encoder(*self[:3]))


@dataclass(frozen=True, kw_only=True)
class Kit:
    """What a game gives the agents. A game of the user's hands one over as `KIT`. Every part is optional."""

    heuristic: Callable[..., int] = greedy
    """A jitable `(table, legal, noise) -> action`: an agent, the rollouts' base policy and the solver's move order."""
    prune: Callable[..., int] = prune_nothing
    """For the solver, a jitable `(table, legal) -> actions`: some legal actions, of which one wins if any does."""
    solver: type[Solver] = Solver
    experts: Mapping[str, Callable[[], Agent]] = field(default_factory=dict)
    """What makes each version, such as "expert-v0". One with `chances(tables)` also gives advice."""
    turns: Turns | None = None
    encoders: Sequence[Encoder] = ()
    """Version 1 first. With `turns`, they give the game the value learner and sparse PPO."""
    hints: Hints = field(default_factory=Hints)
    features: Features | None = None
    """Stands for the three parts before it."""
    pretrained: Path | None = None
    """A folder. Each weight file in it, such as ppo-v0.safetensors, is an agent, and verdicts*.json store bounds."""

    def __post_init__(self) -> None:
        if old := self.features:
            object.__setattr__(self, "turns", Turns(old.turns_up, old.begin_move))
            object.__setattr__(self, "encoders", (Encoder(*old[:3]),))
            object.__setattr__(self, "hints", Hints(old.prune, old.never_delays, old.is_dead))

    def make_solver(self, ruleset: Ruleset, budget: int | None = None) -> Solver:
        """The game's solver, with its heuristic and its pruning."""
        return _make_solver(self.solver, self.heuristic, self.prune, ruleset, budget)

    def weight_files(self) -> dict[str, Path]:
        """Those in `pretrained`, by their agents' names."""
        return {path.stem: path for path in self.pretrained.glob("*.safetensors")} if self.pretrained else {}


def guide_of(kit: Kit) -> Guide:
    return Guide(kit.turns, kit.hints, partial(_make_solver, kit.solver, kit.heuristic, kit.prune))


def encoder_of(kit: Kit, version: int) -> Encoder:
    if not (kit.encoders and kit.turns):
        raise InputError("a sparse network needs features, as encoders and turns in the game's kit, and this has none")
    if version > len(kit.encoders):
        raise InputError(f"encoder cannot be {version}: the game's newest is {len(kit.encoders)}")
    return kit.encoders[version - 1]


def reader_of(kit: Kit, ruleset: Ruleset, config: Mapping[str, Any]) -> Reader:
    """For a PPO config that sets `sparse`."""
    encoder, observation = encoder_of(kit, config["encoder"]), config["observation"]
    return Reader(ruleset, encoder, *cast(Turns, kit.turns), observation if config["sparse"] == "position" else None)


def _make_solver(kind: type[Solver], order: Any, prune: Any, ruleset: Ruleset, budget: int | None) -> Solver:
    return kind(ruleset, budget, order, prune)
