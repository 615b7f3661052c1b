"""How a model reads the columns of a table. A formula tells more than a hand-written model can."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design import by_row
from pymc_glms.design.design import Design
from pymc_glms.design.expansions import is_basis
from pymc_glms.design.follow_up import units_of
from pymc_glms.design.rows import Rows
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.effects.coefficients import logarithm_of
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.posterior.draws import Draws, at_most, batches
from pymc_glms.posterior.imputed import WithTrueValues, true_values
from pymc_glms.posterior.predict import Posterior

# Where no formula says so, labels with more levels than this are taken as groups.
FEW_LEVELS = 8
MOST_CELLS, FEWEST_DRAWS = 4_000_000, 200


class ColumnRoles:
    """The role of each column, as far as any model's outcome can tell.

    Attributes
    ----------
    predictors, bounds
        The columns that the predictions depend on; and those that truncate the outcome.
    unused_by_mean, imputed
        The columns that the model reads though E[y] ignores them; and those in ``mi()``.
    labels, discontinuous, smooth
        The columns that are read as labels, that are compared with a value, and that are in
        a special term, such as a smooth.
    rough
        The columns along which a term has no derivative.
    logged
        The columns of whose log the model is a smooth.
    averaged
        The columns that have no typical value: they name groups or places, or go round in a cycle.
    partners
        For a smooth's column, the factor or second measurement that its shape depends on.
    splines_by
        Pairs of columns, where the first has a flexible curve for each value of the second.
    skipped
        The groupings whose fitted effects are ignored.
    clusters
        The columns of the coarsest grouping, if its levels are taken as a sample of a population.
    curve_groups
        The choice of groups under which a curve is nearest to the observed means.
    groups_heading
        Which groups an average is over, in words.
    parameters
        The parameters that have a formula, and what each is called inside.
    """

    def __init__(self, posterior: Draws) -> None:
        self.posterior, self.outcome = posterior, posterior.outcome
        outcome = self.outcome
        self.predictors, self.labels = list(outcome.predictors), set(outcome.label_columns)
        self.bounds: list[str] = []
        self.discontinuous: set[str] = set()
        self.smooth: set[str] = set()
        self.rough: set[str] = set()
        self.logged: set[str] = set()
        self.averaged = {x for x in self.labels if outcome.table.series(x).nunique() > FEW_LEVELS}
        self.averaged |= posterior.tied_columns
        self.partners: dict[str, str] = {}
        self.splines_by: set[tuple[str, str]] = set()
        self.skipped: list[str] = []
        self.clusters: list[str] = []
        self.unused_by_mean: list[str] = []
        self.imputed: list[str] = []
        self.parameters: dict[str, str] = {}
        self.mean_is_probability = bool(outcome.support.labels or outcome.support.trials)
        self.outcome_is_log, self.groups_heading, self.curve_groups = False, "", "fitted"

    @cached_property
    def table(self) -> Table:
        """The fitted rows, with the posterior mean of each true value that is uncertain."""
        return self.outcome.table

    @property
    def settable(self) -> list[str]:
        """The columns that ``at`` may name."""
        return [*self.outcome.predictors, *self.bounds]

    def levels(self, name: str) -> list[Any] | None:
        """A column's fitted levels, the baseline first, unless it is a measurement."""
        table = self.outcome.table
        has_two_values = table.series(name).nunique() <= 2
        if name in self.labels or has_two_values or not holds_numbers(table, name):
            return table.seen_levels(name)
        return None

    def can_predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows are outside the cells that the fitted data left empty."""
        return np.ones(len(frame), dtype=bool)

    def makes_new_group(self, values: Mapping[str, Any]) -> bool:
        """Whether these values of some columns would make a new group, as a new place does."""
        row = Table(self.table.frame.iloc[:1]).assign(values)
        try:
            return bool(self.posterior.new_groups(self.posterior.rows(row, "per trial")))
        except (DataError, ModelError):  # Or one that the model cannot predict.
            return True

    def with_true_values(self, rows: Rows, table: Table, names: list[str]) -> Rows:
        """`rows` made from a table with some columns set, with its own true values of `names`."""
        return rows

    def unbounded_rows(self, frame: pd.DataFrame) -> Rows:
        """A table's rows before any truncation, with their trials and errors."""
        return self.posterior.rows(frame, "parameter")

    def units(self, table: Table) -> np.ndarray | None:
        """A number for each row's unit, if ``id()`` names one."""
        return None

    def weights(self, table: Table) -> np.ndarray:
        """How many times each row of a table counts."""
        return self.outcome.weights if table is self.table else np.ones(len(table))

    def trials(self, table: Table) -> np.ndarray:
        """How many trials each row's E[y] for one trial stands for, if the table says."""
        name = self.outcome.trials_name
        if "trials" in self.outcome.by_row and table is self.table:
            return self.outcome.by_row["trials"]
        if "trials" not in self.outcome.by_row or name not in table.names:
            return np.ones(len(table))
        table.require_complete([name], "Rows count by their trials, unless weights= is given.")
        return table.numbers(name)

    def at_offset(self, y: np.ndarray, held: Mapping[str, Any]) -> tuple[np.ndarray, Any, bool]:
        """Each outcome at the exposure in `held`, its relative exposure, and whether any moved."""
        return y, 1.0, False


