"""The package as users get it: from a wheel, from a git URL, editable, and from the repo's root."""

import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from helpers import ROOT, fitted, run_python

from pymc_glms.export.notebooks import notebooks

pytestmark = pytest.mark.slow

PARTS = ["pymc_glms", "models", "datasets", "docs/lessons", "docs/glossary.md"]
PARTS += ["setup.cfg", "pyproject.toml", "README.md", "LICENSE"]
DEMO = f"import runpy; runpy.run_path({str(ROOT / 'examples' / 'demo.py')!r}, run_name='__main__')"
QUICK = "import pymc_glms as pg; print(pg.get_model('roaches.poisson').fit(seed=1), pg.__file__)"
NOTEBOOK = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], as_version=4)
notebook.cells.append(nbformat.v4.new_code_cell(f"assert pg.__file__.startswith({sys.prefix!r})"))
print(nbclient.execute(notebook))
"""


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "source").mkdir()
    for part in PARTS:
        if (ROOT / part).is_dir():
            shutil.copytree(
                ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / part, folder / part)
    return folder


def install(tmp_path, what):
    """A new environment that has this package alone, and borrows the dependencies."""
    environment = tmp_path / "environment"
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    (next(environment.rglob("site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python = environment / "bin" / "python"
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    call(python, "-m", "pip", "install", *options, what)
    return python


def test_a_wheel(source, tmp_path):
    call(sys.executable, "-m", "build", "--no-isolation", source)
    (wheel,) = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"pymc_glms"}
    sources = {str(path.relative_to(ROOT)) for path in (ROOT / "pymc_glms").rglob("*.py")}
    assert sources | {"pymc_glms/py.typed"} <= set(names)
    assert sum(name.endswith(".csv") for name in names) == len(list(ROOT.glob("datasets/*.csv")))
    python = install(tmp_path, wheel)

    for name in ("poisson", "negbinomial", "zero_inflated_negbinomial"):
        fitted(f"roaches.{name}")
    assert run_python(DEMO, cwd=tmp_path, python=python).count("OK: 0 divergences") == 3
    assert {path.name for path in (tmp_path / "output").iterdir()} == {
        "roaches.png",
        "roaches.html",
    }
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert str(tmp_path) in run_python(
        f"{example}\nprint(pg.__file__)", cwd=tmp_path, python=python, env={"MPLBACKEND": "Agg"}
    )
    assert "OK: 0 divergences" in call(
        python.with_name("pymc-glms"), "fit", "roaches.poisson", "--seed", 1, cwd=tmp_path
    )
    # The docs build runs every lesson's cells, so one notebook is enough here.
    call(python.with_name("pymc-glms"), "lessons", "course", "--solutions", cwd=tmp_path)
    written = {path.name: path.read_text() for path in (tmp_path / "course").iterdir()}
    assert written == notebooks(solutions=True)
    (lesson,) = (tmp_path / "course").glob("*-basketball.ipynb")
    assert "image/png" in call(python, "-c", NOTEBOOK, lesson, cwd=tmp_path)
    # In the repo's root, the checkout's package shadows the installed one.
    assert str(source / "pymc_glms") in run_python(QUICK, cwd=source, python=python)


def test_a_git_url(source, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        call("git", *command, cwd=source)
    python = install(tmp_path, f"git+{source.as_uri()}")
    assert str(tmp_path / "environment") in run_python(QUICK, cwd=tmp_path, python=python)


def test_an_editable_install(source, tmp_path):
    python = install(tmp_path, f"--editable={source}")
    assert str(source / "pymc_glms") in run_python(QUICK, cwd=tmp_path, python=python)
    assert ".ipynb" in call(python.with_name("pymc-glms"), "lessons", "course", cwd=tmp_path)
    shadows = "import importlib.util as u; print(u.find_spec('datasets'), u.find_spec('models'))"
    assert run_python(shadows, cwd=tmp_path, python=python).split() == ["None", "None"]
