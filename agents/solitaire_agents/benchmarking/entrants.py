"""Entrants, which are the training methods that the benchmark runs, and the entrant that wraps a user's function."""

import importlib.util
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing
from typing import Any, NamedTuple, Protocol, cast

from threadpoolctl import threadpool_limits

from solitaire_agents.benchmarking.scoring import playing, score
from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.components import import_component, name_of, parse_reference
from solitaire_agents.core.console import progress_bar
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.fingerprint import StoredFingerprint
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.errors import InputError, blaming

MAX_CURVE = 1000


class Learned(NamedTuple):
    """The outcome of training one seed: its last policy, what the training cost, and its learning curve."""

    player: AbstractContextManager[Agent]
    """Provides the agent that plays the last policy, for as long as it is being scored."""
    steps: int
    cpu_seconds: float
    curve: list[tuple[int, float]]


class Entrant(Protocol):
    """A training method that the benchmark can run: a user's function, or a PPO recipe."""

    defaults: dict[str, Any]
    """The default values for the fields of the benchmark's result (an `Entry`), such as its name."""
    overrides: dict[str, Any]
    """The config keys that the user overrode, with their values in the form that JSON stores."""
    network_record: StoredFingerprint | None
    """The untrained network's fingerprint: numbers computed from it that tell it from other code of the same name."""

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """Raise an error if this seed cannot start or resume in `folder`. This is called before any seed trains."""

    def learn(self, seed: int, place: Place) -> Learned:
        """Train one seed, within the track's step budget."""


class FunctionEntrant:
    """Runs a user's function, which takes a `Trial` and yields or returns policies."""

    network_record: StoredFingerprint | None = None

    def __init__(self, learn: Any, track: Track) -> None:
        """Wrap a training function. `learn` is the function itself, or its name as `package.module:function`."""
        self._track = track
        reference = parse_reference(learn)
        self._function: Callable[[Trial], Any] = import_component(reference) if reference else learn
        if not callable(self._function):
            raise InputError(
                f"an entrant must be a function that takes a Trial, or a PPO recipe, not {self._function!r}"
            )
        own_name = getattr(learn, "__name__", type(learn).__name__)
        self.overrides: dict[str, Any] = {}
        self.defaults = {"name": learn} if isinstance(learn, str) else {"name": own_name, "entrant": name_of(learn)}

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """Accept any folder, because a function stores no checkpoints there."""

    def learn(self, seed: int, place: Place) -> Learned:
        """Train one seed with the user's function, on one thread, and validate each policy that the function yields."""
        track = self._track
        # Import torch now: if the function imported it later, torch's generators would not have been seeded.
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
                torch.manual_seed(seed % 2**32)  # This also seeds the generators of any GPU.
            started = time.process_time()
            for policy in policies:
                if len(curve) == MAX_CURVE:
                    raise InputError(
                        f"the entrant yielded more than the limit of {MAX_CURVE:,} policies: yield less often"
                    )
                paused = time.process_time()
                rate = score(track, playing(policy, track), seed, track.validation_deals, "validation").win_rate
                curve.append((trial.steps, rate))
                bar.set_postfix_str(f"validation {rate:.1%}", refresh=False)
                scoring_seconds += time.process_time() - paused
            seconds = time.process_time() - started - scoring_seconds
        if not curve:
            raise InputError(f"the entrant {name_of(self._function)} must yield or return a policy, but it gave none")
        return Learned(playing(policy, track), trial.steps, seconds, curve)

    def _policies(self, trial: Trial) -> Generator[Any, None, None]:
        """Yield each policy that the function yields, and then the one that it returns, if any."""
        with blaming(f"the entrant {name_of(self._function)}"):
            last = self._function(trial)
            if isinstance(last, Iterator):
                last = yield from cast(Generator[Any, None, Any], last)
        if last is not None:
            yield last
