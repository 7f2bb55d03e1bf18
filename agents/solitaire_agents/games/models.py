"""Finds the shipped agent that a name such as "expert" or "ppo-v1" refers to."""

from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.storage.weights import Weights, read_shipped
from solitaire_env.core.ruleset import Ruleset


def models_named(name: str, ruleset: Ruleset) -> list[Model]:
    """Return the shipped agents that `name` can mean, in order of preference.

    An exact name, such as "ppo-v1", gives that one model. A kind, such as "ppo", gives the models of that kind.

    Models trained on the ruleset's options come first, followed by models trained on the default rules. Within each
    group, the newest comes first.
    """
    models = every_model(kit_for(ruleset))
    exact = [model for model in models if model.name == name]
    newest_first = [model for model in reversed(models) if model.kind == name]
    defaults = Ruleset(ruleset.game.__name__, {}).options
    for_these_rules = [model for model in newest_first if {**defaults, **model.rules} == ruleset.options]
    for_the_defaults = [model for model in newest_first if {**defaults, **model.rules} == defaults]
    return exact or for_these_rules + [model for model in for_the_defaults if model not in for_these_rules]


def every_model(kit: Kit) -> list[Model]:
    """Return all the kit's models: first the weight files and experts that `kit.models` omits, then `kit.models`."""
    files = kit.weight_files().keys() - {model.weights for model in kit.models} - kit.experts.keys()
    experts = kit.experts.keys() - {model.name for model in kit.models}
    unlisted = [*(_model_of(kit, file) for file in files), *(Model(name, "expert") for name in experts)]
    return [*sorted(unlisted, key=_by_version), *kit.models]


def weights_of(model: Model, kit: Kit) -> Weights:
    return read_shipped(kit.weight_files()[model.weights])


def _model_of(kit: Kit, file: str) -> Model:
    spec = read_spec(read_shipped(kit.weight_files()[file]), file)
    return Model(file, spec.KIND, file, spec.ruleset.options)


def _by_version(model: Model) -> tuple[int, str]:
    """Return a sort key that puts v10 after v2."""
    return len(model.name), model.name
