"""The linear predictor of one parameter: its columns, offsets, group terms and special terms."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_glms.design import missing
from pymc_glms.design.columns import INTERCEPT, Column, fill_columns, plan_columns
from pymc_glms.design.groups import GroupTerm, learn_groups
from pymc_glms.design.labels import Label
from pymc_glms.design.redundancy import (
    Alias,
    drop_redundant,
    refuse_collinear_terms,
    refuse_constant,
)
from pymc_glms.design.response import Response
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import input_key, plain_name
from pymc_glms.formulas.right import RightSide, Role, Terms
from pymc_glms.formulas.text import Invocation

# The search for the mode holds several square matrices of this size.
MAX_COEFFICIENTS = 3_000


@dataclass(frozen=True)
class Predictor:
    """How a table gives one parameter's linear predictor.

    Attributes
    ----------
    prefixes, several
        What its coefficients' names start with: one for each category or response, if `several`.
    has_constant
        Whether it has an intercept, or cutpoints that stand in for one.
    means
        Where the prior on the intercept or the cutpoints applies. All zero without centring.
    aliases
        The columns that were dropped as redundant.
    arithmetic, inputs, role
        As in `RightSide`.
    n_uncertain
        For a predictor of ``mi()``, in how many fitted rows its true value is not known.
    """

    parameter: str
    prefixes: tuple[str, ...]
    several: bool
    has_constant: bool
    columns: tuple[Column, ...]
    means: tuple[float, ...]
    offsets: tuple[Expression, ...] = ()
    groups: tuple[GroupTerm, ...] = ()
    specials: tuple[SpecialTerm, ...] = ()
    aliases: tuple[Alias, ...] = ()
    arithmetic: Expression | None = None
    inputs: tuple[Expression, ...] = ()
    n_uncertain: int = 0
    role: Role = "family"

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
        return any(self.means)

    def expressions(self, skipped: Collection[str] = ()) -> list[Expression]:
        """The variables outside the special terms, without the groupings that are `skipped`."""
        columns = [*self.columns, *(alias.column for alias in self.aliases)]
        found = [*(x for column in columns for x in column.variables), *self.offsets, *self.inputs]
        for group in self.groups:
            found += [x for column in group.columns for x in column.variables]
            if group.name not in skipped:
                found += group.factors
        return list(dict.fromkeys(found))

    def columns_needed(self, labels: Sequence[Label], skipped: Collection[str] = ()) -> list[str]:
        """The columns of the table that it reads."""
        names = [name for x in self.expressions(skipped) for name in x.columns]
        for term in self.specials:
            names += [name for x in term.variables for name in term.columns_needed(x, labels)]
        return list(dict.fromkeys(names))

    def encode(
        self,
        variables: Variables,
        matrix: np.ndarray | None = None,
        skipped: Collection[str] = (),
        *,
        exact: bool = False,
    ) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
        """The arrays for a table, and its new groups.

        `matrix` saves making the design again. With `exact`, a predictor of ``mi()`` has no error.
        """
        for alias in self.aliases:
            if (unknown := ~alias.holds(variables)).any():
                raise DataError(
                    f"The fit cannot predict {variables.table.rows(unknown)}: the fitted data had "
                    f"no rows to estimate that cell of {alias.column.term!r} from. Leave those "
                    "rows out, or refit without the interaction."
                )
        offset = np.zeros(len(variables.table))
        for expression in self.offsets:
            offset += variables.numbers(expression)
        design = fill_columns(self.columns, variables) if matrix is None else matrix
        arrays, new_levels = {self.design_key: design, self.offset_key: offset}, {}
        for group in self.groups:
            arrays[group.design_key] = fill_columns(group.columns, variables)
            if group.name not in skipped:
                arrays[group.level_key], new = group.index(variables)
                if new:
                    new_levels[group.key] = new
        for term in self.specials:
            arrays[term.key(self.parameter)] = term.encode(variables)
            if new := term.new_levels(variables):
                new_levels[term.key(self.parameter)] = new
        if self.role == "measured":
            arrays |= missing.encode(self.parameter, self.inputs, variables, exact=exact)
        else:
            arrays |= {input_key(at): variables.numbers(x) for at, x in enumerate(self.inputs)}
        return arrays, new_levels


def prefixes_of(parameter: str, response: Response) -> tuple[str, ...]:
    """What the names of a parameter's coefficients start with, for each of its predictors."""
    if parameter != "mu":
        return (f"{plain_name(parameter)}_",)
    if response.family.has_baseline:
        return tuple(f"mu_{label}_" for label in response.labels[1:])
    return tuple(f"{label}_" for label in response.labels) if response.several else ("",)


