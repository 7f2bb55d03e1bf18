"""Agents, the solver and evaluation for the games of `solitaire_env`."""

from solitaire_agents.agent import Agent, Positions
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.report import Report, Result
from solitaire_agents.evaluation.solving import solve
from solitaire_agents.evaluation.winnability import Winnability
from solitaire_agents.loading import load_agent
from solitaire_agents.sb3 import load_sb3_model, make_sb3_vec_env

__all__ = [
    "Agent",
    "Positions",
    "Report",
    "Result",
    "Winnability",
    "evaluate",
    "load_agent",
    "load_sb3_model",
    "make_sb3_vec_env",
    "solve",
]
