"""The models and data of the benchmark jobs. Each function gives a list of cases to fit."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATASETS = Path(__file__).parent.parent / "datasets"


class Case(NamedTuple):
    formula: str
    data: pd.DataFrame
    family: str


def roaches() -> list[Case]:
    data = pd.read_csv(DATASETS / "roaches.csv").assign(roach100=lambda d: d["roach1"] / 100)
    return [Case("y ~ roach100 + treatment + senior + offset(log(exposure2))", data, "negbinomial")]


def islands() -> list[Case]:
    data = pd.read_csv(DATASETS / "kline.csv")
    data["log_pop"] = np.log(data["population"])
    data["contact_high"] = 1 * (data["contact"] == "high")
    sides = ["log_pop * contact_high", "log_pop + contact_high", "log_pop", "contact_high", "1"]
    return [Case(f"total_tools ~ {side}", data, "poisson") for side in sides]


def wide(rows: int) -> list[Case]:
    rng = np.random.default_rng(1)
    x = np.sqrt(0.5) * (rng.normal(size=(rows, 10)) + rng.normal(size=(rows, 1)))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(10)])
    formula = f"y ~ {' + '.join(data.columns)}"
    data["y"] = rng.poisson(np.exp(0.5 + x @ np.linspace(-0.2, 0.2, 10)))
    return [Case(formula, data, "poisson")]


def repeated(rows: int) -> list[Case]:
    rng = np.random.default_rng(1)
    a, b, c = (rng.integers(levels, size=rows) for levels in (4, 5, 2))
    labels, eta = np.array(list("vwxyz")), -0.5 + 0.2 * a - 0.15 * b + 0.4 * c
    data = pd.DataFrame({"a": labels[a], "b": labels[b], "c": labels[c]})
    return [Case("y ~ a + b + c", data.assign(y=rng.binomial(1, _expit(eta))), "bernoulli")]


def small_groups(groups: int) -> list[Case]:
    rng = np.random.default_rng(1)
    group, x = np.repeat(np.arange(groups), 3), rng.normal(size=3 * groups)
    y = rng.poisson(np.exp(0.5 + 0.3 * x + rng.normal(0, 0.7, groups)[group]))
    return [Case("y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": x, "g": group}), "poisson")]


def curve(term: str, rows: int) -> list[Case]:
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, rows)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(0.5 + 0.5 * np.sin(x)))})
    return [Case(f"y ~ {term}", data, "poisson")]


def afternoon() -> list[Case]:
    rng, rows = np.random.default_rng(1), 600
    g, h = rng.integers(30, size=rows), rng.integers(12, size=rows)
    x, z = rng.normal(size=(2, rows))
    eta = 0.5 * x - 0.3 * z + rng.normal(0, 0.6, 30)[g] + rng.normal(0, 0.4, 12)[h]
    grade = np.digitize(eta + rng.logistic(size=rows), [-1.2, 0, 1.2])
    columns = {
        "y": eta + rng.normal(0, 0.3, 30)[g] * x + rng.normal(size=rows),
        "count": rng.negative_binomial(4, 4 / (4 + np.exp(0.7 + eta))),
        "yes": rng.binomial(1, _expit(eta)),
        "grade": pd.Categorical.from_codes(grade, list("ABCD"), ordered=True),
    }
    data = pd.DataFrame(columns | {"x": x, "z": z, "g": g, "h": h})
    return [
        Case("y ~ x + z", data, "gaussian"),
        Case("y ~ x + z + (1 | g)", data, "gaussian"),
        Case("y ~ x + z + (1 + x | g)", data, "gaussian"),
        Case("count ~ x + z + (1 | g)", data, "poisson"),
        Case("count ~ x + z + (1 | g) + (1 | h)", data, "negbinomial"),
        Case("yes ~ x + z + (1 | g) + (1 | h)", data, "bernoulli"),
        Case("grade ~ x + z + (1 | g)", data, "cumulative"),
    ]


def many_categories() -> list[Case]:
    rng, rows = np.random.default_rng(1), 600
    g, x = rng.integers(30, size=rows), rng.normal(size=rows)
    scores = np.outer(x, rng.normal(0, 0.3, 20)) + rng.normal(0, 0.5, (30, 20))[g]
    choice = (scores + rng.gumbel(size=(rows, 20))).argmax(axis=1)
    return [Case("y ~ x + (1 | g)", pd.DataFrame({"y": choice, "x": x, "g": g}), "categorical")]


def wide_group_term() -> list[Case]:
    rng, rows = np.random.default_rng(1), 600
    g, x = rng.integers(30, size=rows), rng.normal(size=(rows, 9))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(9)])
    slopes, effects = " + ".join(data.columns), rng.normal(0, 0.5, (30, 10))[g]
    y = effects[:, 0] + ((0.3 + effects[:, 1:]) * x).sum(axis=1) + rng.normal(size=rows)
    return [Case(f"y ~ {slopes} + (1 + {slopes} | g)", data.assign(y=y, g=g), "gaussian")]


def _expit(eta: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-eta))
