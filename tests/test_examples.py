"""Every example in a docstring or a plain page of the manual. The docs build runs the notebooks."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import tomllib

import pytest
from helpers import ROOT

import pymc_glms as pg

MODULES = [module.name for module in pkgutil.walk_packages([str(ROOT / "pymc_glms")], "pymc_glms.")]
DOCTESTS = [
    test
    for name in MODULES
    for test in doctest.DocTestFinder().find(importlib.import_module(name))
    if test.examples
]
PAGES = [
    path
    for path in (ROOT / "docs").rglob("*.md")
    if "_build" not in path.parts and "gallery" not in path.parts
]


@pytest.mark.slow
@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring(test, tmp_path, monkeypatch, own_catalogue):
    monkeypatch.chdir(tmp_path)
    test.globs = {"__name__": "example"}  # As if it were pasted into a fresh interpreter.
    assert doctest.DocTestRunner().run(test).failed == 0


def test_every_public_function_has_an_example():
    public = [getattr(module, name) for module in (pg, pg.plots) for name in module.__all__]
    public += [
        member for cls in (pg.GLM, pg.Fit) for name, member in vars(cls).items() if name[0] != "_"
    ]
    assert not [
        x.__name__ for x in public if type(x).__name__ == "function" and ">>>" not in x.__doc__
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [x for x in sorted(PAGES) if "```python" in x.read_text()], ids=lambda x: x.stem
)
def test_page(page, tmp_path, monkeypatch, own_catalogue):
    """An example fails by raising or by warning, which an unsound fit does."""
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": page.stem}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, str(page), "exec"), scope)


def test_each_of_the_gallerys_covers_is_an_entry_of_its_dataset():
    covers = tomllib.loads((ROOT / "docs" / "_extensions" / "covers.toml").read_text("utf-8"))
    datasets = pg.list_models()["dataset"]
    assert [datasets[cover["entry"]] for cover in covers.values()] == list(covers)


@pytest.mark.slow
def test_the_docs_build_fails_for_a_missing_figure(tmp_path):
    """Under Agg, too, the first cell's figure must appear."""
    cells = ["import matplotlib.pyplot as plt\nplt.plot([1, 2]);", "plt.close(plt.figure())"]
    front_matter = "---\nfile_format: mystnb\nkernelspec:\n  name: python3\n---\n# A lesson\n"
    page = front_matter + "".join(f"```{{code-cell}}\n{cell}\n```\n" for cell in cells)
    (tmp_path / "index.md").write_text(page)
    options = ["--fail-on-warning", "--builder=dummy", "--define=extensions=myst_nb"]
    folders = [f"--conf-dir={ROOT / 'docs'}", tmp_path, tmp_path / "_build" / "out"]
    build = subprocess.run(
        [sys.executable, "-m", "sphinx", *options, *folders],
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert build.returncode == 1
    assert re.findall(r"No figure came of:\n(.*\))", build.stderr) == [cells[1]]
