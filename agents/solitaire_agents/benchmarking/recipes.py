"""A PPO recipe as an entrant. Each seed is an ordinary run, whose last weights are scored."""

from solitaire_agents.assembly import network_agent
from solitaire_agents.benchmarking.entrants import Learned
from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.storage.metrics import read_curve
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import config_of
from solitaire_agents.training.plan import plan_new_run
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.layers_check import record_of_code
from solitaire_agents.training.recipe_files import find_recipe
from solitaire_agents.training.trainer import carry_out
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

_BARRED = {
    "sparse": "reads the table",
    "start_from": "starts from a trained network",
    "train_deals": "chooses its deals",
    "min_greedy_cards": "plays games outside the budget",
    "hard_deals": "uses the solver",
    "blunder_penalty": "uses the solver",
}
_NOT_SHOWN = {*_BARRED, "format", "seed", "validation_deals", "test_deals", "checkpoint_seconds", "encoder", "retries"}
"""The keys that play no part in a benchmark."""


class RecipeEntrant:
    """The track sets the recipe's observation, and its steps, rounded down to whole updates."""

    def __init__(self, recipe: PathLike, track: Track) -> None:
        found = find_recipe(recipe)
        own = config_of(found, {})
        if not isinstance(own, PPOConfig):
            raise InputError(f"{recipe} cannot enter {track.name}: only PPO learns without a search")
        if (own.ruleset().env_id, own.rules) != (track.env_id, track.ruleset().options):
            raise InputError(f"{recipe} cannot enter {track.name}: it is for another game, or other rules")
        for key, fault in _BARRED.items():
            if getattr(own, key):
                raise InputError(f"{recipe} cannot enter {track.name}: with {key}, it {fault}")
        if ":" in own.observation:
            raise InputError(
                f"{recipe} cannot enter {track.name}: it reads {own.observation}, not {track.observation!r}"
            )
        update = own.n_envs * own.n_steps
        if track.steps < update:
            raise InputError(f"steps must be at least one update of {recipe}, which is {update:,}")
        fixed = {
            "observation": track.observation,
            "total_steps": track.steps - track.steps % update,
            "skip_forced": track.skip_forced,
            "threads": 1,
            "validation_deals": track.validation_deals,
            "test_deals": 0,
        }
        self._plan = plan = plan_new_run(found, fixed)
        is_torch = own.network or own.features_extractor
        self.network_record = record_of_code(plan.config, plan.parts) if is_torch else None

        hidden = _NOT_SHOWN | (set() if own.network else {"network", "network_kwargs"})
        has_own_layers = ":" in own.network or own.features_extractor
        self.words = {
            "name": str(recipe),
            "engineered": None if has_own_layers else False,  # Only their author knows what those add.
            "hyperparameters": {key: value for key, value in self._plan.config.as_json().items() if key not in hidden},
            "code": found.link,
        }

    def check_folder(self, seed: int, folder: RunFolder) -> None:
        """Unlike a run of `train`, it may not change its length, which would bend its schedules."""
        self._plan.with_seed(seed).check_folder(folder, resume=True, may_change=())

    def learn(self, seed: int, place: Place) -> Learned:
        plan = self._plan.with_seed(seed)
        plan.config.check_machine()
        plan.store(place.folder)
        carry_out(plan, None, place)
        last = Weights.read(place.folder.checkpoints()[-1])
        curve = [(int(steps), float(rate)) for steps, rate in zip(*read_curve(place.folder), strict=True)]
        agent = network_agent(last, place.folder.path, parts=plan.parts)
        return Learned(agent, last.about["decisions"], last.about["cpu_seconds"], curve)
