"""What people ordinarily do in torch works, or is refused by name."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from examples import masked_ppo
from helpers import KLONDIKE
from small_runs import SMALL
from solitaire_agents import evaluate, load_network, load_sb3_model, make_sb3_vec_env, save_network, train
from solitaire_agents.storage.run_folder import RunFolder, read_weights
from solitaire_env import InputError

RECIPE = "klondike-cardnet-quick"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


class Plain(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.body = nn.Linear(inputs, 8)
        self.head = nn.Linear(8, actions + 1)

    def forward(self, observations, masks):
        output = self.head(self.body(observations).relu())
        return output[:, 1:], output[:, 0]


def around(forward):
    class Changed(Plain):
        def forward(self, observations, masks):
            return forward(super().forward, observations, masks)

    return Changed


def last_arrays(run):
    return RunFolder(run.folder).read_checkpoint().arrays


def assert_same_weights(one, other):
    assert all(np.array_equal(array, last_arrays(other)[name]) for name, array in last_arrays(one).items())


class Watching(BaseCallback):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def _on_step(self):
        self.step(self)
        return True


class Scaled(Plain):
    scale = 1.0

    def get_extra_state(self):
        return torch.tensor(self.scale)

    def set_extra_state(self, state):
        self.scale = state.item()


def test_extra_state_comes_back():
    network = Scaled(424, 56)
    network.scale = 7.0
    save_network("mine.safetensors", network, "klondike", "cards")
    assert load_network("mine.safetensors").scale == load_sb3_model("mine.safetensors").policy.network.scale == 7


class Transposed(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.body.weight = nn.Parameter(self.body.weight.detach().T.contiguous().T)


@pytest.mark.slow
def test_resuming_gives_a_transposed_weight_the_updates_of_a_plain_one():
    def resumed(network):
        run = train(RECIPE, network=network, optimizer="adam", **SMALL)
        return last_arrays(train(run.folder, resume=True, total_steps=1024))["network.body.weight"]

    assert np.allclose(resumed(Transposed), resumed(Plain), atol=1e-4)


def test_a_zip_from_a_muon_run_goes_on_with_muon():
    train("klondike-quick", callback=CheckpointCallback(32, ".", "model"), **SMALL)
    envs = make_sb3_vec_env(KLONDIKE, 16, observation="features")
    model = MaskablePPO.load("model_512_steps.zip", envs)
    before = model.policy.parameters_to_vector()
    model.learn(512)
    assert type(model.policy.optimizer).__name__ == "Muon"
    assert 0 < np.abs(model.policy.parameters_to_vector() - before).max() < 0.02


class Pretrained(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 4)
        self.layer = nn.Linear(space.shape[0], 4).requires_grad_(False)
        nn.init.constant_(self.layer.weight, 0.25)

    def forward(self, observations):
        return self.layer(observations.sub_(0.5))


def test_a_features_extractor_keeps_its_first_weights_and_may_change_its_input():
    lowest = []
    watching = Watching(lambda callback: lowest.append(callback.model._last_obs.min()))
    run = train("klondike-quick", observation="cards", features_extractor=Pretrained, callback=watching, **SMALL)
    assert (read_weights(run.folder).arrays["extractor.layer.weight"] == 0.25).all()
    assert min(lowest) >= 0


def test_a_forward_may_change_its_inputs_in_place():
    def in_place(forward, observations, masks):
        return forward(observations.sub_(0.5), masks.logical_not_())

    def on_a_copy(forward, observations, masks):
        return forward(observations - 0.5, masks)

    assert_same_weights(*(train(RECIPE, network=around(how), **SMALL) for how in (in_place, on_a_copy)))


@pytest.mark.slow
@pytest.mark.parametrize("filler", [-np.inf, np.inf, np.nan, torch.finfo(torch.float32).min])
def test_an_illegal_actions_logit_is_ignored(filler):
    def masking(forward, observations, masks):
        logits, values = forward(observations, masks)
        return logits.masked_fill(~masks, filler), values

    masked, plain = (train(RECIPE, network=network, **SMALL) for network in (around(masking), Plain))
    assert_same_weights(masked, plain)
    assert np.array_equal(masked.metrics["entropy_loss"], plain.metrics["entropy_loss"])


def test_nan_for_a_legal_action_is_an_error_in_play_and_in_training():
    def failing(forward, observations, masks):
        logits, values = forward(observations, masks)
        return logits * (np.nan if len(masks) == failing_size else 1), values

    failing_size = 0
    run = train(RECIPE, network=around(failing), **SMALL)
    failing_size = 1
    with pytest.raises(InputError, match="NaN"):
        evaluate(KLONDIKE, run.agent, 1)
    failing_size = 16
    with pytest.raises(InputError, match="NaN"):
        train(RECIPE, network=around(failing), **SMALL)


def test_squeezed_values_play_a_batch_of_one():
    def squeezing(forward, observations, masks):
        logits, values = forward(observations, masks)
        return logits, values[:, None].squeeze()

    squeezed, plain = (train(RECIPE, network=network, **SMALL).agent for network in (around(squeezing), Plain))
    report = evaluate(KLONDIKE, {"squeezed": squeezed, "plain": plain}, 3, chunk_size=1)
    assert report["squeezed"].cards.tolist() == report["plain"].cards.tolist()


class Lazy(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.body = nn.LazyLinear(8)


def test_lazy_layers_train_resume_and_load():
    train(RECIPE, "run", network=Lazy, **SMALL)
    train("run", resume=True, total_steps=768)
    assert np.array_equal(load_network("run").body.weight.detach(), read_weights("run").arrays["network.body.weight"])


def test_a_compiled_module_is_saved_as_the_one_that_it_wraps():
    save_network("mine.safetensors", torch.compile(Plain(424, 56), backend="eager"), "klondike", "cards")
    assert type(load_network("mine.safetensors")) is Plain


class InBfloat16(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.bfloat16()


class WithADictionary(Scaled):
    def get_extra_state(self):
        return {"scale": self.scale}


@pytest.mark.parametrize(("network", "cause"), [(InBfloat16, "in bfloat16"), (WithADictionary, "must be one tensor")])
def test_what_a_weight_file_cannot_hold_is_refused_by_name(network, cause):
    with pytest.raises(InputError, match=f"{network.__name__} .*{cause}"):
        train(RECIPE, network=network, **SMALL)
    with pytest.raises(InputError, match=f"{network.__name__} .*{cause}"):
        save_network("mine.safetensors", network(424, 56), "klondike", "cards")
    assert not list(Path().iterdir())


def test_validation_keeps_to_the_runs_threads():
    def counting(forward, observations, masks):
        threads.add(torch.get_num_threads())
        return forward(observations, masks)

    threads, before = set(), torch.get_num_threads()
    run = train(RECIPE, network=around(counting), threads=3, **SMALL | {"test_deals": 2})
    evaluate(KLONDIKE, run.agent, 2, threads=3)
    assert (threads, torch.get_num_threads()) == ({3}, before)


def test_a_callbacks_tensors_and_text_reach_tensorboard():
    def log(callback):
        callback.logger.record("mine/values", callback.locals["values"])
        callback.logger.record("mine/words", "hello")
        callback.logger.record("mine/number", 3)

    run = train(RECIPE, network=Plain, callback=Watching(log), **SMALL)
    board = EventAccumulator(str(run.folder / "tensorboard"), {"histograms": 0}).Reload()
    assert [event.step for event in board.Histograms("mine/values")] == [256, 512]
    assert board.Tensors("mine/words/text_summary")[0].tensor_proto.string_val == [b"hello"]
    assert [event.value for event in board.Scalars("mine/number")] == [3, 3]


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [RECIPE, "klondike-quick", "klondike-moves-quick", "windmill-memory-quick"])
def test_a_models_policy_loads_what_it_saved(recipe):
    policy = load_sb3_model(train(recipe, **SMALL).folder).policy
    policy.save("policy.pth")
    assert np.array_equal(type(policy).load("policy.pth").parameters_to_vector(), policy.parameters_to_vector())


def test_in_a_callback_predict_values_takes_the_masks_and_never_guesses_them():
    def counting(forward, observations, masks):
        return forward(observations, masks)[0], masks.sum(dim=1).float()

    @torch.no_grad()
    def check(callback):
        step, predict = callback.locals, callback.model.policy.predict_values
        assert predict(step["obs_tensor"], step["action_masks"]).equal(step["values"])
        with pytest.raises(InputError, match="action_masks"):
            predict(step["obs_tensor"])

    assert train(RECIPE, network=around(counting), callback=Watching(check), **SMALL).metrics["decisions"][-1] == 512


class WithAttentionBias(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        self.bias = nn.Parameter(torch.randn(5, 5))

    def forward(self, observations, masks):
        tokens = self.layer(observations[:, :40].unflatten(1, (5, 8)), src_mask=self.bias)
        output = self.head(tokens.mean(dim=1))
        return output[:, 1:], output[:, 0]


def test_a_transformer_with_a_float_mask_plays_as_it_trains():
    run = train(RECIPE, network=WithAttentionBias, learning_rate=1e-30, **SMALL)
    assert run.metrics["approx_kl"].max() < 1e-9
    assert torch.backends.mha.get_fastpath_enabled()


class Complex(Plain):
    def __init__(self, inputs, actions):
        super().__init__(inputs, actions)
        self.phases = nn.Parameter(torch.randn(8, dtype=torch.cfloat))

    def forward(self, observations, masks):
        output = self.head((self.body(observations) * self.phases).imag)
        return output[:, 1:], output[:, 0]


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_complex_weight_trains_resumes_and_loads(optimizer):
    first = last_arrays(train(RECIPE, "run", network=Complex, optimizer=optimizer, **SMALL))["network.phases"]
    later = last_arrays(train("run", resume=True, total_steps=1024))["network.phases"]
    assert np.iscomplexobj(later) and not np.array_equal(first, later)
    load_sb3_model("run").learn(1)


class OddWidths(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.first, self.second = nn.Linear(inputs, actions), nn.Linear(actions, 8)
        self.both = nn.Linear(8, actions + 1)

    def forward(self, observations, masks):
        output = self.both(self.second(self.first(observations).relu()).relu())
        return output[:, 1:], output[:, 0]


def test_muon_trains_the_linear_layers_that_feed_another_whatever_their_widths():
    arrays = last_arrays(train(RECIPE, network=OddWidths, **SMALL))
    by_adam = {name for name in ("first", "second", "both") if f"adam/network.{name}.weight/exp_avg_sq" in arrays}
    assert by_adam == {"both"}
    network = OddWidths(4, 3)
    matrices = masked_ppo.hidden_matrices(network, torch.ones(2, 4), torch.ones(2, 3, dtype=torch.bool))
    assert set(matrices) == {network.first.weight, network.second.weight}
