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
from solitaire_agents.training.run.learning import Learner, run_seed
from solitaire_agents.training.run.plan import Plan
from solitaire_env.core.errors import InputError, blaming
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
        counts = {name: before[name] for name in kind.COUNTS}
        self.learner: Learner = kind(
            self.config, plan.parts, plan.pool, counts, run_seed(self.config, counts["decisions"])
        )
        if checkpoint:
            agent_from(checkpoint, self.folder.path, plan.ruleset, plan.parts, self.config.learner)
        if weights := checkpoint or plan.start:
            self.learner.import_arrays(weights.arrays)
        if self.steps >= self.config.total_steps + self.learner.steps_an_update():
            raise InputError(f"total_steps is less than the {self.steps:,} that the run has taken")
        self.about = {"env": plan.ruleset.env_id, "rules": self.config.rules} | self.learner.describe()
        if len(plan.pool):
            self.about["train_deals_sha256"] = hashlib.sha256(plan.pool.data).hexdigest()
        if checkpoint and checkpoint.about.get("train_deals_sha256") != self.about.get("train_deals_sha256"):
            raise InputError(f"{self.config.train_deals} no longer holds the deals that the run began with")
        self.columns = (*kind.COUNTS, "seconds", "train_win_rate", "validation_win_rate", *kind.METRICS)
        self.kept_rows = metrics.rows_up_to(self.folder.path, self.columns, self.steps)
        has_best = self.folder.weights.exists()
        self.best = Weights.read(self.folder.weights).about["validation_win_rate"] if has_best else -1.0
        self.has_another_reward = bool(checkpoint) and not np.isclose(
            before.get("reward_probe", self.about.get("reward_probe")) or 0, self.about.get("reward_probe") or 0
        )

    @property
    def steps(self) -> int:
        return self.learner.counts["decisions"]

    def run(self, progress: bool, line: int = 0, after_update: Callable[[bool], None] = lambda _: None) -> None:
        """`line` is the progress bar's, where several runs share a terminal. `after_update` is told of checkpoints."""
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
                if is_due := self._is_over() or time.monotonic() - saved >= config.checkpoint_seconds:
                    folder.write_checkpoint(self._weights(with_optimiser=True))
                    saved = time.monotonic()
                after_update(is_due)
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
        row = self._counts() | row | (self._validate() if is_due else {})
        if self.plan.on_metrics and not self._may_go_on(self.plan.on_metrics, row):
            self.learner.wants_to_stop = True
            return row if is_due else row | self._validate()
        return row

    def _may_go_on(self, on_metrics: Callable[[dict[str, float]], Any], row: dict[str, Any]) -> bool:
        columns = (name for name in self.columns if name in row or name != "validation_win_rate")
        with blaming("on_metrics"):
            answer = on_metrics({name: row.get(name, np.nan) for name in columns})
        return answer is not False and answer is not np.False_

    def _validate(self) -> dict[str, float]:
        weights = self._weights()
        score = {"validation_win_rate": self._win_rate(agent_from(weights, self.folder.path, parts=self.plan.parts))}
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
