"""The training loop that all algorithms share, with its validation, metrics and checkpoints."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.assembly import network_agent
from solitaire_agents.catalogue import YARDSTICKS, shipped_agent
from solitaire_agents.core.console import progress_bar
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.plots import draw_run
from solitaire_agents.storage.metrics import COMMON_COLUMNS, MetricsFile, read_curve
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import LEARNERS
from solitaire_agents.training.learner import Learner
from solitaire_agents.training.plan import Plan
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.registry import GAMES, register_game

DIVERGED = 1e8
"""Training counts as diverged when a weight reaches this size.

A network that is still learning has no weight anywhere near it, and beyond it the next update gives NaN.
"""

OnMetrics = Callable[[dict[str, float]], Any] | None


def carry_out(plan: Plan, on_metrics: OnMetrics, place: Place) -> None:
    """Train one run in `place.folder`, from its last checkpoint if it has one. The caller must lock the folder."""
    if plan.ruleset.env_id not in GAMES:  # A seed's process has not registered the user's custom game yet.
        register_game(plan.ruleset.game.__name__)
    try:
        Trainer(plan, on_metrics, place).run()
    finally:
        place.folder.outbox.empty()


def make_learner(plan: Plan, folder: RunFolder, checkpoint: Weights | None) -> Learner:
    """Create the run's learner, the object that implements its training algorithm.

    The learner's weights come from the checkpoint if there is one, or else from the folder's copy of the `start_from`
    weights. With neither, the weights are random.
    """
    kind = LEARNERS[plan.config.learner]
    stored = checkpoint.about if checkpoint else {}
    counts = {name: stored.get(name, 0) for name in kind.COUNTS}  # An older release's checkpoint may lack a count.
    seed = np.random.SeedSequence([counts["decisions"], 1, plan.config.seed])  # Resuming gives new deals.
    learner = kind(plan.config, plan.components, plan.pool, counts, seed)
    weights = checkpoint or folder.read_start()
    if weights:
        learner.import_arrays(weights.arrays)
    return learner


class Trainer:
    """Runs the training loop: updates, validation, metrics and checkpoints. Creating a Trainer writes no files."""

    def __init__(self, plan: Plan, on_metrics: OnMetrics, place: Place) -> None:
        self.plan = plan
        self.config = plan.config
        self.on_metrics = on_metrics
        self.place = place
        self.folder = folder = place.folder

        checkpoint = folder.read_checkpoint()
        before = checkpoint.about if checkpoint else {}
        self.started = time.monotonic() - before.get("seconds", 0)
        self.cpu_seconds = before.get("cpu_seconds", 0.0)
        """The CPU time that the updates have taken. Validation and saving are not counted."""
        self.learner = learner = make_learner(plan, folder, checkpoint)
        if learner.steps >= self.config.total_steps + learner.steps_an_update():
            raise InputError(
                f"total_steps = {self.config.total_steps:,} is less than the {learner.steps:,} steps that the run has "
                "already taken: give a larger value"
            )

        self.metrics = MetricsFile(folder, self._columns(), learner.steps)
        self.best = Weights.read(folder.weights).about["validation_win_rate"] if folder.weights.exists() else -1.0

    def run(self) -> None:
        """Train until the run ends, and then draw its learning curve."""
        folder, config = self.folder, self.config
        folder.write_config(config.as_json(), begins=True)
        self.metrics.write()
        if not folder.checkpoints():
            self._write_checkpoint()
        if config.start_from and self.best < 0 and not self.learner.steps:
            # Validate the starting weights too, so that they are kept if training only makes them worse.
            self.metrics.add(self._counts() | self._validate())
        baselines = {name: self._win_rate(shipped_agent(name, self.plan.ruleset)) for name in YARDSTICKS}

        self._learn(baselines["heuristic"])

        folder.outbox.try_again()
        title = f"{self.plan.ruleset.env_id}, seed {config.seed}"
        curve = draw_run(title, read_curve(folder, "train_win_rate"), read_curve(folder), baselines)
        folder.outbox.put(folder.curve, curve.image("png"))

    def _learn(self, heuristic: float) -> None:
        """Run updates until the run ends or a signal stops it. `heuristic` is the win rate shown for comparison."""
        learner, line = self.learner, self.place.line
        total = self.config.total_steps
        saved = time.monotonic()
        is_saved = True
        with (
            self.place.deferred_stop() as is_stopping,
            SummaryWriter(self.folder.tensorboard, purge_step=learner.steps + 1, flush_secs=10) as board,
            learner.learning(board),
            progress_bar(
                self.folder.name, total, "steps", line is not None, initial=learner.steps, position=line
            ) as bar,
        ):
            while not (learner.is_over or is_stopping()):
                row = self._update()
                self.metrics.add(row)
                for name, value in row.items():
                    board.add_scalar(name, value, learner.steps)
                is_saved = learner.is_over or time.monotonic() - saved >= self.config.checkpoint_seconds
                if is_saved:
                    self._write_checkpoint()
                    board.flush()
                    saved = time.monotonic()
                self.place.check_in(is_saved)
                if "validation_win_rate" in row:
                    rates = f"validation {row['validation_win_rate']:.2%} (heuristic {heuristic:.2%})"
                    bar.set_postfix_str(rates, refresh=False)
                bar.update(min(learner.steps, total) - bar.n)
            if not is_saved:  # A signal has ended the loop.
                self._write_checkpoint()

    def _update(self) -> dict[str, Any]:
        """Run one update, and return its row of metrics.

        The row includes a validation if one is due, or if `on_metrics` ends the run with this update.
        """
        learner = self.learner
        total, validations = self.config.total_steps, self.config.validations
        before = learner.steps
        started = time.process_time()
        metrics = learner.update(before / total)
        self.cpu_seconds += time.process_time() - started
        if not learner.largest_weight() < DIVERGED:
            raise InputError(
                f"training diverged before step {learner.steps:,}. Its last good checkpoint is in {self.folder.path}: "
                "start a new run with a lower learning_rate, and with start_from set to that checkpoint's file"
            )

        self.metrics.add_columns(self._columns())
        row = self._counts() | metrics
        is_validated = learner.is_over or learner.steps * validations // total > before * validations // total
        if is_validated:
            row |= self._validate()
        if self.on_metrics and not self._should_continue(self.on_metrics, row):
            learner.wants_to_stop = True
            if not is_validated:
                row |= self._validate()
        return row

    def _should_continue(self, on_metrics: Callable[[dict[str, float]], Any], row: dict[str, Any]) -> bool:
        """Pass the row to `on_metrics`, and return whether training should continue."""
        columns = (name for name in self._columns() if name in row or name != "validation_win_rate")
        with blaming("on_metrics"):
            answer = on_metrics({name: row.get(name, np.nan) for name in columns} | {"seed": self.config.seed})
        return answer is not False and answer is not np.False_

    def _validate(self) -> dict[str, float]:
        """Measure the current weights on the validation deals, and save them if they are the best so far."""
        weights = self._weights(self.learner.counts)  # No timings, so that the same seed gives the same file.
        # A custom network may draw random numbers while it plays.
        with Randomness(self.config.seed).in_force(), torch_threads(self.config.threads):
            rate = self._win_rate(network_agent(weights, self.folder.path, components=self.plan.components))
        score = {"validation_win_rate": rate}
        if rate >= self.best:
            self.best = rate
            Weights(weights.arrays, weights.about | score).publish(self.folder.weights, self.folder.outbox.put)
        return score

    def _win_rate(self, agent: Any) -> float:
        config = self.config
        how: dict[str, Any] = {"rules": config.rules, "bound": "none", "threads": config.threads}
        return evaluate(config.game, {"run": agent}, config.validation_deals, "validation", **how)["run"].win_rate

    def _columns(self) -> tuple[str, ...]:
        """Return the current columns of metrics.csv. They grow when a network returns a new auxiliary loss."""
        return (*self.learner.COUNTS, *COMMON_COLUMNS, *self.learner.METRICS)

    def _counts(self) -> dict[str, Any]:
        return self.learner.counts | {"seconds": round(time.monotonic() - self.started, 2)}

    def _write_checkpoint(self) -> None:
        counts = self._counts() | {"cpu_seconds": round(self.cpu_seconds, 2)}
        self.folder.write_checkpoint(self._weights(counts, with_optimiser=True))

    def _weights(self, counts: dict[str, Any], with_optimiser: bool = False) -> Weights:
        about = self.plan.about | {"config": self.config.as_json()} | counts | self.learner.describe_network()
        return Weights(self.learner.export_arrays(with_optimiser), about)
