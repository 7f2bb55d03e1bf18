"""All that the agents, the solver and the learners know about one game."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.baselines import greedy
from solitaire_agents.search.depth_first import prune_nothing
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.value_network import Features
from solitaire_env.core.ruleset import Ruleset


@dataclass(frozen=True, kw_only=True)
class Kit:
    """A game of the user's hands one over as `KIT` in its module. Every part is optional."""

    heuristic: Callable[..., int] = greedy
    """A jitable `(table, legal, noise) -> action`: an agent, the rollouts' base policy and the solver's move order."""
    prune: Callable[..., int] = prune_nothing
    """A jitable `(table, legal) -> actions`: some of the legal actions, of which one wins if any does."""
    solver: type[Solver] = Solver
    experts: Mapping[str, Callable[[], Agent]] = field(default_factory=dict)
    """What makes each version, such as "expert-v0". One with `chances(tables)` also gives advice."""
    features: Features | None = None
    """For the value learner."""
    pretrained: Path | None = None
    """A folder. Each weight file in it, such as ppo-v0.safetensors, is an agent, and verdicts.json stores a bound."""

    def make_solver(self, ruleset: Ruleset, budget: int | None = None) -> Solver:
        return self.solver(ruleset, budget, self.heuristic, self.prune)

    def weight_files(self) -> dict[str, Path]:
        return {path.stem: path for path in self.pretrained.glob("*.safetensors")} if self.pretrained else {}
