"""PPO on an encoder's inputs."""

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from helpers import KLONDIKE, STORED, WINDMILL
from small_runs import LITTLE_EVALUATION
from solitaire_agents import evaluate, load_sb3_model, train
from solitaire_agents.core.observing import probe_tables
from solitaire_agents.games.windmill.encoder_v1 import ENCODER
from solitaire_agents.networks.in_torch.sparse import _SumRows
from solitaire_agents.networks.reading import ROW_SCALE
from solitaire_agents.networks.sparse import encode
from solitaire_agents.storage.run_folder import read_weights
from solitaire_env.core.registry import find_ruleset

OVERRIDES = LITTLE_EVALUATION | {"n_envs": 32, "batch_size": 128, "validation_deals": 20, "threads": 1}
RECIPES = pytest.mark.parametrize(
    ("recipe", "env_id"), [("windmill-sparse-quick", WINDMILL), ("klondike-moves-quick", KLONDIKE)]
)


@pytest.mark.learns
@RECIPES
def test_it_learns_resumes_and_plays_without_torch_as_with_it(recipe, env_id, tmp_path):
    untrained = train(recipe, tmp_path / "untrained", total_steps=1, **OVERRIDES | {"learning_rate": 1e-9})
    train(recipe, tmp_path / "run", total_steps=40_000, on_metrics=lambda row: row["decisions"] < 20_000, **OVERRIDES)
    run = train(recipe, tmp_path / "run", resume=True)
    load_sb3_model(run.folder).save(tmp_path / "model.zip")
    agents = {"untrained": untrained.agent, "numpy": run.folder, "torch": MaskablePPO.load(tmp_path / "model.zip")}
    report = evaluate(env_id, agents, 200)
    assert report["numpy"].mean_cards > report["untrained"].mean_cards + 4
    assert (report["numpy"].cards == report["torch"].cards).mean() > 0.97


@pytest.mark.slow
def test_ppo_as_a_start_means_the_shipped_network_of_the_recipes_own_kind(tmp_path):
    run = train(
        "klondike-moves-quick",
        tmp_path,
        start_from="ppo",
        total_steps=1,
        **OVERRIDES | {"learning_rate": 1e-9, "threads": 2, "n_envs": 512},
    )
    report = evaluate(KLONDIKE, {"ppo": "ppo", "run": run.agent}, 50)
    assert read_weights(run.folder).config["sparse"]
    assert report["ppo"].cards.tolist() == report["run"].cards.tolist()
    assert not hasattr(load_sb3_model("ppo", KLONDIKE, observation="features").policy.features_extractor, "rows")


@pytest.mark.parametrize("run", ["sparse-run", "moves-run"])
def test_a_sparse_policy_refuses_to_be_traced_and_takes_the_device_auto(run):
    model = load_sb3_model(STORED / "1.2" / run, device="auto")
    assert model.device.type == "cpu"
    with pytest.raises(ValueError, match="cannot be traced"):
        torch.jit.trace(model.policy, torch.tensor(model.env.reset()))


class OnAGpu(torch.Tensor):
    """As there, NumPy may see it only once it has been fetched."""

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize("run", ["sparse-run", "moves-run"])
def test_a_sparse_policy_fetches_what_is_on_a_gpu(run):
    model = load_sb3_model(STORED / "1.2" / run)
    observations, layers = torch.tensor(model.env.reset()), model.policy.features_extractor
    expected = model.policy.predict_values(observations)
    layers.rows = torch.nn.Parameter(layers.rows.detach().as_subclass(OnAGpu))
    assert torch.equal(model.policy.predict_values(observations.as_subclass(OnAGpu)), expected)


def test_the_sparse_layers_sums_and_gradients_are_torchs_however_the_batch_is_split():
    tables = probe_tables(find_ruleset(WINDMILL))
    inputs, rows = encode(ENCODER, tables), torch.randn(ENCODER.rows, 8)
    rows[0], weights = 0, torch.randn(len(tables), 8)
    bags = [torch.tensor(inputs.numbers[start:end].astype(int)) for start, end in zip(*inputs[1:], strict=True)]
    expected = torch.stack([ROW_SCALE * rows.requires_grad_()[bag[bag > 0]].sum(0) for bag in bags])
    found = _SumRows.apply(rows, [encode(ENCODER, part) for part in np.array_split(tables, 2)])
    assert torch.allclose(found, expected, atol=1e-5)
    assert torch.allclose(
        *(torch.autograd.grad((sums * weights).sum(), rows)[0] for sums in (found, expected)), atol=1e-5
    )
