"""A specification as learned from the fitted table, ready to encode that table or another."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pymc_glms.design import by_row, follow_up, missing
from pymc_glms.design.columns import Column
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.labels import Label
from pymc_glms.design.matrices import loaded
from pymc_glms.design.predictor import Predictor, learn_predictor
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification, special_columns
from pymc_glms.design.table import Table, as_frame, column_hint
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.errors import DataError, ModelError, first_few, warn
from pymc_glms.families import IDENTITY, Family, Parameter
from pymc_glms.families.links import Link
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.formulas.right import RightSide

# What new rows are for: a parameter alone; outcomes of one trial, or of their own; or a likelihood.
type Purpose = Literal["parameter", "per trial", "prediction", "likelihood"]


@dataclass(frozen=True)
class Design:
    """The response and the linear predictors of a model. It no longer depends on any formula."""

    response: Response
    link_name: str
    predictors: dict[str, Predictor]
    learned: Learned

    @property
    def family(self) -> Family:
        """The likelihood."""
        return self.response.family

    @property
    def groups(self) -> list[GroupTerm]:
        """Every group term."""
        return [group for predictor in self.predictors.values() for group in predictor.groups]

    @property
    def outcome_groups(self) -> list[GroupTerm]:
        """The group terms whose effects the outcomes alone inform: not those of ``mi()``."""
        of_measured = [group for predictor in self.measured for group in predictor.groups]
        return [group for group in self.groups if group not in of_measured]

    @property
    def is_nonlinear(self) -> bool:
        """Whether arithmetic joins the predictors of the main formula."""
        return self.predictors["mu"].arithmetic is not None

    @property
    def rows_are_independent(self) -> bool:
        """Whether each outcome is independent of the others, given the parameters."""
        return not any(term.joins_rows for term in self.predictors["mu"].specials)

    def without_series(self) -> "Design":
        """Without the term that joins the rows, on which no row's own distribution depends."""
        main = self.predictors["mu"]
        main = replace(main, specials=tuple(x for x in main.specials if not x.joins_rows))
        return replace(self, predictors=self.predictors | {"mu": main})

    @property
    def measured(self) -> list[Predictor]:
        """The models of the predictors that are missing in places, or measured with error."""
        return [x for x in self.predictors.values() if x.role == "measured"]

    @property
    def nonlinear_parameters(self) -> list[str]:
        """The keys of the predictors that a non-linear formula joins."""
        return [name for name, x in self.predictors.items() if x.role == "nonlinear"]

    @property
    def parameter_names(self) -> dict[str, str]:
        """The family's parameters and a non-linear formula's, and what each is called inside."""
        own = {x.name: x.name for x in self.family.parameters}
        if self.response.left.fixes_sigma:
            del own["sigma"]
        return own | {plain_name(x): x for x in self.nonlinear_parameters}

    @property
    def may_have_several_modes(self) -> bool:
        """Whether the likelihood can have more than one peak."""
        curved = self.link("mu").domain == "positive" and self.family.support.lower < 0
        curved |= self.parameter("mu").can_escape(self.link("mu"))
        several = len(self.predictors) - len(self.measured) > 1
        return not self.family.one_mode or several or curved

    @property
    def is_linear_in_outcome(self) -> bool:
        """Whether the main formula gives the outcome's centre, in the outcome's own units."""
        is_measurement = self.family.support.lower == -np.inf and self.link_name == "identity"
        return is_measurement and not self.is_nonlinear

    @property
    def columns(self) -> list[str]:
        """Every column that the model reads."""
        return list(dict.fromkeys([*self.response.left.columns, *self.predictor_columns()]))

    @property
    def label_columns(self) -> set[str]:
        """The columns whose values the model reads as labels, even if they are numbers."""
        variables = [x for x in self.learned.levels if x.column is not None]
        variables += [x for group in self.groups for x in group.factors]
        for predictor in self.predictors.values():
            variables += [term.variable for term in predictor.specials if term.reads_labels]
        return {name for variable in variables for name in variable.columns}

    @property
    def jumping_columns(self) -> set[str]:
        """The columns that the model compares with something, so that it changes in steps."""
        variables = []
        for predictor in self.predictors.values():
            variables += predictor.expressions() + [
                x for term in predictor.specials for x in term.variables
            ]
        return {name for variable in variables if variable.has_jumps for name in variable.columns}

    def predictor_columns(
        self, skipped: Collection[str] = (), only: str | None = None
    ) -> list[str]:
        """The columns that the right sides read, without the groupings that are `skipped`."""
        names = []
        for predictor in self.predictors.values():
            if _serves(predictor, only):
                names += predictor.columns_needed(self.response.labels, skipped)
        return list(dict.fromkeys(names))

    def link(self, parameter: str) -> Link:
        """The link of a predictor."""
        if parameter == "mu":
            return self.family.link(self.link_name)
        return self.parameter(parameter).links[0]

    def parameter(self, name: str) -> Parameter:
        """One of the family's parameters, or a predictor that is none of them."""
        if name in self.predictors and self.predictors[name].role != "family":
            return Parameter(plain_name(name), (IDENTITY,))
        return self.family.parameter(name)

    def can_predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows are outside the cells that the fitted data left empty."""
        variables = Variables(Table(frame), self.learned, fitting=False)
        known = np.ones(len(frame), dtype=bool)
        for alias in (x for predictor in self.predictors.values() for x in predictor.aliases):
            columns = [alias.column, *(column for column, _ in alias.sum_of)]
            needed = {name for column in columns for x in column.variables for name in x.columns}
            if needed <= set(variables.table.names):
                known &= alias.holds(variables)
        return known

    def encode(
        self,
        data: Any,
        purpose: Purpose = "prediction",
        *,
        only: str | None = None,
        skipped: Collection[str] = (),
    ) -> Rows:
        """The arrays for new data.

        `only` names the one parameter whose columns are needed, and `skipped` the groupings whose
        column is not.
        """
        table = Table(as_frame(data), self.response.left.interval_starts)
        if purpose != "likelihood" and self._lacks_series(table):
            return self.without_series().encode(data, purpose, only=only, skipped=skipped)
        complete, present = self.response.columns_needed(purpose, table)
        needed = self.predictor_columns(skipped, only) + complete
        if purpose != "likelihood":
            self._require_groups(table, needed + present, only)
        # A question about a predictor, such as its average effect, is about its true values.
        exact = purpose in ("per trial", "parameter")
        errors = {name for x in self.measured for error in x.inputs[1:] for name in error.columns}
        table.require(name for name in needed + present if not (exact and name in errors))
        needed = _without_gaps(needed, self.predictors)
        table.require_complete(needed, "Fill them in, or drop those rows.")
        variables = Variables(table, self.learned, fitting=False)
        arrays = self.response.encode(variables, purpose)
        new_levels: dict[str, list[str]] = {}
        for predictor in self.predictors.values():
            if _serves(predictor, only):
                encoded, new = predictor.encode(variables, skipped=skipped, exact=exact)
                arrays |= encoded
                new_levels |= new
        return Rows(len(table), arrays, new_levels)

    def _lacks_series(self, table: Table) -> bool:
        terms = (term for term in self.predictors["mu"].specials if term.joins_rows)
        names = (name for term in terms for x in term.variables for name in x.columns)
        return any(name not in table.names or table.missing(name).any() for name in names)

    def _require_groups(self, table: Table, needed: list[str], only: str | None) -> None:
        """If only groupings are absent, the question may not be about any one group."""
        absent = [name for name in dict.fromkeys(needed) if name not in table.names]
        groupings = set(self.predictor_columns(only=only)) - set(
            self.predictor_columns([term.name for term in self.groups], only)
        )
        if absent and groupings.issuperset(absent):
            raise DataError(
                f"The data has no column {first_few(absent)}, which says whose group effects to "
                "use. Add it or, to ask a fit about no group in particular, give "
                "groups='typical' or groups='population'."
            )


def _serves(predictor: Predictor, only: str | None) -> bool:
    """Whether a predictor is needed for one parameter, or for all."""
    served = "mu" if predictor.role == "nonlinear" else predictor.parameter
    return only in (None, predictor.parameter, served) or predictor.role == "measured"


def _without_gaps(needed: list[str], sides: Mapping[str, RightSide | Predictor]) -> list[str]:
    """The columns of ``mi()`` may have gaps."""
    inputs = [x for side in sides.values() if side.role == "measured" for x in side.inputs]
    may_have_gaps = {name for x in inputs for name in x.columns}
    return [name for name in needed if name not in may_have_gaps]


def rows_to_fit(
    specification: Specification, frame: pd.DataFrame, dropna: bool
) -> tuple[np.ndarray, int]:
    """Which rows count, and how many `dropna` took. A row of weight zero is an absent row."""
    left = specification.left
    table = Table(frame, left.interval_starts)
    kept = np.ones(len(table), dtype=bool)
    if "weight" in left.by_row:
        table.require(left.columns_for("weight"))
        if not dropna:
            table.require_complete(left.columns_for("weight"), _DROPNA_ADVICE)
        weight = left.by_row["weight"]
        kept &= (weight if isinstance(weight, float) else weight.evaluate(table, {}, True)) != 0
        if not kept.any():
            raise DataError(f"{by_row.name_of(left, 'weight')!r} is zero in every row.")
    if not dropna:
        return kept, 0
    labels = _labels_in(specification, Table(frame[kept]))
    needed = Response(left, specification.family).columns_needed("likelihood", table)[0]
    right_sides = specification.parse(table.names, labels)
    needed += _columns_of(right_sides, labels)
    table.require(needed)
    needed = _without_gaps(needed, right_sides)
    incomplete = kept & np.any([table.missing(name) for name in needed], axis=0)
    if not (kept & ~incomplete).any():
        raise DataError("Every row has a missing value in a column that the model uses.")
    if incomplete.any():
        warn(
            f"Dropped {incomplete.sum():,} of {len(table):,} rows with missing or infinite "
            f"values: {table.rows(incomplete)}."
        )
    return kept & ~incomplete, int(incomplete.sum())


_DROPNA_ADVICE = "Supply the true values, or pass dropna=True to drop those rows."
_KEEPING_ADVICE = (
    " To keep rows that lack one measured predictor x, write mi(x) in its place; otherwise, pass "
    "fit() a list of imputed tables."
)


def learn_design(
    specification: Specification,
    frame: pd.DataFrame,
    *,
    outcome: bool = True,
    collinear: Collection[str] = (),
    is_fixed: Callable[[str, Column], bool] = lambda *_: False,
    n_tables: int = 1,
) -> tuple[Design, Rows]:
    """Check the fitted table, learn the design from it, and encode it.

    Without `outcome`, the response column is needed only where it must name the categories. The
    parameters in `collinear` have a prior that can tell collinear columns apart. The frame may be
    `n_tables` imputations of the same rows, one below another.
    """
    family, left = specification.family, specification.left
    table = Table(frame, left.interval_starts)
    labels = _labels_in(specification, table)
    right_sides = specification.parse(table.names, labels)
    purpose: Purpose = "likelihood" if outcome else "prediction"
    given = all(name in table.names for name in left.outcomes[0].columns)
    labelled = family.support.categories or (family.support.labels is not None and given)
    needed, present = Response(left, family).columns_needed(purpose, table)
    needed += left.columns_for("weight") + _columns_of(right_sides, labels)
    if labelled:
        needed += left.outcomes[0].columns
    subtracted = [
        name for side in right_sides.values() for x in side.mentioned for name in x.columns
    ]
    _require_one_meaning(specification.parameters, right_sides["mu"], table)
    table.require(needed + present + subtracted)
    table.require_complete(_without_gaps(needed, right_sides), _DROPNA_ADVICE + _KEEPING_ADVICE)

    variables = Variables(table, Learned(matrices=loaded(specification.matrices)), fitting=True)
    by_row.require_scale_of_outcome(left, variables)
    if "weight" in left.by_row:
        table.weights = by_row.weights(left, variables)
    if specification.zero_or_one and given:
        _refuse_counts(specification, variables)
    if outcome or labelled or family.support.labels is None:
        response = Response.learn(left, family, variables)
    else:
        response = Response(left, family, (0, 1))
    follow_up.learn(response, Table(frame[: len(frame) // n_tables]), variables.learned)
    arrays = response.encode(variables, purpose)
    if "weight" in left.by_row:
        arrays["weight"] = table.weights
    if outcome:
        response.refuse_uninformative(arrays)
    missing.require_allowed(right_sides, variables)
    predictors = {}
    for name, side in right_sides.items():
        predictors[name], encoded = learn_predictor(
            name,
            missing.without_redundant_terms(side, variables),
            response,
            variables,
            center=specification.center,
            allow_collinear=name in collinear,
            is_fixed=is_fixed,
        )
        arrays |= encoded
    _warn_of_lone_labels(predictors.values(), table)
    design = Design(response, specification.link_name, predictors, variables.learned)
    return design, Rows(len(table), arrays)


def _warn_of_lone_labels(predictors: Collection[Predictor], table: Table) -> None:
    """A ``p`` that no other bracket shares does nothing. Say so where it looks like a slip."""
    # Each category or response has its own copy of a bracket, and those copies share its label.
    terms = [(x.parameter, term) for x in predictors for term in x.groups for _ in x.prefixes]
    counts = Counter((term.shared, term.factors) for _, term in terms)
    for parameter, term in terms:
        label, group = term.shared, term.name
        if not label or counts[label, term.factors] > 1:
            continue
        others = [x for owner, x in terms if owner != parameter]
        if any(x.shared == label or (x.factors == term.factors and not x.shared) for x in others):
            remedy = f"Write | {label} | {group} in each bracket that it should join, or drop it."
        elif label in table.names:
            remedy = f"For groups nested in the column {label!r}, write (1 | {label}/{group})."
        else:
            continue
        warn(
            f"No other bracket shares the {label!r} of (... | {label} | {group}), so its effects "
            f"are independent of all others. {remedy}"
        )
        return


def _require_one_meaning(parameters: Collection[str], main: RightSide, table: Table) -> None:
    """Each name in a non-linear formula is a column or a parameter."""
    if both := [name for name in parameters if name in table.names]:
        raise ModelError(f"{first_few(both)} is both a column and a parameter. Rename one of them.")
    if neither := [name for x in main.inputs for name in x.columns if name not in table.names]:
        raise DataError(
            f"{neither[0]!r} is neither a column of the data nor a parameter with a formula, such "
            f"as '{neither[0]} ~ 1'. {column_hint(neither[0], [*table.names, *parameters])}"
        )


def _refuse_counts(specification: Specification, variables: Variables) -> None:
    factor = variables.factor(specification.left.outcomes[0]).seen()
    if factor.is_numeric and not factor.declared and not set(factor.levels) <= {0, 1}:
        raise ModelError(
            f"{factor.name!r} has the values {first_few(factor.levels)}, so binomial needs the "
            f"number of trials: p({factor.name}, trials) ~ ... or {factor.name} | trials(n) ~ ..."
        )


def _labels_in(specification: Specification, table: Table) -> tuple[Label, ...]:
    """The categories of an unordered outcome, for terms that read a column for each."""
    outcomes = specification.left.outcomes
    if len(outcomes) > 1:
        return tuple(outcome.text for outcome in outcomes)
    name = outcomes[0].column
    if not specification.family.has_baseline or name is None or name not in table.names:
        return ()
    return Table(table.frame[~table.missing(name)]).factor(name).seen().levels


def _columns_of(right_sides: dict[str, RightSide], labels: tuple[Label, ...]) -> list[str]:
    names = []
    for side in right_sides.values():
        names += [name for x in side.expressions for name in x.columns]
        names += special_columns(side, labels)
    return names
