"""The linear predictor of one parameter: its columns, offsets and group terms."""

from dataclasses import dataclass

import numpy as np

from pymc_glms.design.columns import (
    INTERCEPT,
    Column,
    fill_columns,
    plan_columns,
    refuse_redundant,
)
from pymc_glms.design.labels import Label
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.parse import Bracket, RightSide, Term, term_name

MAX_EFFECTS_PER_BRACKET = 10


@dataclass(frozen=True)
class GroupTerm:
    """Columns whose coefficients vary by group. Rows point to their group by index."""

    key: str
    factors: Term
    cells: tuple[tuple[Label, ...], ...]
    columns: tuple[Column, ...]

    @classmethod
    def learn(cls, key: str, bracket: Bracket, variables: Variables) -> "GroupTerm":
        """Find the groups in the fitted table."""
        factors = [variables.factor(expression).seen() for expression in bracket.group]
        for factor in factors:
            factor.refuse_respellings()
        codes = np.column_stack([factor.codes for factor in factors])
        cells = tuple(
            tuple(factor.levels[code] for factor, code in zip(factors, row, strict=True))
            for row in sorted(codes[distinct_rows([codes], len(codes))[0]].tolist())
        )
        if len(cells) < 2:
            raise DataError(
                f"The group {term_name(bracket.group)!r} has only one level. Remove it."
            )
        columns = plan_columns(bracket.effects, variables, MAX_EFFECTS_PER_BRACKET)
        return cls(key, bracket.group, cells, tuple(columns))

    @property
    def name(self) -> str:
        """The grouping, such as ``actor`` or ``school:class``."""
        return term_name(self.factors)

    @property
    def levels(self) -> list[str]:
        """A name for each group."""
        return [":".join(map(str, cell)) for cell in self.cells]

    @property
    def level_key(self) -> str:
        """Where `Rows` holds each row's group."""
        return f"{self.key}.level"

    @property
    def design_key(self) -> str:
        """Where `Rows` holds the columns."""
        return f"{self.key}.design"

    def index(self, variables: Variables) -> tuple[np.ndarray, list[str]]:
        """Each row's group, and the names of the groups that are new."""
        factors = [variables.factor(expression) for expression in self.factors]
        for position, factor in enumerate(factors):
            if not variables.fitting:
                factor.refuse_respellings(list({cell[position] for cell in self.cells}))
        first, inverse = distinct_rows([factor.codes for factor in factors], len(variables.table))
        known = {tuple(map(str, cell)): at for at, cell in enumerate(self.cells)}
        found = [
            tuple(str(factor.levels[factor.codes[row]]) for factor in factors) for row in first
        ]
        positions = np.array([known.setdefault(cell, len(known)) for cell in found])
        return positions[inverse], [":".join(cell) for cell in list(known)[len(self.cells) :]]


@dataclass(frozen=True)
class Predictor:
    """How a table gives one parameter's linear predictor.

    Attributes
    ----------
    prefixes
        What its coefficients' names start with: one for each category or response, if several.
    means
        Where the prior on the intercept or the cutpoints applies. All zero without centring.
    spreads
        A typical change in each numeric variable, and `centres` its mean: for default priors.
    """

    parameter: str
    prefixes: tuple[str, ...]
    several: bool
    right_side: RightSide
    columns: tuple[Column, ...]
    groups: tuple[GroupTerm, ...]
    means: np.ndarray
    spreads: dict[Expression, float]
    centres: dict[Expression, float]

    @property
    def design_key(self) -> str:
        """Where `Rows` holds the design matrix."""
        return f"{self.parameter}.design"

    @property
    def offset_key(self) -> str:
        """Where `Rows` holds the sum of the offsets."""
        return f"{self.parameter}.offset"

    @property
    def has_intercept(self) -> bool:
        """Whether the first column is the intercept."""
        return self.columns[:1] == (INTERCEPT,)

    @property
    def is_centred(self) -> bool:
        """Whether the priors apply to another intercept than the reported one."""
        return bool(self.means.any())

    def encode(
        self, variables: Variables, matrix: np.ndarray | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
        """The arrays for a table, and its new groups. `matrix` saves making the design again."""
        offset = np.zeros(len(variables.table))
        for expression in self.right_side.offsets:
            offset += variables.numbers(expression)
        design = fill_columns(self.columns, variables) if matrix is None else matrix
        arrays, new_levels = {self.design_key: design, self.offset_key: offset}, {}
        for group in self.groups:
            arrays[group.design_key] = fill_columns(group.columns, variables)
            arrays[group.level_key], new = group.index(variables)
            if new:
                new_levels[group.key] = new
        return arrays, new_levels


def learn_predictor(
    parameter: str,
    prefixes: tuple[str, ...],
    right_side: RightSide,
    variables: Variables,
    *,
    several: bool,
    center: bool,
    cutpoints: bool,
) -> tuple[Predictor, dict[str, np.ndarray]]:
    """Plan a linear predictor on the fitted table, and give that table's arrays."""
    fixed = right_side.fixed
    columns = plan_columns(fixed, variables)
    matrix = fill_columns(columns, variables)
    refuse_redundant(columns, matrix, fixed.intercept)
    if cutpoints:
        columns, matrix = columns[1:], matrix[:, 1:]
    centred = [center and fixed.intercept and column != INTERCEPT for column in columns]
    learned = [GroupTerm.learn("", bracket, variables) for bracket in right_side.brackets]
    # Coarse groupings come first: the sampler conditions each term on those before it.
    learned.sort(key=lambda group: len(group.cells))
    groups = tuple(
        GroupTerm(f"{parameter}.{position}", group.factors, group.cells, group.columns)
        for position, group in enumerate(learned)
    )
    spreads, centres = {}, {}
    for column in (*columns, *(column for group in groups for column in group.columns)):
        for expression, level in column.parts:
            if level is None and expression not in spreads:
                values = variables.numbers(expression)
                spreads[expression], centres[expression] = _spread(values), float(values.mean())
    means = matrix.mean(axis=0) * np.array(centred, dtype=float)
    predictor = Predictor(
        parameter, prefixes, several, right_side, tuple(columns), groups, means, spreads, centres
    )
    arrays, _ = predictor.encode(variables, matrix)
    for group in groups:
        refuse_redundant(group.columns, arrays[group.design_key], INTERCEPT in group.columns)
    if not (columns or groups or cutpoints or right_side.offsets):
        raise ModelError(f"The formula for {parameter} has no terms.")
    return predictor, arrays


def _spread(values: np.ndarray) -> float:
    """The sd; but for two values the step between them, which stays put when one is rare."""
    low, high = values.min(), values.max()
    if np.all((values == low) | (values == high)):
        return float(high - low or abs(high) or 1.0)
    return float(values.std(ddof=1))
