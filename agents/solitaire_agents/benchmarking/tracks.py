"""The benchmark's tasks, called *tracks*. A released track never changes, so that results stay comparable."""

from typing import NamedTuple

from solitaire_env.core.checks import one_of
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset


class Track(NamedTuple):
    """One benchmark task: a game, an observation, a step budget, the training seeds and the deals for scoring."""

    name: str
    env_id: str
    observation: str
    steps: int = 4_000_000
    """The number of env steps that each seed may use for training."""
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    test_deals: int = 10_000
    """The number of deals on which each seed's last policy is scored."""
    validation_deals: int = 1000
    """The number of deals that are played for each point of a learning curve."""

    def ruleset(self) -> Ruleset:
        return find_ruleset(self.env_id)

    @property
    def skip_forced(self) -> bool:
        """Whether the envs play forced moves automatically. They do, unless the agent must see every move."""
        return not self.ruleset().observer(self.observation).needs_every_move


TRACKS = {
    track.name: track
    for track in (
        Track("windmill-features-4M", "Solitaire/Windmill-v0", "features"),
        Track("windmill-cards-4M", "Solitaire/Windmill-v0", "cards"),
        Track("klondike-features-4M", "Solitaire/Klondike-v0", "features"),
        Track("klondike-cards-4M", "Solitaire/Klondike-v0", "cards"),
        Track("windmill-tops-4M", "Solitaire/Windmill-v0", "tops"),
    )
}


def find_track(name: str) -> Track:
    """Return the track with this name, ignoring case."""
    spelled = {known.lower(): known for known in TRACKS}.get(str(name).lower(), name)
    return TRACKS[one_of("the track", spelled, TRACKS)]