def learn_predictor(
    parameter: str,
    right_side: RightSide,
    response: Response,
    variables: Variables,
    *,
    center: bool,
    allow_collinear: bool,
    is_fixed: Callable[[str, Column], bool],
) -> tuple[Predictor, dict[str, np.ndarray]]:
    """Plan a linear predictor on the fitted table, and give that table's arrays.

    A column whose coefficient `is_fixed` is an offset, so it is collinear with nothing.
    """
    fixed, main = _with_implied_terms(right_side, variables), parameter == "mu"
    columns, aliases = plan_columns(fixed, variables), list[Alias]()
    matrix = fill_columns(columns, variables)
    if allow_collinear:
        for column, values in zip(columns, matrix.T, strict=True):
            if len(column.pieces) == 1:
                refuse_constant(column, values)
    else:
        free = [at for at, x in enumerate(columns) if not is_fixed(parameter, x)]
        own = matrix if len(free) == len(columns) else matrix[:, free]
        aliases = drop_redundant([columns[at] for at in free], own, variables)[1]
        if aliases:
            dropped = {alias.column for alias in aliases}
            kept = [at for at, x in enumerate(columns) if x not in dropped]
            columns, matrix = [columns[at] for at in kept], matrix[:, kept]
    if main and response.family.has_cutpoints:
        columns, matrix = columns[1:], matrix[:, 1:]
    weights, centred = variables.table.weights, center and fixed.intercept and fixed.centred
    means = weights @ matrix / weights.sum() * [centred and x != INTERCEPT for x in columns]

    groups = [term for bracket in right_side.brackets for term in learn_groups(bracket, variables)]
    # Coarse groupings come first: the sampler conditions each term on those before it.
    groups.sort(key=lambda group: len(group.cells))
    specials = [_learn_special(call, response, variables) for call in right_side.specials]
    specials = [term.beside(specials) for term in specials]
    has_terms = fixed.intercept or columns or groups or specials or right_side.offsets
    if not (has_terms or right_side.arithmetic):
        raise ModelError(f"The formula for {plain_name(parameter)} has no terms.")
    predictor = Predictor(
        parameter,
        prefixes_of(parameter, response),
        main and (response.several or response.family.has_baseline),
        fixed.intercept,
        tuple(columns),
        tuple(means.tolist()),
        right_side.offsets,
        tuple(replace(group, key=f"{parameter}.{at}") for at, group in enumerate(groups)),
        tuple(specials),
        arithmetic=right_side.arithmetic,
        inputs=right_side.inputs,
        role=right_side.role,
    )
    arrays = predictor.encode(variables, matrix)[0]
    encoded = [(term, arrays[term.key(parameter)]) for term in specials]
    _refuse_too_many_coefficients(predictor, encoded, response)
    if specials:
        # A prior that tells collinear columns apart also tells them from a special term.
        checked = [] if allow_collinear else [at for at, x in enumerate(columns) if x != INTERCEPT]
        checked = [at for at in checked if not is_fixed(parameter, columns[at])]
        refuse_collinear_terms(
            encoded,
            [columns[at] for at in checked],
            matrix[:, checked],
            weights,
            has_constant=fixed.intercept,
        )
    n_uncertain = int(np.max(arrays.get(f"{parameter}.uncertain", 0)))
    return replace(predictor, aliases=tuple(aliases), n_uncertain=n_uncertain), arrays


def _with_implied_terms(side: RightSide, variables: Variables) -> Terms:
    kinds, calls = SpecialTerm.kinds, side.specials
    implied = [(x,) for call in calls for x in kinds[call.function].implied(call, calls, variables)]
    terms = sorted(dict.fromkeys([*side.fixed.terms, *implied]), key=len)
    return replace(side.fixed, terms=tuple(terms)) if implied else side.fixed


def _refuse_too_many_coefficients(
    predictor: Predictor, specials: Sequence[tuple[SpecialTerm, np.ndarray]], response: Response
) -> None:
    """Each category or response has its own coefficients, and each free threshold may."""
    family, outputs = response.family, len(predictor.prefixes)
    has_free_thresholds = family.has_cutpoints and not family.ordered_cutpoints
    count = outputs * len(predictor.columns)
    for term, encoded in specials:
        count += 1 if term.has_one_slope else outputs * encoded[0].size
        if has_free_thresholds:
            count += (len(response.labels) - 2) * term.slope_columns(encoded).shape[1]
    if count > MAX_COEFFICIENTS:
        raise DataError(
            f"The formula for {predictor.parameter} needs {count:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Use fewer columns or, as each category of {response.name!r} "
            "can have a coefficient for each column, merge some categories."
        )


def _learn_special(call: Invocation, response: Response, variables: Variables) -> SpecialTerm:
    name, kind = call.function, SpecialTerm.kinds[call.function]
    for variable in (x for x in kind.variables_in(call) if x.looks_like_terms):
        raise ModelError(
            f"{call.text} could mean several terms or one variable. Give each variable a term, "
            f"as in {name}(a) + {name}(b), or write the arithmetic as {name}(I({variable.text}))."
        )
    return kind.learn(*kind.read(call), variables, response)
