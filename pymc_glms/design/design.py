"""A specification as learned from the fitted table, ready to encode that table or another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.predictor import Predictor, learn_predictor
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.design.table import Table, as_frame
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.errors import DataError, warn
from pymc_glms.families import Family
from pymc_glms.formulas.parse import RightSide


@dataclass(frozen=True)
class Design:
    """The response and the linear predictors of a model."""

    specification: Specification
    response: Response
    predictors: dict[str, Predictor]
    learned: Learned

    @property
    def family(self) -> Family:
        """The likelihood."""
        return self.specification.family

    @property
    def predictor_columns(self) -> list[str]:
        """The columns that the right sides read."""
        return _columns_of(predictor.right_side for predictor in self.predictors.values())

    @property
    def columns(self) -> list[str]:
        """Every column that the model reads."""
        return list(dict.fromkeys([*self.response.left.columns, *self.predictor_columns]))

    def encode(
        self, data: Any, *, outcome: bool = False, trials: bool = True, only: str | None = None
    ) -> Rows:
        """The arrays for new data.

        The outcome is read only if asked for. Without `trials`, every row has one trial. `only`
        names the one parameter whose columns are needed.
        """
        table = Table(as_frame(data))
        predictors = [p for name, p in self.predictors.items() if only in (None, name)]
        needed = _columns_of(predictor.right_side for predictor in predictors)
        needed += self.response.trials_columns * trials + self.response.left.columns * outcome
        table.require_complete(needed, "Fill them in, or drop those rows.")
        variables = Variables(table, self.learned, fitting=False)
        arrays: dict[str, np.ndarray] = {}
        new_levels: dict[str, list[str]] = {}
        for predictor in predictors:
            encoded, new = predictor.encode(variables)
            arrays |= encoded
            new_levels |= new
        if self.family.support.trials:
            arrays["trials"] = self.response.trials(variables) if trials else np.ones(len(table))
        if outcome:
            arrays["y"] = self.response.outcomes(variables)
        return Rows(len(table), arrays, new_levels)


def drop_incomplete(specification: Specification, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that have every value that any of the formulas needs."""
    table = Table(frame)
    needed = specification.left.columns + _columns_of(specification.parse(table.names).values())
    table.require(needed)
    incomplete = np.any([table.missing(name) for name in needed], axis=0)
    if incomplete.all():
        raise DataError("Every row has a missing value in a column that the model uses.")
    if incomplete.any():
        warn(
            f"Dropped {incomplete.sum():,} of {len(table):,} rows with missing or infinite "
            f"values: {table.rows(incomplete)}."
        )
    return frame[~incomplete]


def learn_design(
    specification: Specification, frame: pd.DataFrame, *, outcome: bool = True
) -> tuple[Design, Rows]:
    """Check the fitted table, learn the design from it, and encode it.

    Without `outcome`, the response column is needed only where it must name the categories.
    """
    table, family, left = Table(frame), specification.family, specification.left
    right_sides = specification.parse(table.names)
    given = all(name in table.names for name in left.columns)
    labelled = family.support.categories or (family.support.labels is not None and given)
    needed = left.columns if outcome or labelled else Response(left, family).trials_columns
    needed = needed + _columns_of(right_sides.values())
    table.require_complete(needed, "Fill them in, or pass dropna=True to drop those rows.")

    variables = Variables(table, Learned(), fitting=True)
    if outcome or labelled or family.support.labels is None:
        response = Response.learn(left, family, variables)
    else:
        response = Response(left, family, (0, 1))
    arrays = {}
    if outcome:
        arrays["y"] = response.outcomes(variables)
        response.refuse_uninformative(arrays["y"])
    if family.support.trials:
        arrays["trials"] = response.trials(variables)
    predictors = {}
    for name, right_side in right_sides.items():
        several = name == "mu" and (response.several or family.has_baseline)
        predictors[name], encoded = learn_predictor(
            name,
            _prefixes(response) if several else ("" if name == "mu" else f"{name}_",),
            right_side,
            variables,
            several=several,
            center=specification.center,
            cutpoints=name == "mu" and family.has_cutpoints,
        )
        arrays |= encoded
    return Design(specification, response, predictors, variables.learned), Rows(len(table), arrays)


def _prefixes(response: Response) -> tuple[str, ...]:
    if response.family.has_baseline:
        return tuple(f"mu_{label}_" for label in response.labels[1:])
    return tuple(f"{label}_" for label in response.labels)


def _columns_of(right_sides: Iterable[RightSide]) -> list[str]:
    names = (name for side in right_sides for x in side.expressions for name in x.columns)
    return list(dict.fromkeys(names))
