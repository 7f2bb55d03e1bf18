"""Agents, training, evaluation and the solver for the games of `solitaire_env`."""

from solitaire_agents.analysis.advice import advise
from solitaire_agents.analysis.reviewing import Review, review
from solitaire_agents.benchmarking.entry import Entry, merge_entries, read_entry
from solitaire_agents.benchmarking.running import benchmark
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.catalogue import load_agent
from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.report import Report, Result
from solitaire_agents.evaluation.statistics import Comparison
from solitaire_agents.evaluation.winnability import Winnability, solve
from solitaire_agents.moved import forward_old_modules
from solitaire_agents.sb3 import make_sb3_vec_env
from solitaire_agents.training.handover import load_network, load_sb3_model, save_network
from solitaire_agents.training.results import Run, plot_learning
from solitaire_agents.training.train import train
from solitaire_agents.values import load_value, search_agent

__all__ = [
    "Agent",
    "Comparison",
    "Entry",
    "Positions",
    "Report",
    "Result",
    "Review",
    "Run",
    "Trial",
    "Winnability",
    "advise",
    "benchmark",
    "evaluate",
    "load_agent",
    "load_network",
    "load_sb3_model",
    "load_value",
    "make_sb3_vec_env",
    "merge_entries",
    "plot_learning",
    "read_entry",
    "review",
    "save_network",
    "search_agent",
    "solve",
    "train",
]

forward_old_modules()
