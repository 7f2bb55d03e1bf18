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
    """The config keys of PPO, in addition to those of `RunConfig`."""

    COMPONENTS: ClassVar = ("observation", "reward", "network", "features_extractor", "callback")
    SPEC: ClassVar = PolicySpec
    CHANGEABLE: ClassVar = (*RunConfig.CHANGEABLE, "device", "callback")

    observation: str = "standard"
    """The env's observation, or `package.module:function` for a function of your own."""
    sparse: Literal["", "position", "moves"] = ""
    """Set this to `"position"` or `"moves"` for PPO with sparse input features, which the game's encoder computes. With
    `"position"` the network reads the current position, and with `"moves"` it scores the result of each legal move.
    """
    encoder: Count = 1
    """The version of the encoder that computes the sparse input features."""
    reward: str = "cards"
    """The env's reward, or `package.module:function` for a function of your own."""
    shaped_steps: Whole = 0
    """For this many steps at the start, a lost episode earns an extra reward for the cards that it placed. The extra
    reward fades linearly to zero.
    """
    skip_forced: Flag = True
    """Whether the env plays forced moves by itself, so that the network sees only positions with a choice."""
    min_greedy_cards: Whole = 0
    """Train only on deals in which the `greedy` agent places at least this many cards."""
    hard_deals: Share = 0.0
    """If above 0, this share of the training deals are winnable deals that `greedy` loses, and the rest are deals that
    `greedy` wins. For Eagle Wing only.
    """
    blunder_penalty: Amount = 0.0
    """If above 0, an episode ends with this penalty as soon as the solver finds that it can no longer be won. For Eagle
    Wing only.
    """
    retries: Annotated[Amount, Field(lt=1)] = 0.0
    """The share of training episodes that start from a stored position in which the agent earned the `blunder_penalty`,
    instead of from a new deal.
    """
    n_envs: Annotated[Count, Field(le=MAX_ENVS)] = 1024
    """The number of envs that are stepped in parallel."""

    network: str = ""
    """A torch module to train in place of the default MLP: `"cardnet"`, `"memorynet"`, `"topsnet"`, or
    `package.module:Class` for your own. The three `_layers` keys then have no effect.
    """
    network_kwargs: dict[str, JsonValue] = dataclasses.field(default_factory=dict)
    """The keyword arguments for the `network`'s constructor."""
    features_extractor: str = ""
    """An SB3 features extractor, as `package.module:Class`, to use in place of `shared_layers`."""
    features_extractor_kwargs: dict[str, JsonValue] = dataclasses.field(default_factory=dict)
    """The keyword arguments for the `features_extractor`'s constructor."""
    shared_layers: Widths = (128,)
    """The widths of the MLP's first ReLU layers, which the actor and the critic share."""
    policy_layers: Widths = (64,)
    """The widths of the actor's own ReLU layers, which follow the shared layers."""
    value_layers: Widths = (64,)
    """The widths of the critic's own ReLU layers, which follow the shared layers."""

    n_steps: Count = 32
    """The number of steps that each env takes between updates. `n_envs` × `n_steps` may be at most 2,097,152."""
    batch_size: Annotated[Count, Field(ge=2)] = 2048
    """The number of steps in a minibatch. For a recurrent network, it must be a multiple of `n_steps`."""
    n_epochs: Count = 1
    """How many times each update goes through its rollout."""
    optimizer: Literal["adam", "muon"] = "adam"
    """`"adam"`, or `"muon"` for Muon (Jordan and others, 2024). Muon trains the weight matrix of each `nn.Linear` layer
    whose result feeds another `nn.Linear` layer in `forward`. Adam trains the output layers and all other parameters.
    """
    weight_decay: Amount = 0.0
    """Decoupled weight decay, as in AdamW. With Muon, it applies only to the matrices that Muon trains."""
    learning_rate: Positive = 2e-3
    """The learning rate at the start of the run."""
    final_learning_rate: Amount = 0.0
    """The learning rate at the end of the run. The rate changes linearly in between."""
    ent_coef: Amount = 0.01
    """The weight of the entropy bonus at the start of the run."""
    final_ent_coef: Amount = 0.0
    """The weight of the entropy bonus at the end of the run. The weight changes linearly in between."""
    gamma: Share = 1.0
    """The discount factor."""
    gae_lambda: Share = 0.85
    """The λ of generalised advantage estimation (GAE)."""
    value_lambda: Share = 0.0
    """A separate λ for the critic's targets. It is used only if it is above `gae_lambda`."""
    clip_range: Positive = 0.2
    """How far the probability ratio may move from 1 before PPO's objective is clipped."""
    vf_coef: Amount = 0.5
    """The weight of the critic's loss."""
    max_grad_norm: Positive = 0.5
    """The norm to which the gradient is clipped."""
    callback: str = ""
    """An SB3 callback, as `package.module:object`."""
    bfloat16: Flag = False
    """Whether the hidden layers multiply in bfloat16 during training. It has no effect on hardware without bfloat16
    instructions.
    """
    device: str = "cpu"
    """The torch device: `"cpu"`, `"cuda"` or `"auto"`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        ruleset = self.settings().ruleset
        rollout = self.n_envs * self.n_steps
        if rollout > MAX_ROLLOUT:
            raise InputError(f"n_envs * n_steps is {rollout:,}, above the limit of {MAX_ROLLOUT:,}: lower either key")
        if rollout % self.batch_size == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one sample "
                f"from n_envs * n_steps = {rollout}, which gives NaN: choose another batch_size"
            )
        for key in ("features_extractor", "callback"):
            if getattr(self, key) and key not in self.references():
                raise InputError(f"{key} cannot be {getattr(self, key)!r}: write it as package.module:object")
        for key in ("network", "features_extractor"):
            if getattr(self, f"{key}_kwargs") and not getattr(self, key):
                raise InputError(f"{key}_kwargs needs a {key}: set {key} too, or remove {key}_kwargs")
        if self.network and (self.sparse or self.features_extractor):
            raise InputError(
                'a network is the whole policy, so it cannot go with sparse or a features_extractor: set one to "", '
                "or use another recipe"
            )
        if self.sparse:
            self._check_sparse()
        if self.min_greedy_cards > ruleset.cards:
            raise InputError(f"min_greedy_cards cannot be above the game's {ruleset.cards} cards")
        if (self.hard_deals or self.blunder_penalty) and not kit_for(ruleset).solver.is_quick:
            raise InputError(
                "hard_deals and blunder_penalty need a game that is quick to solve, as Eagle Wing is: set both to 0"
            )
        if self.hard_deals and self.train_deals:
            raise InputError(
                "hard_deals makes new deals by renaming suits, so it cannot be combined with train_deals: "
                "set either key to 0"
            )
        if self.retries and not self.blunder_penalty:
            raise InputError(
                "retries needs a blunder_penalty, which finds the positions to try again: "
                "set blunder_penalty above 0, or retries to 0"
            )

    def _check_sparse(self) -> None:
        encoder_of(kit_for(self.ruleset()), self.encoder)
        if self.features_extractor or "observation" in self.references() or not self.shared_layers:
            raise InputError(
                "a sparse network needs shared_layers, and takes no features_extractor or observation of your own: "
                'for those, set sparse to ""'
            )
        self.ruleset().observer(self.observation).check_skipping(self.skip_forced)
        if self.sparse == "moves" and (self.observation, self.reward, self.blunder_penalty) != ("standard", "win", 0):
            raise InputError(
                'sparse = "moves" learns win probabilities from its own inputs, so it needs reward = "win", '
                "the default observation and no blunder_penalty"
            )

    def check_machine(self) -> None:
        """Reject a device that is not available, where SB3 would silently fall back to the CPU."""
        try:
            torch.empty(0, device="cpu" if self.device == "auto" else self.device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {self.device!r} cannot be used: {str(error).splitlines()[0]}") from None

    def check_can_start_from(self, start: NetworkSpec) -> None:
        """Reject a `start_from` network of another game or algorithm, or whose observation differs in this env."""
        super().check_can_start_from(start)
        assert isinstance(start, PolicySpec)
        ruleset = self.ruleset()
        name = start.shape.observation
        if observations_of(ruleset.game).get(name) != observations_of(start.ruleset.game).get(name):
            raise InputError(
                f"{start.source} reads the {name!r} observation of {start.ruleset.env_id}, not {ruleset.env_id}'s: "
                f"start from a network that was trained on {ruleset.env_id}"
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
        """Return the `observation=` argument that an env needs for this network, as text for an error message."""
        reference = self.references().get("observation")
        return reference.path if reference else f'"{self.settings().observation}"'

    def settings(self) -> Settings:
        """Return the training env's settings. A default stands in for any custom observation or reward function."""
        ruleset = self.ruleset()
        custom = self.references()
        observation = "table" if self.sparse else "standard" if "observation" in custom else self.observation
        reward = "cards" if "reward" in custom else self.reward
        return Settings(
            ruleset.game.__name__,
            observation=observation,
            reward=reward,
            skip_forced=self.skip_forced,
            **ruleset.options,
        )
