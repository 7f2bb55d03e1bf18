"""What a run takes over from the weights that `start_from` names."""

import pytest

from examples.gru import Remembers
from small_runs import SMALL, SMALL_RECURRENT
from solitaire_agents import load_network, train
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def config_of(run):
    return RunFolder(run.folder).read_config()


def test_network_kwargs_may_change_where_the_weights_still_fit():
    def tuned(recipe="windmill-cardnet-quick", start_from="first", **arguments):
        given = {"network_kwargs": arguments} if arguments else {}
        return train(recipe, start_from=start_from, learning_rate=1e-30, **given, **SMALL)

    train("windmill-cardnet-quick", "first", network_kwargs={"channels": 8}, **SMALL)
    with_heads = tuned("windmill-luck-quick")
    assert config_of(with_heads)["network_kwargs"] == {"channels": 8, "luck_weight": 40, "places_weight": 2}
    assert load_network(with_heads.folder).ring.weight.equal(load_network("first").ring.weight)
    assert load_network(tuned(start_from=with_heads.folder, luck_weight=0).folder).luck_weight == 0
    for arguments in ({"channels": 16}, {"layers": 3}, {"layers": 1}):
        with pytest.raises(InputError, match="do not fit"):
            tuned(**arguments)
    assert config_of(tuned("shipped/windmill-cardnet"))["network_kwargs"] == {"channels": 8}


def test_a_recurrent_network_keeps_its_skip_forced():
    how = {"observation": "standard", "skip_forced": False}
    train("windmill-memory-quick", "first", network=Remembers, **how, **SMALL_RECURRENT)
    assert config_of(train("windmill-quick", start_from="first", **SMALL_RECURRENT))["skip_forced"] is False
