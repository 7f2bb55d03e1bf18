"""Reads and writes weight files, which are safetensors files with a description and a checksum in the header.

Loading a weight file never unpickles anything.
"""

import functools
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from solitaire_env.core.errors import InputError
from solitaire_env.core.files import check_format, replace_file

Put = Callable[[Path, str | bytes], None]
"""A function that writes some content to a path."""

FORMAT = 1
OWN_LAYERS = ("extractor.", "network.")
"""The name prefixes of the arrays that belong to a torch module. These arrays may contain infinity, as an attention
mask does.
"""
_ADDED_KEYS = {
    "learner": "ppo",
    "observation": "standard",
    "features_extractor": "",
    "features_extractor_kwargs": {},
    "network": "",
    "network_kwargs": {},
    "optimizer": "adam",
    "train_deals": 0,
    "sparse": "",
    "encoder": 1,
    "value_lambda": 0.0,
}
"""The config keys that files from early releases lack, each with the value that those releases used."""


@dataclass(frozen=True)
class Weights:
    """The contents of a weight file."""

    arrays: dict[str, np.ndarray]
    """The arrays, by name."""
    about: dict[str, Any]
    """The description of the arrays, as JSON values: the game, the training config, the step count and so on."""

    @classmethod
    def read(cls, path: Path) -> "Weights":
        """Read a weight file. A file that is damaged, too new or from a diverged run raises `InputError`."""
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})["solitaire"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            check_format(path, header["format"], FORMAT)
            weights = cls(arrays, header["about"])
            is_whole = weights.checksum() == header["checksum"]
        except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
            is_whole = False
        if not is_whole:
            raise InputError(f"{path} is damaged, truncated or not one of this package's weight files")
        weights.check_finite(path)
        return weights

    def check_finite(self, source: object) -> None:
        for name, array in self.arrays.items():
            if (np.isnan(array) if name.startswith(OWN_LAYERS) else ~np.isfinite(array)).any():
                raise InputError(
                    f"{source} holds weights that are not finite: its training diverged, so use an earlier checkpoint"
                )

    def write(self, path: Path, put: Put = replace_file) -> None:
        header = {"format": FORMAT, "about": self.about, "checksum": self.checksum()}
        put(path, save(self.arrays, {"solitaire": json.dumps(header)}))

    def publish(self, path: Path, put: Put = replace_file) -> None:
        """Write the weight file, and a JSON copy of its description beside it for people to read."""
        self.write(path, put)
        put(path.with_suffix(".json"), json.dumps({"format": FORMAT, **self.about}, indent=2) + "\n")

    @property
    def config(self) -> dict[str, Any]:
        """The config of the run that trained these weights. Keys that an older file lacks are filled in."""
        return _ADDED_KEYS | self.about["config"]

    def checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.about).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(repr((name, array.dtype.str, array.shape)).encode() + array.tobytes())
        return digest.hexdigest()


read_shipped = functools.cache(Weights.read)
"""Reads a weight file once and caches it. Use it only for files that never change, such as the shipped weights."""
