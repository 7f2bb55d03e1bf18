"""The value learner, which trains a network to predict the win probability at the end of each turn.

A *turn* is a sequence of moves that ends by turning up a hidden card.

The learner uses TD(λ) on episodes that the network plays itself, and works for any game that has an encoder.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.sparse import aligned, joined_bags
from solitaire_agents.networks.spec import ValueSpec
from solitaire_agents.networks.value import Parameters, ValueNetwork
from solitaire_agents.parallel.workers import ONE_THREAD_EACH
from solitaire_agents.search.endings import Breadth
from solitaire_agents.training.encoder_check import check_encoder
from solitaire_agents.training.learner import STRICT, Amount, Count, Learner, Positive, RunConfig, Share, Whole
from solitaire_agents.training.td.optimiser import Optimiser, new_parameters
from solitaire_agents.training.td.self_play import SelfPlay, TrainingBatch
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError

TURNS_A_TASK = 1500
"""Roughly how many turns (sequences of moves that each reveal one hidden card) one self-play task plays.

This is enough to make the overhead of a task small, and few enough that the threads finish at about the same time.
"""


@dataclass(frozen=True, config=STRICT)
class TDConfig(RunConfig):
    """The config keys of the value learner (`learner = "td"`), in addition to those of `RunConfig`."""

    SPEC: ClassVar = ValueSpec

    encoder: Count = 1
    """The version of the game's encoder, which turns a position into the network's inputs. Windmill has versions 1 and
    2, and Klondike has 1 to 3.
    """
    width: Annotated[Count, Field(le=4096)] = 128
    """The number of units in the network's first hidden layer. The second hidden layer always has 32."""
    n_games: Annotated[Count, Field(le=2**14)] = 128
    """The number of complete episodes that are played for each update."""
    turn_positions: Annotated[Count, Field(le=2**14)] = 32
    """The maximum number of positions that a training episode searches to choose each turn. A turn is a sequence of
    moves that ends by turning up a hidden card.
    """
    exploration: Share = 0.005
    """The share of training turns (the moves up to the next hidden card) that are chosen at random instead of by the
    network.
    """
    shaped_games: Whole = 3000
    """The number of episodes, at the start of training, in which a loss earns partial credit for the cards that it
    placed. The credit fades linearly to zero. A run with `start_from` gives no such credit.
    """
    td_lambda: Share = 0.7
    """The λ of TD(λ). At 0, a position's target is the network's estimate for the next training position. At 1, the
    target is the result of the episode.
    """
    batch_size: Annotated[Count, Field(le=2**17)] = 1024
    """The number of positions in a minibatch. An episode gives one position for each hidden card that it turns up."""
    learning_rate: Positive = 2e-3
    """Adam's learning rate at the start of the run."""
    final_learning_rate: Amount = 0.0
    """The learning rate at the end of the run. The rate moves linearly from `learning_rate` to this value."""
    weight_decay: Amount = 0.05
    """The strength of the decoupled weight decay, as in AdamW."""

    def __post_init__(self) -> None:
        super().__post_init__()
        encoder_of(kit_for(self.ruleset()), self.encoder)

    def network_from(self, start: ValueSpec) -> dict[str, Any]:
        """Return the `width` and `encoder` for a run that starts from the network `start`.

        The run keeps its own, newer encoder only if that encoder just appends groups of inputs to the one that `start`
        uses.
        """
        wanted = f"{encoder_of(kit_for(self.ruleset()), self.encoder)} "
        adds_groups = wanted.startswith(f"{start.inputs} ")
        return {"width": start.width, "encoder": self.encoder if adds_groups else start.encoder}


