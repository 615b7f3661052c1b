"""A linear predictor from its formula, the table and the named draws, by the manual's rules.

Nothing here comes from the package. A new special term says in `SPECIAL` what it adds.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import interpolate, linalg


def poly(x, copies, degree):
    basis, factor = np.linalg.qr(np.vander(x, degree + 1, True) * np.sqrt(copies)[:, None])
    return (basis * np.sign(np.diag(factor)))[:, 1:] / np.sqrt(copies)[:, None]


def _b_splines(x, copies, inner):
    knots = np.quantile(np.repeat(x, copies), np.linspace(0, 1, inner + 2))
    return interpolate.BSpline(np.pad(knots, 3, "edge"), np.eye(inner + 4)[:, 1:], 3)


def bs(x, copies, df):
    return _b_splines(x, copies, df - 3)(x)


def ns(x, copies, df):
    splines = _b_splines(x, copies, df - 1)
    return splines(x) @ linalg.qr(splines([x.min(), x.max()], 2).T)[0][:, 2:]


def natural_splines(x, count):
    knots = np.quantile(np.unique(x), np.linspace(0, 1, count))
    return interpolate.CubicSpline(knots, np.eye(count), bc_type="natural")(x)


@dataclass
class Predictor:
    """One linear predictor, whose parameters' names start with `prefix`.

    Some terms have coefficients that a fit does not name. They add the columns that those multiply
    to `unnamed`, and the law then holds up to a combination of them.
    """

    table: pd.DataFrame
    copies: np.ndarray
    draws: pd.DataFrame
    prefix: str = ""
    category: tuple[str, str] | None = None  # The baseline, and its own.
    unnamed: list[np.ndarray] = field(default_factory=list)

    def __getitem__(self, name):
        """A parameter, as (draw, 1)."""
        return self.draws[[self.prefix + name]].to_numpy()

    def of(self, right):
        """As (draw, row)."""
        columns, total = {"Intercept": np.ones(len(self.table))}, 0.0
        for name, values in self.table.items():
            if pd.api.types.is_numeric_dtype(values):
                columns[name] = values.to_numpy()
            else:
                columns |= {f"{name}[{x}]": (values == x).to_numpy() for x in values.unique()}
        for function, text in re.findall(r"(?:^| \+ )(\w+)\((.*?)\)(?= \+ |$)", right):
            arguments = [x.split(" = ") for x in text.split(", ")]
            given = [x[0] for x in arguments if len(x) == 1]
            options = dict(x for x in arguments if len(x) == 2)
            if basis := {"poly": poly, "bs": bs, "ns": ns}.get(function):
                matrix = basis(columns[given[0]], self.copies, int(arguments[1][-1]))
                columns |= {f"{function}({given[0]})[{at}]": x for at, x in enumerate(matrix.T, 1)}
            else:
                assert function in SPECIAL, f"Say in SPECIAL what {function}() adds."
                total = total + SPECIAL[function](self, *given, **options)
        for name in self.draws:
            effect = re.fullmatch(r"r_([\w:]+)\[(.*?),(.*)\]", name)
            own, rows = name, 1
            if effect:
                labels = self.table[effect[1].split(":")].astype(str).agg(":".join, axis=1)
                own, rows = effect[3], (labels == effect[2]).to_numpy()
            pieces = own.removeprefix(self.prefix).split(":")
            if own.startswith(self.prefix) and all(x in columns for x in pieces):
                column = rows * np.prod([columns[x] for x in pieces], axis=0)
                total = total + self.draws[[name]].to_numpy() * column
        return total

    def apart_from(self, known, columns):
        """What weighted least squares on the known columns leaves of some others."""
        root = np.sqrt(self.copies)[:, None]
        return columns - known @ np.linalg.lstsq(root * known, root * columns)[0]


def smooth(self, name, second=None, *, k, by=None, period=None):
    """Its line, and bends that average zero and have no trend."""
    x, ones = self.table[name].to_numpy(float), np.ones((len(self.table), 1))
    if period:
        angles = 2 * np.pi * np.outer(x, np.arange(1, int(k) // 2 + 1)) / float(period)
        self.unnamed.append(self.apart_from(ones, np.hstack([np.sin(angles), np.cos(angles)])))
        return 0.0
    bends = natural_splines(x, int(k))
    if second:
        other = natural_splines(self.table[second].to_numpy(), int(k))
        self.unnamed.append(self.apart_from(ones, linalg.khatri_rao(bends.T, other.T).T))
        return 0.0
    bends = self.apart_from(np.column_stack([ones, x]), bends)
    x, total, multipliers = x - np.average(x, weights=self.copies), 0.0, {"": ones[:, 0]}
    if by and pd.api.types.is_numeric_dtype(self.table[by]):
        multipliers = {f":{by}": self.table[by]}
    elif by:
        multipliers = {f":{by}[{x}]": self.table[by] == x for x in self.table[by].unique()}
    for ending, rows in multipliers.items():
        self.unnamed.append(bends * np.asarray(rows)[:, None])
        if f"{self.prefix}s({name})_line{ending}" in self.draws:
            total = total + self[f"s({name})_line{ending}"] * x * np.asarray(rows)
        else:  # It departs from another smooth, so its line is penalised too.
            self.unnamed.append((x * np.asarray(rows))[:, None])
    return total


def process(self, *names, distance=None, **options):
    """It has one value at each point."""
    if distance:
        return np.hstack(
            [self.draws[[f"r_{names[0]}[{x},{self.prefix}gp]"]] for x in self.table[names[0]]]
        )
    points = self.table.groupby(list(names)).ngroup().to_numpy()
    self.unnamed.append(np.eye(points.max() + 1)[points])
    return 0.0


def monotonic(self, name):
    levels = self.table[name].to_numpy()
    steps = range(1, levels.max() + 1)
    reached = sum(self[f"mo({name})_share[{step}]"] * (levels >= step) for step in steps)
    return self[f"mo({name})"] * len(steps) * reached


def by_category(self, name):
    baseline, own = (self.table[f"{name}_{label}"].to_numpy() for label in self.category)
    return self.draws[[name]].to_numpy() * (own - baseline)


def strata(self, name):
    """Each level but the first has a constant of its own."""
    self.unnamed.append(1.0 * pd.get_dummies(self.table[name], drop_first=True).to_numpy())
    return 0.0


def adds_nothing(self, *arguments, **options):
    """The term acts on the thresholds or on the residuals."""
    return 0.0


SPECIAL = {
    "offset": lambda self, _: np.log(self.table["exposure"].to_numpy()),
    "s": smooth,
    "gp": process,
    "mo": monotonic,
    "mi": lambda self, name: self[f"mi({name})"] * self.table[name].to_numpy(),
    "by_category": by_category,
    "strata": strata,
    "cs": adds_nothing,
    "ar": adds_nothing,
    "unstr": adds_nothing,
}
