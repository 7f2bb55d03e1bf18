"""Weight files: safetensors, with a description and a checksum in the header. Nothing is ever unpickled."""

import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from solitaire_env.files import PathLike, check_format, write_file
from solitaire_env.ruleset import Ruleset

FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"
NEWEST = {"ppo": "ppo-v0", "expert": "expert-v0"}
PRETRAINED = Path(__file__).parents[1] / "pretrained"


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
            raise ValueError(f"{path} is damaged, truncated or not one of this package's weight files")
        return weights

    def write(self, path: Path) -> None:
        header = {"format": FORMAT, "about": self.about, "checksum": self._checksum()}
        write_file(path, save(self.arrays, {"solitaire": json.dumps(header)}))

    def publish(self, path: Path) -> None:
        """Write the weights and, beside them, their description as JSON for people to read."""
        self.write(path)
        write_file(path.with_suffix(".json"), json.dumps({"format": FORMAT, **self.about}, indent=2) + "\n")

    def layers(self, prefix: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weight and bias of `prefix.0`, `prefix.1` and so on."""
        count = sum(name.startswith(f"{prefix}.") for name in self.arrays) // 2
        return [(self.arrays[f"{prefix}.{i}.weight"], self.arrays[f"{prefix}.{i}.bias"]) for i in range(count)]

    def check_game(self, ruleset: Ruleset, source: object) -> None:
        if self.about["env"] != ruleset.env_id:
            raise ValueError(f"{source} was trained for {self.about['env']}, not {ruleset.env_id}")
        if self.about["observation"] != describe_game(ruleset)["observation"]:
            raise ValueError(f"{source} was trained for another observation than {ruleset.env_id} gives")

    def _checksum(self) -> str:
        digest = hashlib.sha256(json.dumps(self.about).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(repr((name, array.dtype.str, array.shape)).encode() + array.tobytes())
        return digest.hexdigest()


def describe_game(ruleset: Ruleset) -> dict[str, Any]:
    """What every weight file says of the game that it was trained on."""
    parts = " ".join(f"{name}:{part.stop - part.start}" for name, part in ruleset.observation_parts().items())
    return {"env": ruleset.env_id, "rules": ruleset.options, "observation": parts}


def shipped_file(ruleset: Ruleset, name: str) -> Path | None:
    path = PRETRAINED / f"{ruleset.env_id.removeprefix('Solitaire/')}.{name}"
    return path if path.exists() else None


def shipped_weights(ruleset: Ruleset, version: str) -> Weights:
    path = shipped_file(ruleset, f"{version}.safetensors")
    if path is None:
        raise ValueError(f"no {version} weights ship for {ruleset.env_id}")
    return _read_once(path)


_read_once = functools.cache(Weights.read)


def names_shipped_policy(source: object) -> bool:
    return isinstance(source, str) and re.fullmatch(r"ppo(-v\d+)?", source) is not None


def policy_weights(ruleset: Ruleset, source: PathLike) -> Weights:
    """Read the shipped policy ("ppo"), or the best one in a run's folder."""
    if names_shipped_policy(source):
        return shipped_weights(ruleset, NEWEST.get(str(source), str(source)))
    weights = run_weights(source)
    weights.check_game(ruleset, source)
    return weights


def run_weights(folder: PathLike) -> Weights:
    path = Path(folder) / WEIGHTS_FILE
    if not path.exists():
        raise FileNotFoundError(
            f"{folder} is not the folder of a run that has been validated: it has no {WEIGHTS_FILE}"
        )
    return Weights.read(path)
