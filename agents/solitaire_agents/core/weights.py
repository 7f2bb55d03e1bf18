"""Weight files: safetensors, with a description and a checksum in the header. Nothing is ever unpickled."""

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

FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"
_ADDED_KEYS = {
    "learner": "ppo",
    "observation": "standard",
    "features_extractor": "",
    "features_extractor_kwargs": {},
    "optimizer": "adam",
    "train_deals": 0,
    "sparse": "",
    "encoder": 1,
    "value_lambda": 0.0,
}


@dataclass(frozen=True)
class Weights:
    arrays: dict[str, np.ndarray]
    about: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Weights":
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})["solitaire"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            check_format(path, header["format"], FORMAT)
            weights = cls(arrays, header["about"])
            is_whole = weights._checksum() == header["checksum"]
        except (SafetensorError, KeyError, TypeError, json.JSONDecodeError):
            is_whole = False
        if not is_whole:
            raise InputError(f"{path} is damaged, truncated or not one of this package's weight files")
        # A user's own network may hold an infinite constant, such as a mask.
        if any((np.isnan(a) if name.startswith("extractor.") else ~np.isfinite(a)).any() for name, a in arrays.items()):
            raise InputError(f"{path} holds weights that are not finite: the run that wrote it had diverged")
        return weights

    def write(self, path: Path, put: Put = replace_file) -> None:
        header = {"format": FORMAT, "about": self.about, "checksum": self._checksum()}
        put(path, save(self.arrays, {"solitaire": json.dumps(header)}))

    def publish(self, path: Path, put: Put = replace_file) -> None:
        """Write the weights and, beside them, their description as JSON for people to read."""
        self.write(path, put)
        put(path.with_suffix(".json"), json.dumps({"format": FORMAT, **self.about}, indent=2) + "\n")

    @property
    def config(self) -> dict[str, Any]:
        """That of the run that trained them, with the keys that older files lack."""
        return _ADDED_KEYS | self.about["config"]

    def _checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.about).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(repr((name, array.dtype.str, array.shape)).encode() + array.tobytes())
        return digest.hexdigest()


read_shipped = functools.cache(Weights.read)
"""For files that never change."""


def read_weights(path: Path) -> Weights:
    """Read a weight file, such as a checkpoint, or the best weights in a run's folder."""
    if path.is_file():
        return Weights.read(path)
    if (path / WEIGHTS_FILE).exists():
        return Weights.read(path / WEIGHTS_FILE)
    if checkpoint_files(path):
        raise FileNotFoundError(f"the run in {path} has not been validated yet: resume it, or give a checkpoint")
    if path.is_dir():
        raise FileNotFoundError(f"the folder {path} holds no run: it has no {WEIGHTS_FILE}")
    raise FileNotFoundError(f"there is no run's folder or weight file at {path}")


def checkpoint_files(run: Path) -> list[Path]:
    """Those that the run wrote, the newest last."""
    return sorted(run.glob("checkpoints/" + "[0-9]" * 15 + ".safetensors"))
