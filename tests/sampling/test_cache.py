"""The compile cache, across processes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import example, run_python, target_of

from pymc_glms.engine.compiled import cache
from pymc_glms.sampling import geometry

pytestmark = pytest.mark.slow

# A small function stands in for a log posterior. It says when it has to be compiled.
TINY = """
import ctypes, sys, numba, pymc_glms
from pymc_glms.engine.compiled import cache
if "upgraded" in sys.argv:
    cache.pytensor.__version__ = "99"
def dependencies():
    print("compiled")
    return {"factor": 3}
source = "def compiled(x): return factor * x"
function = cache.cached_function(source, "int64(int64)", "", dependencies)
print(function.ctypes(5))
"""

FIT = """
import sys, pymc_glms as pg
from pymc_glms.engine.compiled import cache
def is_sound(key, real=cache._is_sound):
    if not (found := real(key)):
        print("compiled")
    return found
cache._is_sound = is_sound
rows = pg.load_dataset("roaches").head(int(sys.argv[2]))
print(pg.GLM(sys.argv[1], family="poisson").fit(rows, seed=1).draws().iloc[-1, 0])
"""


def tiny(folder, *arguments):
    return run_python(TINY, *arguments, env={"PYTENSOR_FLAGS": f"base_compiledir={folder}"}).split()


def test_two_processes_fill_the_cache_and_a_third_compiles_nothing(tmp_path):
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    command = [sys.executable, "-c", FIT, "y ~ senior", "262"]
    racing = [
        subprocess.Popen(command, env=os.environ | flags, stdout=subprocess.PIPE, text=True)
        for _ in "ab"
    ]
    first, second = (process.communicate()[0].split() for process in racing)
    assert [process.returncode for process in racing] == [0, 0]
    assert "compiled" in first + second
    assert first[-1] == second[-1]
    assert "compiled" not in run_python(FIT, "y ~ treatment * roach100", 200, env=flags)


@pytest.mark.slow
def test_machine_code_gives_the_same_draws_when_it_is_new_and_when_it_is_loaded(tmp_path):
    code = """
import numpy as np, pymc_glms as pg
y, x = np.random.default_rng(1).normal(size=(2, 240))
data = {"y": y, "x": x, "g": np.arange(240) // 8, "t": np.arange(240) % 8}
model = pg.GLM("y ~ (1 + x | g) + ar(t, g)", family="gaussian")
print(model.fit(data, seed=1).draws().iloc[-1, 0])
"""
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    assert run_python(code, env=flags) == run_python(code, env=flags)


@pytest.mark.parametrize("damage", ["flipped", "truncated", "removed"])
def test_a_damaged_entry_costs_one_compilation(tmp_path, damage):
    assert tiny(tmp_path) == ["compiled", "15"]
    (entry,) = tmp_path.rglob("*.nbc")
    content = bytearray(entry.read_bytes())
    content[len(content) // 4] ^= 0xFF
    entry.write_bytes(content[: 50 if damage == "truncated" else None])
    if damage == "removed":
        entry.unlink()
    assert tiny(tmp_path) == ["compiled", "15"]
    assert tiny(tmp_path) == ["15"]


def test_an_upgraded_library_compiles_again(tmp_path):
    assert tiny(tmp_path) == ["compiled", "15"]
    assert tiny(tmp_path, "upgraded") == ["compiled", "15"]


def test_a_home_that_cannot_be_written(tmp_path):
    # A file is no folder even for root, whom permissions do not stop.
    (tmp_path / "home").touch()
    assert run_python(TINY, env={"HOME": str(tmp_path / "home"), "PYTENSOR_FLAGS": ""}).split() == [
        "compiled",
        "15",
    ]


def test_a_full_disk(monkeypatch):
    from numba.core.caching import IndexDataCacheFile

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    function = cache.cached_function("def compiled(x): return x + 41", "int64(int64)", "full", dict)
    assert function.ctypes(1) == 42


def test_known_pieces_compile_nothing_in_a_new_mix():
    for family, right in [
        ("poisson", "x + (1 | g) + (1 + x | h)"),
        ("negbinomial", "s(x) + mo(h)"),
        ("categorical", "x"),
        ("sratio", "x + cs(u)"),
        ("acat", "x"),
    ]:
        geometry.around_mode(target_of(example(family, right)))
    known = len(cache._LOADED)
    many = example("categorical", "x + (1 | g)")
    for model in (
        example("negbinomial", "f * u + (1 + x + u + t | g) + (1 | h)", size=300),
        example("poisson", "s(u, k = 5) + s(x) + mo(h) + (1 | g)", size=90),
        example("sratio", "x + (1 | g)"),
        example("acat", "cs(x) + cs(f)"),
        many.update(data=many.data.assign(y=np.arange(80) % 20)),
    ):
        geometry.around_mode(target_of(model))
    assert len(cache._LOADED) == known


def test_a_damaged_cache_costs_the_general_path_only_a_compilation(tmp_path):
    code = """
import numpy as np, pymc as pm
from pymc_glms.sampling.model_graph import ModelGraph
with pm.Model() as model:
    pm.Normal("a")
print(ModelGraph(model).logp_and_gradient(np.array([2.0]), np.ones(1))[1][0])
"""
    flags = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    run_python(code, env=flags)
    entries = list(tmp_path.rglob("*.nb[ic]"))
    assert entries
    for path in entries:
        path.write_bytes(path.read_bytes()[:200])
    assert float(run_python(code, env=flags)) == -2
