"""The training loop of every learner, with its validation, metrics and checkpoints."""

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
"""No weight of a network that still learns is near this. Past it, the next update gives NaN."""

OnMetrics = Callable[[dict[str, float]], Any] | None


def carry_out(plan: Plan, on_metrics: OnMetrics, place: Place) -> None:
    """Train in a folder that is locked, from its last checkpoint if it has one."""
    if plan.ruleset.env_id not in GAMES:  # In another process than the one that registered the user's game.
        register_game(plan.ruleset.game.__name__)
    try:
        Trainer(plan, on_metrics, place).run()
    finally:
        place.folder.outbox.empty()


def make_learner(plan: Plan, folder: RunFolder, checkpoint: Weights | None) -> Learner:
    """With the checkpoint's weights, or else the folder's copy of those of `start_from`, or else new ones."""
    kind = LEARNERS[plan.config.learner]
    stored = checkpoint.about if checkpoint else {}
    counts = {name: stored.get(name, 0) for name in kind.COUNTS}  # An older release's checkpoint may lack a count.
    seed = np.random.SeedSequence([counts["decisions"], 1, plan.config.seed])  # A resumed run gets fresh deals.
    learner = kind(plan.config, plan.parts, plan.pool, counts, seed)
    weights = checkpoint or folder.read_start()
    if weights:
        learner.import_arrays(weights.arrays)
    return learner


class Trainer:
    """It writes nothing before `run`."""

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
        """Of the updates alone."""
        self.learner = learner = make_learner(plan, folder, checkpoint)
        if learner.steps >= self.config.total_steps + learner.steps_an_update():
            raise InputError(f"total_steps is less than the {learner.steps:,} that the run has taken")

        self.metrics = MetricsFile(folder, self._columns(), learner.steps)
        self.best = Weights.read(folder.weights).about["validation_win_rate"] if folder.weights.exists() else -1.0

    def run(self) -> None:
        folder, config = self.folder, self.config
        folder.write_config(config.as_json(), begins=True)
        self.metrics.write()
        if not folder.checkpoints():
            self._write_checkpoint()
        if config.start_from and self.best < 0 and not self.learner.steps:  # The start is the one to beat.
            self.metrics.add(self._counts() | self._validate())
        baselines = {name: self._win_rate(shipped_agent(name, self.plan.ruleset)) for name in YARDSTICKS}

        self._learn(baselines["heuristic"])

        folder.outbox.try_again()
        title = f"{self.plan.ruleset.env_id}, seed {config.seed}"
        curve = draw_run(title, read_curve(folder, "train_win_rate"), read_curve(folder), baselines)
        folder.outbox.put(folder.curve, curve.image("png"))

    def _learn(self, heuristic: float) -> None:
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
        """Learn once. The row of metrics has a validation if one is due, or if `on_metrics` stops the run."""
        learner = self.learner
        total, validations = self.config.total_steps, self.config.validations
        before = learner.steps
        started = time.process_time()
        metrics = learner.update(before / total)
        self.cpu_seconds += time.process_time() - started
        if not learner.largest_weight() < DIVERGED:
            raise InputError(
                f"training diverged before step {learner.steps:,}. Its last good checkpoint is in {self.folder.path}: "
                "begin a new run with start_from set to it, and a lower learning_rate"
            )

        self.metrics.add_columns(self._columns())
        row = self._counts() | metrics
        is_validated = learner.is_over or learner.steps * validations // total > before * validations // total
        if is_validated:
            row |= self._validate()
        if self.on_metrics and not self._may_go_on(self.on_metrics, row):
            learner.wants_to_stop = True
            if not is_validated:
                row |= self._validate()
        return row

    def _may_go_on(self, on_metrics: Callable[[dict[str, float]], Any], row: dict[str, Any]) -> bool:
        columns = (name for name in self._columns() if name in row or name != "validation_win_rate")
        with blaming("on_metrics"):
            answer = on_metrics({name: row.get(name, np.nan) for name in columns} | {"seed": self.config.seed})
        return answer is not False and answer is not np.False_

    def _validate(self) -> dict[str, float]:
        weights = self._weights(self.learner.counts)  # With no time in it, the same seed gives the same file.
        with Randomness(self.config.seed).in_force(), torch_threads(self.config.threads):  # A network may be noisy.
            rate = self._win_rate(network_agent(weights, self.folder.path, parts=self.plan.parts))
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
        """The current columns of metrics.csv. An update may add to `METRICS`, when a network returns a new loss."""
        return (*self.learner.COUNTS, *COMMON_COLUMNS, *self.learner.METRICS)

    def _counts(self) -> dict[str, Any]:
        return self.learner.counts | {"seconds": round(time.monotonic() - self.started, 2)}

    def _write_checkpoint(self) -> None:
        counts = self._counts() | {"cpu_seconds": round(self.cpu_seconds, 2)}
        self.folder.write_checkpoint(self._weights(counts, with_optimiser=True))

    def _weights(self, counts: dict[str, Any], with_optimiser: bool = False) -> Weights:
        about = self.plan.about | {"config": self.config.as_json()} | counts | self.learner.describe_network()
        return Weights(self.learner.export_arrays(with_optimiser), about)
