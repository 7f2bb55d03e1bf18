"""Defines `Kit`, which holds everything that the agents, the solver and the trainers know about one game."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.components import parse_reference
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
    """Describes one named agent that comes with a game. `Kit.models` is a list of `Model` objects."""

    name: str
    """The exact name, including the version, such as "expert-v2"."""
    kind: str
    """The name without a version, such as "ppo", "value" or "expert".

    Asking for an agent by its kind loads the last model of that kind that was trained with the env's rule options.
    """
    weights: str = ""
    """The name of the weight file in the kit's `pretrained` folder, without its suffix.

    Leave it empty for an agent in `Kit.experts`.
    """
    rules: Mapping[str, Any] = {}
    """The rule options that the agent was trained with. Only those that differ from the defaults are needed."""
    effort: Effort | None = None
    """The search settings for a value network. With None, an "expert" looks ahead and other kinds do not."""


@dataclass(frozen=True, kw_only=True)
class Kit:
    """The game-specific code and data that the agents, the solver and the trainers use.

    To give your own game a kit, assign one to `KIT` in the game's module. Every field is optional.
    """

    heuristic: Callable[..., int] = greedy
    """A hand-written policy, as a jitable function `(table, legal, noise) -> action`.

    It is the `heuristic` agent, the base policy of the `rollout` agent, and the solver's move order. The default is the
    greedy policy, which reports then show as `heuristic (greedy)`.
    """
    prune: Callable[..., int] = prune_nothing
    """A jitable function `(table, legal) -> actions` that returns the moves for the solver to search, as a bit set.

    If any legal move wins, one of the returned moves must win. The default returns every legal move.
    """
    solver: type[Solver] = Solver
    """The solver class. A subclass of `Solver` overrides `decide` to mark each deal `WON`, `LOST` or `UNKNOWN`."""
    experts: Mapping[str, Callable[[], Agent]] = field(default_factory=dict)
    """Maps a name such as "expert-v0" to a function with no arguments that creates that agent.

    If the agent has a `chances(tables)` method, `advise` and `review` can use it. `value_expert(weights)` makes such a
    function from a trained value network.
    """
    turns: Turns | None = None
    """Tells the search which moves reveal a hidden card."""
    encoders: Sequence[Encoder] = ()
    """The feature encoders for networks with sparse inputs, starting with version 1.

    With `encoders` and `turns`, the game can train value networks (`learner = "td"`) and PPO with sparse input
    features. A weight file records its encoder's version, so never change an existing encoder: append a new one.
    """
    hints: Hints = field(default_factory=Hints)
    """Facts about the game that let the search agents skip work.

    `Hints.worth_trying` is stricter than `prune`: it must keep a best move for a player who cannot see the hidden
    cards.
    """
    networks: Mapping[str, str] = field(default_factory=dict)
    """Maps each short name that PPO's `network` key accepts to a torch module, written `package.module:Class`."""
    pretrained: Path | None = None
    """The folder that holds the game's weight files and stored solver results.

    Each weight file becomes an agent, so ppo-v0.safetensors is loaded as "ppo-v0". Each verdicts*.json file, written by
    `solve --json`, supplies the upper bound on the win rate for the rule options that it was solved with.
    """
    models: Sequence[Model] = ()
    """The named agents that use the weight files, oldest first.

    A weight file that is not listed here is still available, under its file name.
    """

    def make_solver(self, ruleset: Ruleset, budget: int | None = None) -> Solver:
        """Create the game's solver, using the kit's heuristic and pruning rule.

        Args:
            ruleset: The game and its rule options.
            budget: The most positions to visit for each deal. The default is the solver's `default_budget`.

        Returns:
            An instance of the kit's `solver` class.
        """
        return self.solver(ruleset, budget, self.heuristic, self.prune)

    def weight_files(self) -> dict[str, Path]:
        """List the weight files in the `pretrained` folder.

        Returns:
            A dict from each file's name, without its suffix, to its path.
        """
        return {path.stem: path for path in self.pretrained.glob("*.safetensors")} if self.pretrained else {}


def own_network(kit: Kit, name: str) -> dict[str, Any]:
    """Import the network that a short name such as "cardnet" stands for, and return it as `{"network": class}`.

    Return an empty dict if `name` is empty or is a `module:Class` reference. Only names that the kit lists are
    imported.
    """
    if not name or parse_reference(name):
        return {}
    if name not in kit.networks:
        raise InputError(f"network cannot be {name!r}: {offer(name, [*kit.networks, 'package.module:Class'])}")
    with extra("train"):
        return {"network": pkgutil.resolve_name(kit.networks[name])}


def endgames_of(kit: Kit, ruleset: Ruleset) -> Endgames:
    return Endgames(ruleset, kit.hints, kit.make_solver)


def encoder_of(kit: Kit, version: int) -> Encoder:
    """Return the given version of the game's encoder, or raise `InputError` if the game has no such version."""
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
