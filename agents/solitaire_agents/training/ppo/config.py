"""PPO's config keys."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field, JsonValue
from pydantic.dataclasses import dataclass

from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.spec import NetworkSpec, PolicyShape, PolicySpec
from solitaire_agents.training.learner import STRICT, Amount, Count, Flag, Positive, RunConfig, Share, Whole
from solitaire_env.core.checks import MAX_ENVS
from solitaire_env.core.errors import InputError
from solitaire_env.core.observer import observations_of
from solitaire_env.envs.settings import Settings

MAX_ROLLOUT = 2**21

Widths = Annotated[tuple[Annotated[Count, Field(le=4096)], ...], Field(max_length=8)]


@dataclass(frozen=True, config=STRICT)
class PPOConfig(RunConfig):
    PARTS: ClassVar = ("observation", "reward", "network", "features_extractor", "callback")
    SPEC: ClassVar = PolicySpec
    CHANGEABLE: ClassVar = (*RunConfig.CHANGEABLE, "device", "callback")

    observation: str = "standard"
    sparse: Literal["", "position", "moves"] = ""
    encoder: Count = 1
    reward: str = "cards"
    shaped_steps: Whole = 0
    skip_forced: Flag = True
    min_greedy_cards: Whole = 0
    hard_deals: Share = 0.0
    blunder_penalty: Amount = 0.0
    retries: Annotated[Amount, Field(lt=1)] = 0.0
    n_envs: Annotated[Count, Field(le=MAX_ENVS)] = 1024

    network: str = ""
    network_kwargs: dict[str, JsonValue] = dataclasses.field(default_factory=dict)
    features_extractor: str = ""
    features_extractor_kwargs: dict[str, JsonValue] = dataclasses.field(default_factory=dict)
    shared_layers: Widths = (128,)
    policy_layers: Widths = (64,)
    value_layers: Widths = (64,)

    n_steps: Count = 32
    batch_size: Annotated[Count, Field(ge=2)] = 2048
    n_epochs: Count = 1
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: Amount = 0.0
    learning_rate: Positive = 2e-3
    final_learning_rate: Amount = 0.0
    ent_coef: Amount = 0.01
    final_ent_coef: Amount = 0.0
    gamma: Share = 1.0
    gae_lambda: Share = 0.85
    value_lambda: Share = 0.0
    clip_range: Positive = 0.2
    vf_coef: Amount = 0.5
    max_grad_norm: Positive = 0.5
    callback: str = ""
    bfloat16: Flag = False
    device: str = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        ruleset = self.settings().ruleset
        rollout = self.n_envs * self.n_steps
        if rollout > MAX_ROLLOUT:
            raise InputError(f"n_envs * n_steps is {rollout:,}, above the limit of {MAX_ROLLOUT:,}")
        if rollout % self.batch_size == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one sample "
                f"from n_envs * n_steps = {rollout}, which gives NaN"
            )
        for key in ("features_extractor", "callback"):
            if getattr(self, key) and ":" not in getattr(self, key):
                raise InputError(f"{key} cannot be {getattr(self, key)!r}: write it as package.module:object")
        for key in ("network", "features_extractor"):
            if getattr(self, f"{key}_kwargs") and not getattr(self, key):
                raise InputError(f"{key}_kwargs needs a {key}")
        if self.network and (self.sparse or self.features_extractor):
            raise InputError(
                'a network is the whole policy, so it cannot go with sparse or a features_extractor: set one to "", '
                "or take another recipe"
            )
        if self.sparse:
            self._check_sparse()
        if self.min_greedy_cards > ruleset.cards:
            raise InputError(f"min_greedy_cards cannot be above the game's {ruleset.cards} cards")
        if (self.hard_deals or self.blunder_penalty) and not kit_for(ruleset).solver.is_quick:
            raise InputError("hard_deals and blunder_penalty need a game that is quick to solve, as Eagle Wing is")
        if self.hard_deals and self.train_deals:
            raise InputError("hard_deals renames suits to make new deals, so it cannot keep to train_deals")
        if self.retries and not self.blunder_penalty:
            raise InputError("retries needs a blunder_penalty, which finds the positions to try again")

    def _check_sparse(self) -> None:
        encoder_of(kit_for(self.ruleset()), self.encoder)
        if self.features_extractor or ":" in self.observation or not self.shared_layers:
            raise InputError(
                "a sparse network needs shared_layers, and takes no features_extractor or observation of your own: "
                'for those, set sparse to ""'
            )
        self.ruleset().observer(self.observation).check_skipping(self.skip_forced)
        if self.sparse == "moves" and (self.observation, self.reward, self.blunder_penalty) != ("standard", "win", 0):
            raise InputError('sparse = "moves" reads no observation and learns chances, so it needs reward = "win"')

    def check_machine(self) -> None:
        """SB3 falls back to the CPU in silence; a user who asks for a GPU should hear that there is none."""
        try:
            torch.empty(0, device="cpu" if self.device == "auto" else self.device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {self.device!r} cannot be used: {str(error).splitlines()[0]}") from None

    def check_can_go_on_from(self, start: NetworkSpec) -> None:
        """The env's observation must have the numbers that the network was trained on, whatever its name."""
        super().check_can_go_on_from(start)
        assert isinstance(start, PolicySpec)
        ruleset = self.ruleset()
        name = start.shape.observation
        if observations_of(ruleset.game).get(name) != observations_of(start.ruleset.game).get(name):
            raise InputError(
                f"{start.source} reads the {name!r} observation of {start.ruleset.env_id}, not {ruleset.env_id}'s"
            )

    def reads(self) -> tuple[str, str]:
        return self.observation, self.sparse

    def network_from(self, start: PolicySpec) -> dict[str, Any]:
        return start.shape._asdict()

    def has_curriculum(self) -> bool:
        return bool(self.min_greedy_cards or self.hard_deals or self.blunder_penalty)

    def shape(self) -> PolicyShape:
        return PolicyShape(*(getattr(self, key) for key in PolicyShape._fields))

    def observation_argument(self) -> str:
        """The `observation=` that an env needs for this network, as a user would write it."""
        if ":" in self.observation:
            return self.observation.rpartition(":")[2]
        return f'"{self.settings().observation}"'

    def settings(self) -> Settings:
        """Where a part is the user's, the env keeps its default, and the part replaces the result."""
        ruleset = self.ruleset()
        observation = "table" if self.sparse else "standard" if ":" in self.observation else self.observation
        reward = "cards" if ":" in self.reward else self.reward
        return Settings(
            ruleset.game.__name__,
            observation=observation,
            reward=reward,
            skip_forced=self.skip_forced,
            **ruleset.options,
        )
