"""A user's function of a trial as an entrant."""

import importlib.util
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol, cast

from threadpoolctl import threadpool_limits

from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.catalogue import Adapting, as_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.console import progress_bar
from solitaire_agents.core.parts import import_part, name_of
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.report import Result
from solitaire_agents.networks.record import Record
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.errors import InputError, blaming

MAX_CURVE = 1000


class Learned(NamedTuple):
    """What one seed of an entrant comes to."""

    agent: Agent
    steps: int
    cpu_seconds: float
    curve: list[tuple[int, float]]


class Entrant(Protocol):
    defaults: dict[str, Any]
    """The values for the fields of an entry that the user leaves out, such as its name."""
    overrides: dict[str, Any]
    """The config keys that the user overrode, with their values in the form that JSON stores."""
    network_record: Record | None
    """It tells its network from another of the same name."""

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """Refuse what a seed cannot go on from, before any starts."""

    def learn(self, seed: int, place: Place) -> Learned: ...


class FunctionEntrant:
    network_record: Record | None = None

    def __init__(self, learn: Any, track: Track) -> None:
        """`learn` is the function, or `package.module:object`."""
        self._track = track
        self._function: Callable[[Trial], Any] = import_part(learn) if isinstance(learn, str) else learn
        if not callable(self._function):
            raise InputError(f"an entrant is a function of a trial, or a PPO recipe, not {self._function!r}")
        own_name = getattr(learn, "__name__", type(learn).__name__)
        self.overrides: dict[str, Any] = {}
        self.defaults = {"name": learn} if isinstance(learn, str) else {"name": own_name, "entrant": name_of(learn)}

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """A function keeps nothing there."""

    def learn(self, seed: int, place: Place) -> Learned:
        """On one thread, since the seeds share the cores."""
        track = self._track
        # The entrant may import torch only as it runs, which would be too late for it to be seeded.
        torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
        bar = progress_bar(f"seed {seed}", track.steps, "steps", place.line is not None, position=place.line)

        def on_steps(steps: int) -> None:
            bar.update(steps)
            place.check_in(False)

        trial = Trial(track, seed, on_steps)
        curve: list[tuple[int, float]] = []
        scoring_seconds = 0.0
        with bar, Randomness(seed).in_force(), threadpool_limits(1), closing(self._policies(trial)) as policies:
            if torch:
                torch.manual_seed(seed % 2**32)  # A GPU's generators too.
            started = time.process_time()
            for policy in policies:
                if len(curve) == MAX_CURVE:
                    raise InputError(
                        f"the entrant yielded more than the limit of {MAX_CURVE:,} policies: yield less often"
                    )
                paused = time.process_time()
                rate = score(track, self._agent(policy), seed, track.validation_deals, "validation").win_rate
                curve.append((trial.steps, rate))
                bar.set_postfix_str(f"validation {rate:.1%}", refresh=False)
                scoring_seconds += time.process_time() - paused
            seconds = time.process_time() - started - scoring_seconds
        if not curve:
            raise InputError(f"the entrant {name_of(self._function)} must yield or return a policy")
        return Learned(self._agent(policy), trial.steps, seconds, curve)

    def _policies(self, trial: Trial) -> Generator[Any, None, None]:
        with blaming(f"the entrant {name_of(self._function)}"):
            last = self._function(trial)
            if isinstance(last, Iterator):
                last = yield from cast(Generator[Any, None, Any], last)
        if last is not None:
            yield last

    def _agent(self, policy: Any) -> Agent:
        track = self._track
        if isinstance(policy, Agent | type) or not (callable(policy) or hasattr(policy, "predict")):
            raise InputError(
                f"a policy is a function (observations, masks) -> actions, or an object with predict, not {policy!r}: "
                "it may see no table"
            )
        adapting = Adapting(track.observation, best_legal=True, skips_forced=track.skip_forced)
        agent = as_agent(policy, track.ruleset(), adapting)
        if agent.observation != track.observation:
            raise InputError(f"the model does not read the {track.observation!r} observation of {track.name}")
        return agent


def score(track: Track, agent: Agent, seed: int, deals: int, split: str) -> Result:
    """With draws of its own, so that neither it nor the training depends on how often the entrant yields."""
    with Randomness(~seed).in_force():
        return evaluate(track.env_id, {"policy": agent}, deals, split, bound="none")["policy"]
