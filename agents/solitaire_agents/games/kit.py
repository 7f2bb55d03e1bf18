"""All that the agents, the solver and the learners know about one game."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.extras import extra
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.search.depth_first import prune_nothing
from solitaire_agents.search.effort import Effort
from solitaire_agents.search.endgame import Endgames
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.checks import offer
from solitaire_env.core.engine import greedy
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset


class Model(NamedTuple):
    """A row of a kit's table of shipped agents."""

    name: str
    """Exact, such as "expert-v2"."""
    kind: str
    """Such as "ppo", "value" or "expert". As a name, it means the last row of that kind for the rules in force."""
    weights: str = ""
    """Its file in the kit's `pretrained` folder, without the suffix. One of the kit's `experts` has none."""
    rules: Mapping[str, Any] = {}
    """The options that it was trained with, where they are not the defaults."""
    effort: Effort | None = None
    """How hard it searches, if that is not as its kind usually does."""


@dataclass(frozen=True, kw_only=True)
class Kit:
    """What a game gives the agents. A game of the user's hands one over as `KIT`. Every part is optional."""

    heuristic: Callable[..., int] = greedy
    """A jitable `(table, legal, noise) -> action`: an agent, the rollouts' base policy and the solver's move order.

    Without one, reports show `heuristic (greedy)`.
    """
    prune: Callable[..., int] = prune_nothing
    """For the solver, a jitable `(table, legal) -> actions`: some legal actions, of which one wins if any does."""
    solver: type[Solver] = Solver
    """A subclass that overrides `decide`, which writes `WON`, `LOST` or `UNKNOWN` for each deal."""
    experts: Mapping[str, Callable[[], Agent]] = field(default_factory=dict)
    """What makes each expert that is code, by a name such as "expert-v0". One with `chances(tables)` gives advice.

    `value_expert(weights)` makes one from a value run.
    """
    turns: Turns | None = None
    """Which moves turn up a card."""
    encoders: Sequence[Encoder] = ()
    """Version 1 first. With `turns`, they give the game the value learner and sparse PPO.

    Weights name their own version, so add a new one, and never change an old one.
    """
    hints: Hints = field(default_factory=Hints)
    """They let a fair search skip moves. Their `worth_trying` must keep a best move, and not only a winning one."""
    networks: Mapping[str, str] = field(default_factory=dict)
    """Torch modules that PPO's `network` may give by a plain name, each as `package.module:Class`."""
    pretrained: Path | None = None
    """A folder. Each weight file in it, such as ppo-v0.safetensors, is an agent of that name.

    Each verdicts*.json, from `solve --json`, is the stored bound for its rules.
    """
    models: Sequence[Model] = ()
    """The agents that those files make, the oldest first. A file that no row names is an agent of its own name."""

    def make_solver(self, ruleset: Ruleset, budget: int | None = None) -> Solver:
        """The game's solver, with its heuristic and its pruning."""
        return self.solver(ruleset, budget, self.heuristic, self.prune)

    def weight_files(self) -> dict[str, Path]:
        """Those in `pretrained`, by their names without the suffix."""
        return {path.stem: path for path in self.pretrained.glob("*.safetensors")} if self.pretrained else {}


def own_network(kit: Kit, name: str) -> dict[str, Any]:
    """The part that a plain name for a `network` stands for. Only a name that the kit lists causes an import."""
    if not name or ":" in name:
        return {}
    if name not in kit.networks:
        raise InputError(f"network cannot be {name!r}: {offer(name, [*kit.networks, 'package.module:Class'])}")
    with extra("train"):
        return {"network": pkgutil.resolve_name(kit.networks[name])}


def endgames_of(kit: Kit, ruleset: Ruleset) -> Endgames:
    return Endgames(ruleset, kit.hints, kit.make_solver)


def encoder_of(kit: Kit, version: int) -> Encoder:
    if not (kit.encoders and kit.turns):
        raise InputError(
            "a sparse network needs features, but this game's kit does not define both `encoders` and `turns`. "
            "Add them to the kit, or train PPO with a dense network"
        )
    if version > len(kit.encoders):
        raise InputError(
            f"encoder cannot be {version}: the newest encoder version for this game is {len(kit.encoders)}"
        )
    return kit.encoders[version - 1]
