"""Everything that a ``GLM`` holds, as a frozen record that other modules can read."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms.design.design import rows_to_fit
from pymc_glms.design.imputations import is_list_of_tables
from pymc_glms.design.matrices import Sources
from pymc_glms.design.specification import Specification
from pymc_glms.design.table import Table, as_frame
from pymc_glms.errors import DataError
from pymc_glms.families import Family
from pymc_glms.formulas.text import NAME, split_formula
from pymc_glms.problem.prior_keys import Choices
from pymc_glms.problem.problem import Problem


class Selection(NamedTuple):
    """The rows that count, the positions of those left out, and how many ``dropna`` took."""

    frame: pd.DataFrame
    left_out: tuple[int, ...] = ()
    dropped: int = 0


@dataclass(frozen=True)
class Description:
    """A model before it meets data.

    Attributes
    ----------
    source
        Its own rows: a table, a function that gives one, or None.
    resolved
        For a loaded fit, the model as it was fitted to those rows, whatever its formulas mean
        today.
    origin
        The description whose function gave `source`, in a fit that must keep those very rows.
    other_tables
        Further imputations of `source`, which a fit to its own rows pools.
    """

    formulas: tuple[str, ...]
    family: Family
    link: str
    center: bool
    choices: Choices
    source: pd.DataFrame | Callable[[], Any] | None = None
    resolved: Problem | None = None
    origin: "Description | None" = None
    nonlinear: bool = False
    other_tables: tuple[pd.DataFrame, ...] = ()
    matrices: Sources = field(default_factory=dict)

    @cached_property
    def specification(self) -> Specification:
        """The formulas, checked against the family."""
        return Specification.of(
            self.formulas, self.family, self.link, self.center, self.nonlinear, self.matrices
        )

    def inherited_formulas(self, main: str | None, family: Family, nonlinear: bool) -> list[str]:
        """The further formulas, or the parts of them, that still apply to a changed model."""
        right = split_formula(main or self.formulas[0])[1]
        own = set(self.family.arguments) - set(family.arguments)
        wanted = {*family.arguments, *(set(re.findall(NAME, right)) - own if nonlinear else ())}
        sides = [(split_formula(formula), formula) for formula in self.formulas[1:]]
        kept = []
        for (left, text), formula in (x for x in sides if "|" not in x[0][0]):
            names = [name.strip() for name in left.split("+")]
            if used := [name for name in names if name in wanted]:
                kept.append(formula if used == names else f"{' + '.join(used)} ~ {text}")
        terms = re.sub(r"[\s`]", "", " ".join([right, *kept]))
        measured = ((re.sub(r"[\s`]|\|.*", "", left), x) for (left, _), x in sides if "|" in left)
        return kept + [formula for name, formula in measured if f"mi({name})" in terms]

    def frame(self, data: Any) -> pd.DataFrame:
        """A copy of the table, or of the model's own."""
        if data is None and self.source is None:
            raise DataError("This model has no data of its own. Pass data=.")
        if data is None:
            data = self.source() if callable(self.source) else self.source
        return as_frame(data)

    def select(self, data: Any, dropna: bool = False) -> Selection:
        """The rows of a table that count."""
        frame = self.frame(data)
        if data is None and self.resolved:
            return Selection(frame)
        kept, dropped = rows_to_fit(self.specification, frame, dropna)
        left_out = tuple(np.flatnonzero(~kept).tolist())
        return Selection(frame[kept] if left_out else frame, left_out, dropped)

    def bind(self, data: Any = None, dropna: bool = False) -> tuple[Problem, Selection]:
        """Check a table against the model, and settle every prior.

        Of imputed tables this gives the first, under the priors of them all.
        """
        problem, selections = self.bind_all(data, dropna)
        return replace(problem, other_tables=()), selections[0]

    def bind_all(self, data: Any, dropna: bool) -> tuple[Problem, list[Selection]]:
        """The same for one table or a list of imputed ones, or for None the model's own."""
        if data is None and self.resolved:
            return self.resolved, [Selection(x) for x in (self.frame(None), *self.other_tables)]
        tables = data if is_list_of_tables(data) else [data]
        others = self.other_tables if data is None else ()
        selections = [self.select(table, dropna) for table in (*tables, *others)]
        frames = [selection.frame for selection in selections]
        if len(frames) == 1:
            return Problem.bind(self.specification, frames[0], self.choices), selections
        return Problem.bind_imputed(self.specification, frames, self.choices), selections

    def bind_for_simulation(self, data: Any) -> tuple[Problem, Selection]:
        """Where every prior is given, the response may be absent or a placeholder."""
        try:
            return self.bind(data)
        except DataError as refusal:
            selection, specification = self.select(data), self.specification
            names = Table(selection.frame).names
            absent = any(x.columns[0] not in names for x in specification.left.outcomes)
            try:
                problem = Problem.bind(specification, selection.frame, self.choices, outcome=False)
            except DataError as without_outcome:
                raise (without_outcome if absent else refusal) from None
            return problem, selection
