"""Forwards old module names to the new ones, because an SB3 .zip file names our classes by their modules."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "solitaire_agents.training.model": "solitaire_agents.networks.in_torch.lean",
    "solitaire_agents.training.ppo.policy": "solitaire_agents.networks.in_torch.lean",
    "solitaire_agents.sb3.policy": "solitaire_agents.networks.in_torch.lean",
    "solitaire_agents.sb3.sparse_policy": "solitaire_agents.networks.in_torch.sparse",
}


class _Forwarding(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_MOVED[module.__name__])


def forward_old_modules() -> None:
    sys.meta_path.append(_Forwarding())
