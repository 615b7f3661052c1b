"""The heavy libraries, imported on first use so that listing models and loading data stay quick."""

import sys
from importlib import import_module
from typing import Any


class _LazyModule:
    # importlib's LazyLoader would leave a stand-in in sys.modules for every other importer too.
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        self._withdraw()
        return getattr(import_module(self._name), attribute)

    def _withdraw(self) -> None:
        if sys.modules.get(self._name) is self:
            del sys.modules[self._name]


def import_putting_off(name: str, unneeded: str) -> None:
    """Import a module, and leave one that it imports until it is used."""
    if name not in sys.modules:
        stand_in: Any = _LazyModule(unneeded)
        sys.modules.setdefault(unneeded, stand_in)
        try:
            import_module(name)
        finally:
            stand_in._withdraw()


pm: Any = _LazyModule("pymc")
pt: Any = _LazyModule("pytensor.tensor")
interpolate: Any = _LazyModule("scipy.interpolate")
linalg: Any = _LazyModule("scipy.linalg")
sparse: Any = _LazyModule("scipy.sparse")
special: Any = _LazyModule("scipy.special")
stats: Any = _LazyModule("scipy.stats")

type Tensor = Any
