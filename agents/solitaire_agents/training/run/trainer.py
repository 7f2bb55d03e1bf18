"""Runs any learner from a plan, with validation, metrics and checkpoints."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.catalogue import agent_from
from solitaire_agents.core.progress import progress_bar
from solitaire_agents.core.weights import Weights
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.training.run import metrics
from solitaire_agents.training.run.config import learner_class
from solitaire_agents.training.run.curves import draw_run
from solitaire_agents.training.run.learning import Learner
from solitaire_agents.training.run.plan import Plan
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import replace_file

BASELINES = ("greedy", "random", "heuristic")
DIVERGED = 1e8
"""No weight of a network that still learns is near this. Past it, the next update gives NaN."""


class Trainer:
    """Goes on from the folder's last checkpoint if it has one. Only `run` writes, and needs the folder's lock."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.folder = plan, plan.config, plan.folder
        kind, checkpoint = learner_class(self.config.learner), self.folder.read_checkpoint()
        before = checkpoint.about if checkpoint else dict.fromkeys((*kind.COUNTS, "seconds"), 0)
        self.started = time.monotonic() - before["seconds"]
        # Seeded with the step count too, so that a resumed run gets fresh deals.
        seed = np.random.SeedSequence([before["decisions"], 1, self.config.seed])
        self.learner: Learner = kind(
            self.config, plan.parts, plan.pool, {name: before[name] for name in kind.COUNTS}, seed
        )
        if weights := checkpoint or plan.start:
            agent_from(weights, self.folder.path if checkpoint else self.config.start_from, plan.parts)  # Checks them.
            self.learner.import_arrays(weights.arrays)
        if self.steps >= self.config.total_steps + self.learner.steps_an_update():
            raise InputError(f"total_steps is less than the {self.steps:,} that the run has taken")
        self.about = {"env": plan.ruleset.env_id, "rules": self.config.rules} | self.learner.describe_input()
        if len(plan.pool):
            self.about["train_deals_sha256"] = hashlib.sha256(plan.pool.data).hexdigest()
        if checkpoint and checkpoint.about.get("train_deals_sha256") != self.about.get("train_deals_sha256"):
            raise InputError(f"{self.config.train_deals} no longer holds the deals that the run began with")
        self.columns = (*kind.COUNTS, "seconds", "train_win_rate", "validation_win_rate", *kind.METRICS)
        self.kept_rows = metrics.rows_up_to(self.folder.path, self.columns, self.steps)
        has_best = self.folder.weights.exists()
        self.best = Weights.read(self.folder.weights).about["validation_win_rate"] if has_best else -1.0

    @property
    def steps(self) -> int:
        return self.learner.counts["decisions"]

    def run(self, progress: bool, line: int = 0, after_checkpoint: Callable[[], None] = lambda: None) -> None:
        """`line` is the progress bar's, where several runs share a terminal."""
        config, folder, total = self.config, self.folder, self.config.total_steps
        self._begin()
        baselines, saved = {name: self._win_rate(name) for name in BASELINES}, time.monotonic()
        with (
            self.learner.learning(),
            SummaryWriter(folder.tensorboard, purge_step=self.steps + 1, flush_secs=10) as board,
            progress_bar(folder.path.name, total, "steps", progress, initial=self.steps, position=line) as bar,
        ):
            while not self._is_over():
                row = self._update()
                metrics.add_metrics(folder.path, self.columns, row)
                for name, value in row.items():
                    board.add_scalar(name, value, self.steps)
                if self._is_over() or time.monotonic() - saved >= config.checkpoint_seconds:
                    folder.write_checkpoint(self._weights(with_optimiser=True))
                    after_checkpoint()
                    saved = time.monotonic()
                if "validation_win_rate" in row:
                    rates = f"validation {row['validation_win_rate']:.2%} (greedy {baselines['greedy']:.2%})"
                    bar.set_postfix_str(rates, refresh=False)
                bar.update(min(self.steps, total) - bar.n)
        curve = draw_run(f"{self.plan.ruleset.env_id}, seed {config.seed}", folder.path, baselines)
        replace_file(folder.curve, curve.image("png"))

    def _begin(self) -> None:
        self.folder.begin(self.config, self.plan.overrides)
        metrics.write_metrics(self.folder.path, self.columns, self.kept_rows)
        if not self.folder.has_checkpoint():
            self.folder.write_checkpoint(self._weights(with_optimiser=True))
        if self.config.start_from and self.best < 0 and not self.steps:  # The start is the one to beat.
            metrics.add_metrics(self.folder.path, self.columns, self._counts() | self._validate())

    def _is_over(self) -> bool:
        return self.steps >= self.config.total_steps or self.learner.wants_to_stop

    def _update(self) -> dict[str, Any]:
        """One update, and a validation if one is due."""
        before, total, validations = self.steps, self.config.total_steps, self.config.validations
        row = self.learner.update(before / total)
        if not self.learner.largest_weight() < DIVERGED:
            raise InputError(
                f"training diverged before step {self.steps:,}. Its last good checkpoint is in {self.folder.path}: "
                "begin a new run with start_from set to it, and a lower learning_rate"
            )
        is_due = self._is_over() or self.steps * validations // total > before * validations // total
        return self._counts() | row | (self._validate() if is_due else {})

    def _validate(self) -> dict[str, float]:
        weights = self._weights()
        score = {"validation_win_rate": self._win_rate(agent_from(weights, self.folder.path, self.plan.parts))}
        if score["validation_win_rate"] >= self.best:
            self.best = score["validation_win_rate"]
            Weights(weights.arrays, weights.about | score).publish(self.folder.weights)
        return score

    def _win_rate(self, agent: Any) -> float:
        config = self.config
        how: dict[str, Any] = {"rules": config.rules, "bound": "none", "threads": config.threads}
        return evaluate(config.game, {"run": agent}, config.validation_deals, "validation", **how)["run"].win_rate

    def _counts(self) -> dict[str, Any]:
        return self.learner.counts | {"seconds": round(time.monotonic() - self.started, 2)}

    def _weights(self, with_optimiser: bool = False) -> Weights:
        counts = self._counts() if with_optimiser else self.learner.counts  # So that the same seed gives the same file.
        return Weights(
            self.learner.export_arrays(with_optimiser), self.about | {"config": self.config.as_json()} | counts
        )
