"""SB3's .zip files name our classes by their modules. This keeps those of earlier releases opening."""

import importlib
import sys
from types import ModuleType
from typing import Any

_LEAN = ("solitaire_agents.networks.in_torch.lean", ("LeanBuffer", "LeanPolicy", "SharedLayers"))
_SPARSE = ("solitaire_agents.networks.in_torch.sparse", ("MovesBuffer", "MovesPolicy", "SparseLayers"))
_MOVED = {
    "solitaire_agents.training.model": _LEAN,
    "solitaire_agents.training.ppo.policy": _LEAN,
    "solitaire_agents.sb3.policy": _LEAN,
    "solitaire_agents.sb3.sparse_policy": _SPARSE,
}


class _Forwarding(ModuleType):
    """It imports torch only once it is asked for one of its classes."""

    def __getattr__(self, name: str) -> Any:
        module, classes = _MOVED[self.__name__]
        if name not in classes:
            raise AttributeError(name)
        return getattr(importlib.import_module(module), name)


def forward_old_modules() -> None:
    sys.modules.update({name: _Forwarding(name) for name in _MOVED})
