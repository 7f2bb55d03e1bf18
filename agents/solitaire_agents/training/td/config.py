"""The value learner's config keys."""

from typing import Annotated, Any, ClassVar

from pydantic import Field
from pydantic.dataclasses import dataclass

from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.spec import ValueSpec
from solitaire_agents.training.config import STRICT, Amount, Count, Positive, RunConfig, Share, Whole


@dataclass(frozen=True, config=STRICT)
class TDConfig(RunConfig):
    SPEC: ClassVar = ValueSpec

    encoder: Count = 1
    width: Annotated[Count, Field(le=4096)] = 128
    n_games: Annotated[Count, Field(le=2**14)] = 128
    turn_positions: Annotated[Count, Field(le=2**14)] = 32
    exploration: Share = 0.005
    shaped_games: Whole = 3000
    td_lambda: Share = 0.7
    batch_size: Annotated[Count, Field(le=2**17)] = 1024
    learning_rate: Positive = 2e-3
    final_learning_rate: Amount = 0.0
    weight_decay: Amount = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        encoder_of(kit_for(self.ruleset()), self.encoder)

    def network_from(self, start: ValueSpec) -> dict[str, Any]:
        """A run may move on to an encoder that only adds groups to the start's."""
        wanted = f"{encoder_of(kit_for(self.ruleset()), self.encoder)} "
        adds_groups = wanted.startswith(f"{start.inputs} ")
        return {"width": start.width, "encoder": self.encoder if adds_groups else start.encoder}
