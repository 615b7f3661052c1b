"""Each entry's fit, made once and shared by the tests and the gallery.

The fits are saved in a folder that is named for all that could change them: the package's source,
its entries and datasets, and the version of every installed library.
"""

import hashlib
import shutil
import sys
import sysconfig
import warnings
from functools import cache
from importlib import metadata
from pathlib import Path

import pymc_glms as pg
from pymc_glms.api.registry import find_entry

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".fits_cache"


def fingerprint(root=ROOT):
    digest = hashlib.sha256(sys.version.encode() + Path(__file__).read_bytes())
    for folder in ("pymc_glms", "models", "datasets"):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".py", ".csv", ".toml"):
                digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    # Not all of sys.path, to which importing setuptools adds the libraries that it bundles.
    installed = metadata.distributions(path=[sysconfig.get_path("purelib")])
    libraries = {f"{x.name} {x.version}" for x in installed}
    digest.update(" ".join(sorted(libraries)).encode())
    return digest.hexdigest()[:16]


@cache
def _folder():
    folder = CACHE / fingerprint()
    folder.mkdir(parents=True, exist_ok=True)
    for stale in set(CACHE.iterdir()) - {folder}:
        shutil.rmtree(stale, ignore_errors=True)
    return folder


def entry_fit(name):
    """The entry's ``fit(seed=1)``, as it comes back from a file.

    An entry that is meant to fail does not warn. Its verdict is in its diagnostics.
    """
    entry = find_entry(name)
    path = _folder() / f"{entry.name}.nc"
    if not path.exists():
        with warnings.catch_warnings():
            if entry.trouble:
                warnings.simplefilter("ignore", pg.GLMWarning)
            entry.model.fit(seed=1, progress=False).save(path)
    return pg.load_fit(path, entry.model if isinstance(entry.model, pg.PyMCModel) else None)
