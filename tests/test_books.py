"""The page that maps the books' models to entries and formulas."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from helpers import ENTRIES, ROOT

import pymc_glms as pg
from pymc_glms.priors import Exponential

PAGE = (ROOT / "docs" / "books.md").read_text(encoding="utf-8")
LINES = [re.split(r"(?<!\\)\|", line)[1:-1] for line in PAGE.splitlines() if line.startswith("|")]
# Each is a model's name, its data, its family, and its entry or formula.
ROWS = [[cell.strip().replace(r"\|", "|") for cell in line] for line in LINES if len(line) == 4]
FORMULA_ROWS = [row for row in ROWS if "~" in row[3]]
NUMBERED = {name: row[3] for row in ROWS for name in re.findall(r"m\d+\.\d+", row[0])}


def made_up_table(rows=40):
    """Every column that the page leaves to the reader."""
    rng = np.random.default_rng(1)
    columns = {name: rng.normal(size=rows) for name in ["x", "y", "wait", *"WEQBMGS"]}
    columns |= {name: rng.lognormal(size=rows) for name in ("w", "h")}
    columns |= {x: rng.binomial(10, 0.2, rows) for x in ("manuscripts", "survivors", "H", "count")}
    columns |= {name: rng.integers(2, size=rows) for name in ("afternoon", "success")}
    columns |= {name: np.arange(rows) % 8 for name in ("pond", "cafe")}
    return pd.DataFrame(columns).assign(tadpoles=10)


def table_for(data, note):
    if not data.startswith("`"):
        return made_up_table()
    name = data.strip("`")
    table = pg.get_model(name).data if "." in name else pg.load_dataset(name)
    if "edu_norm" in note:
        return table.assign(edu_norm=table["edu"].cat.codes / 7)
    return table.dropna() if "complete rows" in note else table


def priors_for(parameter_formulas):
    """The page leaves the priors to the books, and a non-linear formula must have some."""
    keys = []
    for formula in parameter_formulas:
        names, terms = formula.split(" ~ ")
        kinds = ["Intercept"] if not terms.startswith("0") else []
        kinds += ["slopes"] if not terms.startswith("1") else []
        keys += [f"{name}_{kind}" for name in names.split(" + ") for kind in kinds]
        keys += ["sd"] if "|" in terms else []
    return dict.fromkeys(keys, Exponential(1))


@pytest.mark.parametrize("row", FORMULA_ROWS, ids=lambda row: row[0])
def test_a_formula_builds(row):
    _, data, family, note = row
    code = re.findall(r"`(.*?)`", note)
    formulas = [x for x in code if "~" in x]
    keywords = [x.split("=") for x in code if re.fullmatch(r"\w+=.+", x)]
    options = {name: ast.literal_eval(value) for name, value in keywords}
    if options.get("nonlinear"):
        options["priors"] = priors_for(formulas[1:])
    model = pg.GLM(*formulas, family=family.strip("`"), **options)
    built = model.build(table_for(data, note))
    assert formulas[0].split()[0] in [variable.name for variable in built.observed_RVs]


def test_every_numbered_model_has_a_row():
    last = {11: 14, 12: 7, 13: 7, 14: 11, 15: 9, 16: 5}
    models = {f"m{chapter}.{n + 1}" for chapter, count in last.items() for n in range(count)}
    assert set(NUMBERED) == models - {"m16.3"}


def test_the_entries_on_the_page_exist():
    assert set(re.findall(r"\{ref\}`(\S+) <", PAGE)) <= set(ENTRIES)
