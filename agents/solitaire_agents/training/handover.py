"""Hands networks between our weight files and the user's own torch code. Torch is imported only on a call."""

from pathlib import Path
from typing import Any

from solitaire_agents.assembly import check_fits, network_of, with_class
from solitaire_agents.catalogue import BASELINES, find_weights
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.parts import MisfitError, name_of
from solitaire_agents.networks.spec import PolicyShape, PolicySpec, read_spec
from solitaire_agents.storage.run_folder import NoRunError, RunFolder, read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError, blaming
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
    If the network has a memory, `predict` carries its state, as for SB3's recurrent policies.

    reward, train_deals: as for `train`, in place of the run's own.
    """

    with extra("train"):
        from solitaire_agents.training.configs import overridden
        from solitaire_agents.training.plan import checked_plan
        from solitaire_agents.training.pool import train_pool
        from solitaire_agents.training.ppo.model import revive_model

    weights = _weights(name, env_id, (observation, ""))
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
    pool = train_pool(config, RunFolder(name) if train_deals is None else None)
    plan = checked_plan(config, given, pool, None, will_train=False)
    check_fits(weights, name, plan.parts)
    plan.check_same_training(weights, name, apart_from=given)
    return revive_model(config, plan.parts, plan.pool, weights)


def load_network(name: PathLike, env_id: str | None = None, network: type | None = None) -> Any:
    """The torch module that was trained with `network=`, or written by `save_network`: on the CPU, in eval mode.

    The `network_kwargs` that it was made with are in its run's weights.json, or for ours, in shipped/GAME-cardnet.

    name: a run's folder or a weight file; or with `env_id`, a shipped network such as "cardnet".
    network: as for `load_agent`.
    """
    if name in BASELINES:
        raise InputError(f"{name} has no network: use load_agent")
    weights = _weights(name, env_id)
    spec = read_spec(weights, name)
    if not (isinstance(spec, PolicySpec) and spec.shape.network):
        function = "load_sb3_model" if isinstance(spec, PolicySpec) else "load_value"
        raise InputError(f"{name} is not a torch module that was trained with network=: use {function}")
    if env_id is not None:
        spec.check_game(find_ruleset(env_id))
    rebuilt: Any = network_of(spec, weights, with_class(weights, name, network))
    return rebuilt.policy.network


def save_network(
    path: PathLike,
    network: Any,
    env_id: str,
    observation: ObservationChoice = "standard",
    network_kwargs: dict[str, Any] | None = None,
    rules: dict[str, Any] | None = None,
    skip_forced: bool = False,
) -> None:
    """Write a torch module that you trained yourself as a new weight file, which then works as a run's does.

    network: it maps observations and masks to logits and values, as for `train`. The file names its class.
    observation, rules, skip_forced: those of the env that it was trained on. A memory depends on `skip_forced`.
    network_kwargs: what its class was given, after `inputs` and `actions`.
    """
    with extra("train"):
        import torch

        from solitaire_agents.networks.in_torch.arrays import check_storable, export_arrays
        from solitaire_agents.networks.in_torch.building import policy_around, spaces_of
        from solitaire_agents.networks.in_torch.fingerprinting import Probe, fingerprint_of
        from solitaire_agents.training.configs import overridden
        from solitaire_agents.training.plan import checked_plan
        from solitaire_agents.training.ppo.layers_check import check_consistency

    check_new_files(path)
    if Path(path).suffix != ".safetensors":
        raise InputError(f"end the name {path} with .safetensors")
    network = getattr(network, "_orig_mod", network)  # What `torch.compile` wraps.
    if not isinstance(network, torch.nn.Module) or isinstance(network, torch.jit.ScriptModule | torch.nn.DataParallel):
        raise InputError(f"save_network takes the trained torch module itself, not a {type(network).__name__}")
    part = f"the network {name_of(type(network))}"
    check_storable(network, part)
    given = {"game": env_id, "rules": rules or {}, "observation": observation, "skip_forced": skip_forced}
    given |= {"network": type(network), "network_kwargs": network_kwargs or {}}
    whole = overridden("save_network", {}, given)
    ruleset = whole.ruleset()
    plan = checked_plan(whole, given, ruleset.no_pool, None, will_train=False)
    check_consistency(whole, plan.parts, will_train=False)

    policy = policy_around(network, spaces_of(ruleset, observation))
    with blaming(part):
        fingerprint = fingerprint_of(policy, Probe(ruleset, observation))
    # The other keys would claim settings that it was never trained with.
    config = {key: whole.as_json()[key] for key in ("format", "game", "rules", "skip_forced", *PolicyShape._fields)}
    weights = Weights(export_arrays(policy), plan.about | {"config": config, "record": fingerprint.as_json()})
    weights.check_finite("the network")
    try:
        check_fits(weights, path, plan.parts)
    except MisfitError as error:
        raise InputError(
            f"the weights of {path} do not fit {part} as it would be loaded: {error.__cause__}. "
            "Give the network_kwargs that it was made with, and keep all else that it depends on in its state_dict"
        ) from None
    weights.write(Path(path), create_file)


def _weights(name: PathLike, env_id: str | None, reads: tuple[str, str] | None = None) -> Weights:
    if Path(name).suffix.lower() == ".zip" and Path(name).expanduser().is_file():
        raise InputError(
            f"{name} is an SB3 .zip file, and opening one unpickles it, which this function never does. If you trust "
            "the file, open it with sb3_contrib.MaskablePPO.load(path), or play it with evaluate(..., trust=True). To "
            "train it further with our PPO loop, call load_sb3_model(RUN_FOLDER).load(path, env)"
        )
    if env_id is not None:
        return find_weights(name, find_ruleset(env_id), reads)
    if isinstance(name, str) and not Path(name).expanduser().exists():
        raise NoRunError(
            f"there is no run or weight file at {name}. For a shipped network, say which game's with env_id"
        )
    return read_weights(name)
