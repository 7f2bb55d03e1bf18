"""Training leaves the process's random generators, threads and environment alone, and does not depend on them."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from helpers import python
from small_runs import THREE_UPDATES
from solitaire_agents import train

WEIGHTS = "weights.safetensors"
pytestmark = pytest.mark.usefixtures("in_an_empty_folder", "seeds_in_turn")


def test_the_callers_generators_and_threads_are_left_as_they_were_and_change_no_weight():
    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()  # noqa: NPY002

    def seed_all():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)  # noqa: NPY002

    seed_all()
    expected, weights, environment = draws(), set(), dict(os.environ)
    for threads in (2, 1):
        seed_all()
        torch.set_num_threads(threads)
        run = train("windmill-quick", shared_layers=[512], **THREE_UPDATES)
        assert (draws(), torch.get_num_threads()) == (expected, threads)
        weights.add((run.folder / "weights.safetensors").read_bytes())
    assert len(weights) == 1
    assert os.environ.get("OMP_WAIT_POLICY") == environment.get("OMP_WAIT_POLICY")


def test_torchs_threads_sleep_if_we_load_it_and_a_notebooks_backend_does_no_harm():
    code = """
import os, sys
class Spy:
    def find_spec(name, *_):
        if name == "torch":
            print(os.environ["OMP_WAIT_POLICY"])
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Spy)
import solitaire_agents
try:
    solitaire_agents.make_sb3_vec_env("windmill", 1)
except ModuleNotFoundError:
    print("matplotlib" in sys.modules, os.environ["MPLBACKEND"], "OMP_WAIT_POLICY" in os.environ)
"""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    assert python(code, env=environment | {"MPLBACKEND": "nonsense"}).split() == [
        "PASSIVE",
        "True",
        "nonsense",
        "False",
    ]


def test_runs_in_two_threads_get_the_weights_that_they_would_alone():
    def weights(name, seed, on_metrics=None):
        return (
            train("windmill-quick", name, seed=seed, on_metrics=on_metrics, **THREE_UPDATES).folder / WEIGHTS
        ).read_bytes()

    in_step = threading.Barrier(2, timeout=120)
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(weights, "ab", (0, 1), [lambda row: in_step.wait()] * 2))
    assert together == [weights("c", 0), weights("d", 1)]
