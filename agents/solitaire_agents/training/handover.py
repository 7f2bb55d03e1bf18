"""Hands networks between our weight files and the user's own torch code. Torch is imported only on a call."""

from pathlib import Path
from typing import Any

from solitaire_agents.assembly import check_fits
from solitaire_agents.catalogue import find_weights
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.networks.spec import PolicyShape, PolicySpec, read_spec
from solitaire_agents.storage.run_folder import NoRunError, RunFolder, read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_new_files, create_file
from solitaire_env.core.registry import find_ruleset


def load_sb3_model(
    name: PathLike,
    env_id: str | None = None,
    device: str = "cpu",
    observation: str = "standard",
    reward: Any = None,
    train_deals: int | str | None = None,
) -> Any:
    """A run's best weights or a checkpoint as a live `MaskablePPO`, on a batch of its env. Nothing is unpickled.

    With `env_id`, "ppo" is the newest shipped network that reads `observation` alone. The model's `learn` goes
    on with Adam at a constant rate of 1e-4, and with the entropy coefficient that its training ended with.
    A run with a `network` has that module as `model.policy.network`.

    reward, train_deals: as for `train`, in place of the run's own.
    """

    with extra("train"):
        from solitaire_agents.training.plan import checked_plan, overridden
        from solitaire_agents.training.pool import train_pool
        from solitaire_agents.training.ppo.model import revive_model

    if env_id is None and isinstance(name, str) and not Path(name).expanduser().exists():
        raise NoRunError(
            f"there is no run or weight file at {name}. For a shipped network, say which game's with env_id"
        )
    weights = read_weights(name) if env_id is None else find_weights(name, find_ruleset(env_id), (observation, ""))
    spec = read_spec(weights, name)
    if not isinstance(spec, PolicySpec):
        raise InputError(f"{name} was not trained by the ppo learner, so that cannot go on from it")
    if observation not in ("standard", spec.shape.observation):
        raise InputError(f"{name} reads the observation {spec.shape.observation!r}, not {observation!r}")

    game = env_id or spec.ruleset.env_id
    spec.check_game(find_ruleset(game))
    given: dict[str, Any] = {"game": game, "device": device, "callback": "", "start_from": str(name)}
    given |= {key: value for key, value in (("reward", reward), ("train_deals", train_deals)) if value is not None}
    config = overridden(name, weights.config, given)
    config.check_can_go_on_from(spec)
    plan = checked_plan(config, given, train_pool(config, RunFolder(name) if train_deals is None else None), weights)
    plan.check_same_training(weights, name, apart_from=given)
    return revive_model(config, plan.parts, plan.pool, weights)


def save_network(
    path: PathLike,
    network: Any,
    env_id: str,
    observation: ObservationChoice = "standard",
    network_kwargs: dict[str, Any] | None = None,
    rules: dict[str, Any] | None = None,
) -> None:
    """Write a torch module that you trained yourself as a new weight file, which then works as a run's does.

    network: it maps observations and masks to logits and values, as for `train`. The file names its class.
    observation, rules: those that it was trained on.
    network_kwargs: what its class was given, after `inputs` and `actions`.
    """
    with extra("train"):
        from torch import nn

        from solitaire_agents.networks.in_torch.building import as_arrays, module_tensors
        from solitaire_agents.training.plan import checked_plan, overridden

    check_new_files(path)
    if Path(path).suffix != ".safetensors":
        raise InputError(f"end the name {path} with .safetensors")
    if not isinstance(network, nn.Module):
        raise InputError(f"save_network takes the trained torch module, not {network!r}")
    given = {"game": env_id, "rules": rules or {}, "observation": observation, "network": type(network)}
    whole = overridden("save_network", {}, given | {"network_kwargs": network_kwargs or {}})
    plan = checked_plan(whole, given, whole.ruleset().no_pool, None)
    # The other keys would claim settings that it was never trained with.
    config = {key: whole.as_json()[key] for key in ("format", "game", "rules", *PolicyShape._fields)}
    weights = Weights(as_arrays(module_tensors(network)), plan.about | {"config": config})
    weights.check_finite("the network")
    check_fits(weights, path, plan.parts)
    weights.write(Path(path), create_file)
