"""Moves networks between our weight files and the user's torch code. Torch is imported only when these are called."""

from pathlib import Path
from typing import Any

from solitaire_agents.assembly import check_fits, network_of, with_class
from solitaire_agents.catalogue import BASELINES, find_weights
from solitaire_agents.core.components import MisfitError, name_of
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import ObservationChoice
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
    """Load a trained PPO agent as a `MaskablePPO` model, with a vector env of its game. Nothing is unpickled.

    Calling `learn` on the model continues training gently: with Adam, a constant learning rate of 1e-4, and the entropy
    coefficient that the run ended with. For a recurrent network, `predict` needs `state` and `episode_start`, as SB3's
    recurrent policies do.

    Args:
        name: a run's folder (for its best weights), a weight file such as a checkpoint, or the name of a shipped
            network. "ppo" means the newest shipped MLP that reads `observation`.
        env_id: the game. It is needed only for a shipped network.
        device: the torch device to put the model on.
        observation: chooses among the shipped networks. A run always reads the observation that it was trained on.
        reward: a reward's name or function for further training, in place of the reward that the run used.
        train_deals: the deals for further training, as for `train`, in place of the deals that the run used.

    Returns:
        The model, which is an instance of a subclass of sb3-contrib's `MaskablePPO`.
    """
    with extra("train"):
        from solitaire_agents.training.configs import overridden
        from solitaire_agents.training.plan import checked_plan
        from solitaire_agents.training.pool import train_pool
        from solitaire_agents.training.ppo.model import revive_model

    weights = _weights(name, env_id, (observation, ""))
    spec = read_spec(weights, name)
    if not isinstance(spec, PolicySpec):
        raise InputError(
            f"{name} was not trained by PPO, so it cannot be loaded as an SB3 model: use load_value or load_agent"
        )
    if observation not in ("standard", spec.shape.observation):
        raise InputError(
            f"{name} reads the observation {spec.shape.observation!r}, not {observation!r}: leave out observation="
        )

    game = env_id or spec.ruleset.env_id
    spec.check_game(find_ruleset(game))
    given: dict[str, Any] = {"game": game, "device": device, "callback": "", "start_from": str(name)}
    given |= {key: value for key, value in (("reward", reward), ("train_deals", train_deals)) if value is not None}
    config = overridden(name, weights.config, given)
    config.check_can_start_from(spec)
    pool = train_pool(config, RunFolder(name) if train_deals is None else None)
    plan = checked_plan(config, given, pool, None, will_train=False)
    check_fits(weights, name, plan.components)
    plan.check_same_training(weights, name, apart_from=given)
    return revive_model(config, plan.components, plan.pool, weights)


def load_network(name: PathLike, env_id: str | None = None, network: type | None = None) -> Any:
    """Load the torch module of a run that was trained with `network=`, or of a file that `save_network` wrote.

    The `network_kwargs` that the module was built with are listed in the .json file beside the weights.

    Args:
        name: a run's folder, a weight file, or the name of a shipped network, such as "cardnet" or "memorynet".
        env_id: the game. It is needed only for a shipped network.
        network: the class to load the weights into, in place of the class that the file names.

    Returns:
        The `torch.nn.Module`, on the CPU and in eval mode.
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
    """Save a torch module that you trained yourself as a weight file, which can be used wherever a run's folder can.

    Args:
        path: the new file, whose name must end in .safetensors. An existing file is never overwritten.
        network: the trained module. It must follow the contract of `train`'s `network=`. The file stores its weights
            and the name of its class, but not its code.
        env_id: the game that the module was trained on.
        observation: the observation that it reads: a name, or your own function of the tables (public game states).
        network_kwargs: the arguments that its class was given after `inputs` and `actions`.
        rules: the game's rule options that the module was trained with, such as `{"draw": 1}`.
        skip_forced: whether its training env skipped forced moves. A recurrent network is played with the same setting.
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
    network = getattr(network, "_orig_mod", network)  # Unwrap a module that `torch.compile` returned.
    if not isinstance(network, torch.nn.Module) or isinstance(network, torch.jit.ScriptModule | torch.nn.DataParallel):
        raise InputError(f"save_network takes the trained torch module itself, not a {type(network).__name__}")
    described = f"the network {name_of(type(network))}"
    check_storable(network, described)
    given = {"game": env_id, "rules": rules or {}, "observation": observation, "skip_forced": skip_forced}
    given |= {"network": type(network), "network_kwargs": network_kwargs or {}}
    whole: Any = overridden("save_network", {}, given)
    ruleset = whole.ruleset()
    plan = checked_plan(whole, given, ruleset.no_pool, None, will_train=False)

    policy = policy_around(network, spaces_of(ruleset, observation))
    if policy.state_size:  # Its hidden state must carry over from one call to the next, or it cannot be played.
        check_consistency(whole, plan.components, will_train=False)
    with blaming(described):
        fingerprint = fingerprint_of(policy, Probe(ruleset, observation))
    # Storing the other keys would claim settings that the network was never trained with.
    config = {key: whole.as_json()[key] for key in ("format", "game", "rules", "skip_forced", *PolicyShape._fields)}
    weights = Weights(export_arrays(policy), plan.about | {"config": config, "record": fingerprint.as_json()})
    weights.check_finite("the network")
    try:
        check_fits(weights, path, plan.components)
    except MisfitError as error:
        raise InputError(
            f"the weights of {path} do not fit {described} as it would be loaded: {error.__cause__}. "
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
            f"there is no run or weight file at {name}. For a shipped network, say which game it is for with env_id"
        )
    return read_weights(name)