class FormulaRoles(ColumnRoles):
    """What a design says. With `only`, the predictors are those of that one parameter."""

    posterior: Posterior

    def __init__(self, posterior: Posterior, only: str | None) -> None:
        has_true_values = bool(posterior.problem.design.measured)
        super().__init__(WithTrueValues.of(posterior) if has_true_values else posterior)
        self.problem = posterior.problem
        self.design = whole = posterior.problem.design
        design, family, response = _for_means(whole), whole.family, whole.response
        names = whole.parameter_names
        self.parameters = {name: x for name, x in names.items() if x in whole.predictors}
        only = self.parameters.get(only, only) if only else None
        self.predictors = design.predictor_columns(posterior.skipped, only)
        if response.is_truncated and not only:
            self.bounds = response.left.columns_for("trials", "lb", "ub", "se")
        needed = whole.predictor_columns(posterior.skipped, only) + response.left.columns_for("se")
        self.unused_by_mean = [name for name in needed if name not in self.predictors + self.bounds]
        self.imputed = [plain_name(x.parameter) for x in whole.measured]
        self.discontinuous, self.skipped = design.jumping_columns, sorted(posterior.skipped)
        if posterior.averages and design.outcome_groups:
            coarsest = min(design.outcome_groups, key=lambda term: len(term.cells))
            self.clusters = [name for x in coarsest.factors for name in x.columns]
        specials = [term for predictor in design.predictors.values() for term in predictor.specials]
        others = design.predictor_columns([term.name for term in design.groups], only)
        self.averaged = set(self.predictors) - set(others)
        for term in specials:
            columns = list(dict.fromkeys(name for x in term.variables for name in x.columns))
            self.smooth |= set(columns)
            self.rough |= set() if term.has_derivative else set(columns)
            self.logged |= {x.columns[0] for x in term.variables if x.is_log}
            if len(term.variables) > 1 and len(columns) > 1:
                self.partners[columns[0]] = columns[-1]
                self.splines_by |= set(permutations(columns, 2))
            if getattr(term, "period", None):
                self.averaged.add(columns[0])
            # The mean of some places may be far from any of them.
            if len(coordinates := set(columns) - self.labels) > 1:
                self.averaged |= coordinates
        self.splines_by |= _interactions_with_curves(design)
        is_share = family.parameters[0].domain == "unit" or family.has_cutpoints
        counts_successes = family.support.trials and response.is_truncated
        self.mean_is_probability = is_share and not counts_successes
        self.outcome_is_log = logarithm_of(whole) is not None
        self.groups_heading = _groups_heading(posterior)
        # The observed means are over many groups, and under a curved link no typical group's. But
        # a non-linear curve need have no average over every possible group.
        self.curve_groups = "typical" if only else "fitted" if whole.is_nonlinear else "population"

    @cached_property
    def table(self) -> Table:
        # Left as a gap, a value would be imputed afresh, and follow any column that is set.
        few = at_most(self.posterior, max(MOST_CELLS // len(self.outcome), FEWEST_DRAWS))
        every = np.arange(len(self.outcome))
        slices = batches(len(every), len(few.flat))
        means = {
            name: np.hstack([true_values(few, name, 0, every[x]).mean(axis=0) for x in slices])
            for name in self.imputed
        }
        return Table(self.outcome.table.assign(means))

    def with_true_values(self, rows: Rows, table: Table, names: list[str]) -> Rows:
        for name in names:
            if table is self.table:
                rows = WithTrueValues.of(self.posterior).as_fitted(rows, name, table.numbers(name))
            else:
                rows = WithTrueValues.of(self.posterior).as_measured(rows, name, table)
        return rows

    @property
    def settable(self) -> list[str]:
        return [*super().settable, *self.design.response.left.columns_for("trials")]

    def levels(self, name: str) -> list[Any] | None:
        learned = self.design.learned
        for variable, levels in learned.levels.items():
            if variable.column == name:
                return [False, True] if variable in learned.logical else list(levels)
        return super().levels(name)

    def can_predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.design.can_predict(frame)

    def makes_new_group(self, values: Mapping[str, Any]) -> bool:
        return False  # A formula declares its groupings.

    def unbounded_rows(self, frame: pd.DataFrame) -> Rows:
        table, left = Table(frame), self.design.response.left
        kept = {key: x for key, x in left.by_row.items() if key not in ("lb", "ub")}
        response = replace(self.design.response, left=replace(left, by_row=kept))
        needed = left.columns_for("trials", "se")
        table.require_complete(needed, "Fill them in, or drop those rows.")
        variables = Variables(table, self.design.learned, fitting=False)
        return super().unbounded_rows(frame).replace(**response.encode(variables, "prediction"))

    def units(self, table: Table) -> np.ndarray | None:
        return units_of(self.design.response.left, table)

    def weights(self, table: Table) -> np.ndarray:
        left = self.design.response.left
        if "weight" in left.by_row and set(left.columns_for("weight")) <= set(table.names):
            return by_row.weights(left, Variables(table, self.design.learned, fitting=False))
        return np.ones(len(table))

    def trials(self, table: Table) -> np.ndarray:
        response = self.design.response
        if not response.family.support.trials or response.is_truncated:
            return np.ones(len(table))
        needed = response.columns_needed("prediction", table)[0]
        if not set(needed) <= set(table.names):
            return np.ones(len(table))
        table.require_complete(needed, "Rows count by their trials, unless weights= is given.")
        variables = Variables(table, self.design.learned, fitting=False)
        trials = response.encode(variables, "prediction")["trials"]
        return trials if trials.any() else np.ones(len(table))

    def at_offset(self, y: np.ndarray, held: Mapping[str, Any]) -> tuple[np.ndarray, Any, bool]:
        design, predictor = self.design, self.design.predictors["mu"]
        held = {name: held[name] for x in predictor.offsets for name in x.columns if name in held}
        if not held or design.link("mu").domain == "unit":
            return y, 1.0, False
        skipped = [term.name for term in design.groups]
        frame = self.outcome.table.assign(held)
        moved = design.encode(frame, "parameter", only="mu", skipped=skipped)
        excess = self.problem.rows[predictor.offset_key] - moved[predictor.offset_key]
        if design.link("mu").domain == "real" and not design.family.support.amounts:
            return y - excess, 1.0, True
        return (y.T / np.exp(excess)).T, np.exp(excess), True


def holds_numbers(table: Table, name: str) -> bool:
    """Without making a label of each measurement, which is slow."""
    return pd.api.types.is_numeric_dtype(table.series(name)) or table.factor(name).is_numeric


def _interactions_with_curves(design: Design) -> set[tuple[str, str]]:
    """As in ``f * bs(x)`` or ``f * (x + I(x^2))``."""
    transforms: dict[tuple[str, str], set[Expression]] = {}
    for column in (x for predictor in design.predictors.values() for x in predictor.columns):
        for one, other in permutations(column.variables, 2):
            for pair in product(one.columns, other.columns):
                transforms.setdefault(pair, set()).add(one)
    return {pair for pair, own in transforms.items() if len(own) > 1 or any(map(is_basis, own))}


def _groups_heading(posterior: Posterior) -> str:
    names = dict.fromkeys(term.name for term in posterior.problem.design.outcome_groups)
    ignored = "population of groups" if posterior.averages else "typical group"
    kinds = {
        "fitted groups": [name for name in names if name not in posterior.skipped],
        ignored: [name for name in names if name in posterior.skipped],
    }
    return "; ".join(f"{kind} ({', '.join(own)})" for kind, own in kinds.items() if own)


def _for_means(design: Design) -> Design:
    """Without what E[y] ignores, given the true predictors: their models, and a series."""
    predictors = {name: x for name, x in design.predictors.items() if x not in design.measured}
    return replace(design, predictors=predictors).without_series()


def roles_of(posterior: Draws, only: str | None = None) -> ColumnRoles:
    """As much as is known of a model's columns."""
    return (
        FormulaRoles(posterior, only)
        if isinstance(posterior, Posterior)
        else ColumnRoles(posterior)
    )
