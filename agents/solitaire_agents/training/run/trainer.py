"""Runs any learner from a plan, with validation, metrics and checkpoints."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents.assembly import network_agent
from solitaire_agents.catalogue import shipped_agent
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.progress import progress_bar
from solitaire_agents.core.weights import Weights
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.training.run.config import learner_class
from solitaire_agents.training.run.curves import draw_run
from solitaire_agents.training.run.learning import DivergedError, Learner, Update, run_seed
from solitaire_agents.training.run.metrics import MetricsFile
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.pool import check_same_pool, describe_pool
from solitaire_env.core.errors import InputError, blaming

BASELINES = ("greedy", "random", "heuristic")


class Trainer:
    """Goes on from the folder's last checkpoint if it has one. Only `run` writes, and needs the folder's lock."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.config, self.folder = plan, plan.config, plan.folder
        kind = learner_class(self.config.learner)
        checkpoint = self.folder.read_checkpoint()
        before = checkpoint.about if checkpoint else dict.fromkeys((*kind.COUNTS, "seconds"), 0)
        self.started = time.monotonic() - before["seconds"]
        counts = {name: before[name] for name in kind.COUNTS}
        seed = run_seed(self.config, counts["decisions"])
        self.learner: Learner = kind(self.config, plan.parts, plan.pool, counts, seed)
        self.about: dict[str, Any] = {"env": plan.ruleset.env_id, "rules": self.config.rules}
        self.about |= self.learner.describe() | describe_pool(plan.pool)
        if checkpoint:
            self._check_can_go_on(checkpoint)
        start = checkpoint or plan.start
        if start:
            self.learner.import_arrays(start.arrays)

        columns = (*kind.COUNTS, "seconds", "train_win_rate", "validation_win_rate", *kind.METRICS)
        self.metrics = MetricsFile(self.folder.path, columns, self.learner.steps, self.folder.outbox)
        has_best = self.folder.weights.exists()
        self.best = Weights.read(self.folder.weights).about["validation_win_rate"] if has_best else -1.0

    def run(self, progress: bool, line: int = 0, after_update: Callable[[bool], None] = lambda _: None) -> None:
        """`line` is the progress bar's, where several runs share a terminal. `after_update` is told of checkpoints."""
        self._begin()
        baselines = {name: self._win_rate(shipped_agent(name, self.plan.ruleset)) for name in BASELINES}
        try:
            self._learn(progress, line, after_update, baselines["greedy"])
        except DivergedError as error:
            raise InputError(
                f"{error}. Its last good checkpoint is in {self.folder.path}: "
                "begin a new run with start_from set to it, and a lower learning_rate"
            ) from None
        self.folder.outbox.try_again()
        curve = draw_run(f"{self.plan.ruleset.env_id}, seed {self.config.seed}", self.folder.path, baselines)
        self.folder.outbox.put(self.folder.curve, curve.image("png"))

    def _check_can_go_on(self, checkpoint: Weights) -> None:
        # It refuses what no longer fits.
        network_agent(checkpoint, self.folder.path, self.plan.ruleset, self.plan.parts)
        if self.learner.steps >= self.config.total_steps + self.learner.steps_an_update():
            raise InputError(f"total_steps is less than the {self.learner.steps:,} that the run has taken")
        check_same_pool(self.plan.pool, checkpoint, self.config)
        probe = self.about.get("reward_probe")
        if not same_probe(probe, checkpoint.about.get("reward_probe", probe)):
            raise InputError(
                f"the run in {self.folder.path} has had another reward than this one so far: give it that, "
                "or begin a new run with start_from set to it"
            )

    def _begin(self) -> None:
        self.folder.begin(self.config, self.plan.overrides)
        self.metrics.write()
        if not self.folder.has_checkpoint():
            self.folder.write_checkpoint(self._weights(with_optimiser=True))
        if self.config.start_from and self.best < 0 and not self.learner.steps:  # The start is the one to beat.
            self.metrics.add(self._counts() | self._validate())

    def _learn(self, progress: bool, line: int, after_update: Callable[[bool], None], greedy: float) -> None:
        learner, folder = self.learner, self.folder
        total = self.config.total_steps
        saved = time.monotonic()
        with (
            closing(learner.updates()) as updates,
            SummaryWriter(folder.tensorboard, purge_step=learner.steps + 1, flush_secs=10) as board,
            progress_bar(folder.path.name, total, "steps", progress, initial=learner.steps, position=line) as bar,
        ):
            for update in updates:
                row = self._row(update)
                self.metrics.add(row)
                for name, value in row.items():
                    board.add_scalar(name, value, learner.steps)
                is_due = learner.is_over or time.monotonic() - saved >= self.config.checkpoint_seconds
                if is_due:
                    folder.write_checkpoint(self._weights(with_optimiser=True))
                    board.flush()
                    saved = time.monotonic()
                after_update(is_due)
                if "validation_win_rate" in row:
                    rates = f"validation {row['validation_win_rate']:.2%} (greedy {greedy:.2%})"
                    bar.set_postfix_str(rates, refresh=False)
                bar.update(min(learner.steps, total) - bar.n)

    def _row(self, update: Update) -> dict[str, Any]:
        """An update's metrics, with a validation if one is due, or if `on_metrics` stops the run."""
        row = self._counts() | update.metrics
        if update.is_validated:
            row |= self._validate()
        if self.plan.on_metrics and not self._may_go_on(self.plan.on_metrics, row):
            self.learner.wants_to_stop = True
            if not update.is_validated:
                row |= self._validate()
        return row

    def _may_go_on(self, on_metrics: Callable[[dict[str, float]], Any], row: dict[str, Any]) -> bool:
        columns = (name for name in self.metrics.columns if name in row or name != "validation_win_rate")
        with blaming("on_metrics"):
            answer = on_metrics({name: row.get(name, np.nan) for name in columns} | {"seed": self.config.seed})
        return answer is not False and answer is not np.False_

    def _validate(self) -> dict[str, float]:
        weights = self._weights()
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

    def _counts(self) -> dict[str, Any]:
        return self.learner.counts | {"seconds": round(time.monotonic() - self.started, 2)}

    def _weights(self, with_optimiser: bool = False) -> Weights:
        counts = self._counts() if with_optimiser else self.learner.counts  # So that the same seed gives the same file.
        return Weights(
            self.learner.export_arrays(with_optimiser), self.about | {"config": self.config.as_json()} | counts
        )
