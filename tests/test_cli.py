"""The command line."""

import json
import re
import sys

import pytest
from helpers import ENTRIES, ROOT, fitted, run_python

import pymc_glms as pg
from pymc_glms import cli


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pymc-glms", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr().out

    return run


def test_list(run):
    assert [row["name"] for row in json.loads(run("list", "--json")[1])] == ENTRIES
    status, table = run("list", "--dataset", "kline")
    assert status == 0
    assert set(re.findall(r"^\w+\.\w+", table, re.MULTILINE)) == set(pg.list_models("kline").index)
    assert "m10.10.c" in table


def test_list_by_word_and_by_chapter(run):
    found = run("list", "--search", "Overdispersion")[1]
    assert ["roaches.negbinomial" in found, "howell.line" in found] == [True, False]
    rows = json.loads(run("list", "--book", "rethinking", "--chapter", 8, "--json")[1])
    assert {(row["dataset"], row["chapter"]) for row in rows} == {("rugged", 8), ("tulips", 8)}
    assert run("list", "--search", "[unicorn") == (0, "")


def test_show(run):
    assert "Intercept ~ Normal(0, 100)" in run("show", "m10.11")[1]
    assert run("show", "m10.11", "--code")[1] == pg.get_model("m10.11").code()
    assert json.loads(run("show", "m10.11", "--json")[1])["name"] == "kline.additive"


def test_fit(run, tmp_path):
    _, printed = run("fit", "m10.11", "--seed", 1, "--json", "--save", tmp_path / "fit.nc")
    means = fitted("m10.11").summary()["mean"].to_dict()
    assert {row["parameter"]: row["mean"] for row in json.loads(printed)} == means
    assert pg.load_fit(tmp_path / "fit.nc").summary()["mean"].to_dict() == means


def test_lessons_never_overwrites(run, tmp_path):
    folder = tmp_path / "new" / "course"
    status, printed = run("lessons", folder)
    mine, lost, *others = sorted(folder.iterdir())
    assert (status, printed.splitlines()) == (0, list(map(str, [mine, lost, *others])))
    mine.write_text("my work")
    lost.unlink()
    assert run("lessons", folder, "--solutions") == (0, f"{lost}\n")
    assert mine.read_text() == "my work"
    assert ["# Your answer" in x.read_text() for x in (lost, others[0])] == [False, True]
    assert "is a file" in run("lessons", mine)[0]


@pytest.mark.slow
def test_compare_and_report(run, tmp_path):
    table = json.loads(run("compare", "m10.14", "m10.11", "--seed", 1, "--json")[1])
    assert [row["name"] for row in table] == ["kline.additive", "kline.intercept"]
    assert run("report", "m10.11", "--seed", 1, "-o", tmp_path / "page.html")[0] == 0
    assert "kline.additive" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "roaches.poison"], "Did you mean 'roaches.poisson'"),
        (["compare", "m10.11", "m10.15"], "different rows"),
        (["fit", "m10.11", "--save", "no/such/fit.nc"], "folder does not exist"),
        (["list", "--family", "poison"], "Did you mean 'poisson'"),
    ],
)
def test_mistakes(run, arguments, message):
    status, printed = run(*arguments)
    assert message in status  # sys.exit prints it to standard error, and exits with 1.
    assert printed == ""


@pytest.mark.parametrize("argument", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(argument):
    code = """
import atexit, sys
heavy = {"pymc", "pytensor", "arviz", "matplotlib", "xarray", "scipy.stats"}
atexit.register(lambda: print(heavy & set(sys.modules)))
from pymc_glms.cli import main
main()
"""
    assert run_python(code, argument).splitlines()[-1] == "set()"


@pytest.mark.slow
def test_the_guides_commands(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs" / "guides" / "command-line.md").read_text()
    commands = [line.split()[1:] for line in guide.splitlines() if line.startswith("pymc-glms ")]
    assert {run(*command)[0] for command in commands} == {0}