class TDLearner(Learner):
    """Trains the value network by self-play.

    One thread fits the network to the last batch of episodes, while all the free threads play the next batch with a
    copy of the network. No task reads what another task writes, so the trained weights do not depend on the number of
    threads or on their timing.
    """

    Config = TDConfig
    COUNTS = ("decisions", "games", "episodes")
    METRICS = ("learning_rate", "value_loss")

    @staticmethod
    def check_and_describe(config: TDConfig, components: dict[str, Any]) -> dict[str, Any]:
        encoder = encoder_of(kit_for(config.ruleset()), config.encoder)
        check_encoder(config.ruleset(), encoder)
        return {"observation": str(encoder)}

    def __init__(
        self,
        config: TDConfig,
        components: dict[str, Any],
        pool: np.ndarray,
        counts: dict[str, int],
        seed: np.random.SeedSequence,
    ) -> None:
        self.config: TDConfig = config
        self.counts = counts | {"episodes": counts["games"]}  # An older checkpoint has only "games".
        self._pool = pool
        self._rng = np.random.default_rng(seed)
        self._ruleset = ruleset = config.ruleset()
        kit = kit_for(ruleset)
        self._encoder = encoder_of(kit, config.encoder)
        assert kit.turns is not None
        self._optimiser = Optimiser(new_parameters(self._encoder, config.width, self._rng), config.weight_decay)
        breadth = Breadth(config.turn_positions)
        self._self_play = SelfPlay(ruleset, kit.turns, kit.hints, breadth, config.exploration, config.td_lambda)
        self._batches: list[TrainingBatch] = []

    @contextmanager
    def learning(self, board: Any) -> Iterator[None]:
        with ONE_THREAD_EACH, ThreadPoolExecutor(self.config.threads) as self._threads:
            yield

    def update(self, share_done: float) -> dict[str, float]:
        config = self.config
        batches = self._batches or [task.result() for task in self._play(self._copy())]
        inputs, targets, won = zip(*batches, strict=True)
        batch = TrainingBatch(joined_bags(inputs), np.concatenate(targets), np.concatenate(won))
        turns = len(batch.targets)
        if not turns:
            raise InputError("no training episode turned up a hidden card: check turns_up in the game's kit")
        episodes = self.counts["episodes"] + len(batch.won)
        self.counts = {"decisions": self.counts["decisions"] + turns, "games": episodes, "episodes": episodes}

        rate = config.learning_rate + share_done * (config.final_learning_rate - config.learning_rate)
        network = self._copy()
        loss = self._threads.submit(self._fit, batch, self._rng.permutation(turns), rate)
        self._batches = [task.result() for task in self._play(network)]
        return {"train_win_rate": float(batch.won.mean()), "learning_rate": rate, "value_loss": loss.result()}

    def steps_an_update(self) -> int:
        return self.config.n_games * self._ruleset.cards

    def largest_weight(self) -> float:
        return float(np.max([(array.max(), -array.min()) for array in self._optimiser.parameters]))

    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        arrays = {name: array.copy() for name, array in self._arrays(with_optimiser).items()}
        return arrays | ({"adam/updates": np.array(self._optimiser.updates)} if with_optimiser else {})

    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        """Load the weights, and Adam's state if present. Inputs that only a newer encoder has get zero weights."""
        self._optimiser.updates = int(arrays.get("adam/updates", 0))
        for name, array in self._arrays("adam/updates" in arrays).items():
            array[...] = 0
            array[: len(arrays[name])] = arrays[name]

    def _arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]:
        optimiser = self._optimiser
        sets = {"adam/mean/": optimiser.means, "adam/square/": optimiser.squares} if with_optimiser else {}
        sets[""] = optimiser.parameters
        return {
            prefix + name: array for prefix, parameters in sets.items() for name, array in parameters._asdict().items()
        }

    def _copy(self) -> ValueNetwork:
        return ValueNetwork(self._encoder, Parameters(*map(aligned, self._optimiser.parameters)))

    def _play(self, network: ValueNetwork) -> list[Future[TrainingBatch]]:
        """Start playing one update's episodes with `network`, and return a future for each chunk of episodes."""
        config = self.config
        games = self.counts["games"]
        decks = self._ruleset.numbered_decks(random_train_deals(self._rng, config.n_games), self._pool)
        seeds = self._rng.integers(2**64, size=config.n_games, dtype=np.uint64)
        # An untrained network never wins, so early in training a lost episode earns credit for the cards it placed.
        shaping = 1 - games / config.shaped_games if games < config.shaped_games and not config.start_from else 0.0
        size = max(TURNS_A_TASK // self._ruleset.cards, 1)
        return [
            self._threads.submit(self._self_play.play, network, decks[at : at + size], seeds[at : at + size], shaping)
            for at in range(0, config.n_games, size)
        ]

    def _fit(self, batch: TrainingBatch, order: np.ndarray, rate: float) -> float:
        """Make one pass over the batch in the given order, and return the mean squared error."""
        minibatches = np.array_split(order, max(len(order) // self.config.batch_size, 1))
        with np.errstate(over="ignore", invalid="ignore"):  # The trainer reports divergence.
            losses = [self._optimiser.fit(batch.inputs.take(rows), batch.targets[rows], rate) for rows in minibatches]
        return float(np.mean(losses))
