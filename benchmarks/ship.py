"""Copies a run's best weights into the package: `python benchmarks/ship.py RUN NAME`, with a NAME such as value-v2."""

import argparse
from pathlib import Path

import numpy as np

from solitaire_agents.games import kit_for
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.storage.run_folder import read_weights
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.files import check_new_files

HALVED = ("first", "sparse.rows")  # These large layers are stored in float16, as git keeps every file for ever.

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    args = parser.parse_args()
    weights = read_weights(args.run)
    path = kit_for(read_spec(weights, args.run).ruleset).pretrained / f"{args.name}.safetensors"
    check_new_files(path)
    arrays = {name: array.astype(np.float16) if name in HALVED else array for name, array in weights.arrays.items()}
    Weights(arrays, weights.about).publish(path)
