"""A group term's groups and columns."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_glms.design.columns import Column, fill_columns, plan_columns, triangular_factor
from pymc_glms.design.labels import Label, label_key
from pymc_glms.design.redundancy import drop_redundant
from pymc_glms.design.rows import distinct_rows
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError
from pymc_glms.formulas.right import Bracket, Term, term_name

MOST_CORRELATED, MOST_INDEPENDENT = 10, 100


@dataclass(frozen=True)
class GroupTerm:
    """Columns whose coefficients vary by group. Rows point to their group by index.

    Attributes
    ----------
    centring
        A matrix that takes from each column what the earlier ones explain: ``columns @ centring``
        has a slope's column centred, if an intercept comes before it. Empty for no change.
    structure, shared
        As in `Bracket`.
    """

    factors: Term
    cells: tuple[tuple[Label, ...], ...]
    columns: tuple[Column, ...]
    centring: tuple[tuple[float, ...], ...] = ()
    key: str = ""
    structure: str = ""
    shared: str = ""

    @property
    def name(self) -> str:
        """The grouping, such as ``actor`` or ``school:class``."""
        return term_name(self.factors)

    @property
    def levels(self) -> list[str]:
        """A name for each group."""
        return [":".join(map(str, cell)) for cell in self.cells]

    @property
    def labels(self) -> list[str]:
        """The same, as the text by which a group is matched in other tables."""
        return [":".join(map(label_key, cell)) for cell in self.cells]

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
        known = {tuple(map(label_key, cell)): at for at, cell in enumerate(self.cells)}
        found = [tuple(label_key(x.levels[x.codes[row]]) for x in factors) for row in first]
        positions = np.array([known.setdefault(cell, len(known)) for cell in found])
        return positions[inverse], [":".join(cell) for cell in list(known)[len(self.cells) :]]


def learn_groups(bracket: Bracket, variables: Variables) -> list[GroupTerm]:
    """One term for a bracket or, if its effects are independent, one for each of its columns."""
    factors = [variables.factor(expression).seen() for expression in bracket.group]
    for factor in factors:
        factor.refuse_respellings()
    codes = np.column_stack([factor.codes for factor in factors])
    cells = tuple(
        tuple(factor.levels[code] for factor, code in zip(factors, row, strict=True))
        for row in sorted(codes[distinct_rows([codes], len(codes))[0]].tolist())
    )
    if len(cells) < 2:
        raise DataError(f"The group {term_name(bracket.group)!r} has only one level. Remove it.")
    limit = MOST_INDEPENDENT if bracket.independent else MOST_CORRELATED
    columns = plan_columns(bracket.effects, variables, limit)
    matrix = fill_columns(columns, variables)
    kept, _ = drop_redundant(columns, matrix, variables)
    term = GroupTerm(bracket.group, cells, (), structure=bracket.structure, shared=bracket.shared)
    if bracket.independent or len(kept) == 1:
        return [replace(term, columns=(columns[at],)) for at in kept]
    upper = triangular_factor(matrix[:, kept], np.zeros(len(kept)), variables.table.weights)
    unit_factor = upper / np.diag(upper)[:, None]
    negligible = np.abs(upper) < 1e-12 * np.linalg.norm(upper, axis=0)
    centring = np.linalg.inv(np.where(np.triu(negligible, 1), 0.0, unit_factor)).tolist()
    kept_columns = tuple(columns[at] for at in kept)
    return [replace(term, columns=kept_columns, centring=tuple(map(tuple, centring)))]
