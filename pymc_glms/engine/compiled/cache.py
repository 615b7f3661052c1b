"""Compiled functions in PyTensor's own cache folder. Trouble there costs time and nothing else."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import pytensor
import scipy
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src

from pymc_glms._version import __version__

_LOADED: dict[str, Any] = {}


def cached_function(
    source: str,
    signature: Any,
    fingerprint: str,
    dependencies: Callable[[], dict[str, Any]],
    helpers: Mapping[str, Any] = {},
) -> Any:
    """The C function that `source` calls ``compiled``.

    `dependencies` gives the globals that are slow to make, and is called only when the disk has no
    sound entry. `fingerprint` must change whenever they would.
    """
    key = "glm" + hashlib.sha256(f"{source}{fingerprint}{_environment()}".encode()).hexdigest()[:40]

    def make(names: Mapping[str, Any], *, on_disk: bool) -> Any:
        njit = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)
        scope = {"__name__": __name__, "njit": njit, **helpers, **names}
        python = compile_numba_function_src(source, "compiled", scope, scope, cache_key=key)
        return numba.cfunc(signature, cache=on_disk and pytensor.config.numba__cache)(python)

    if key not in _LOADED and _is_sound(key):
        # Should the entry vanish now, Numba misses the dependencies and raises.
        with suppress(Exception):
            _LOADED[key] = make({}, on_disk=True)
    if key not in _LOADED:
        names = dependencies()
        try:
            for path in _files(key):
                path.unlink(missing_ok=True)
            _LOADED[key] = make(names, on_disk=True)
            files = _files(key)
            _seal(key).write_text("\n".join([_checksum(files), *(x.name for x in files)]))
        except OSError:
            _LOADED[key] = make(names, on_disk=False)
    return _LOADED[key]


@cache
def _environment() -> str:
    """What machine code depends on besides its source: libraries, processor and this code."""
    versions = [library.__version__ for library in (pytensor, numba, llvmlite, np, scipy)]
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    here = Path(__file__).parent
    others = ("distributions.py", "families/incomplete.py", "engine/steps.py", "engine/program.py")
    files = [*sorted(here.glob("*.py")), *(here.parent.parent / name for name in others)]
    own = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    fastmath = pytensor.config.numba__fastmath
    return str([sys.version, versions, version("pymc"), __version__, processor, fastmath, own])


def _files(key: str) -> list[Path]:
    return sorted(NUMBA_CACHE_PATH.glob(f"*{key}*.nb[ic]"))


def _seal(key: str) -> Path:
    return NUMBA_CACHE_PATH / f"{key}.sha256"


def _checksum(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _is_sound(key: str) -> bool:
    """Numba would run machine code with a flipped bit in it, so entries carry a checksum.

    The seal also names the files, since a search of a well-used folder is slow.
    """
    try:
        checksum, *names = _seal(key).read_text().split("\n")
        return checksum == _checksum(NUMBA_CACHE_PATH / name for name in names)
    except (OSError, ValueError):
        return False
