"""The scales of the data, from which default priors and starting values follow."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymc_glms._support import weighted
from pymc_glms._support.lazy import special
from pymc_glms.design.design import Design
from pymc_glms.design.rows import Rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.distributions import StudentT
from pymc_glms.errors import DataError
from pymc_glms.parts.shared import spreads

WIDTH = 2.5
DEGREES = 3


class Scale(NamedTuple):
    """Roughly where a linear predictor lies, for each output, and what a large change in it is."""

    locations: np.ndarray
    unit: float


def wide_prior(location: float, unit: float) -> StudentT:
    """The default for any coefficient. Its heavy tails give way where the data insist."""
    # Rounding keeps out a sum's last bits, which depend on the order of the rows.
    location = 0.0 if abs(location) < 1e-12 * unit else location
    return StudentT(DEGREES, float(f"{location:.13g}"), float(f"{WIDTH * unit:.9g}"))


def scale_prior(unit: float) -> StudentT:
    """The default for the sd of some coefficients. It is narrower, and gives way as they do."""
    return wide_prior(0, unit / WIDTH)


class Scales:
    """The scales of one table's outcome and columns."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self._design, self._rows, self._weights = design, rows, rows.weights
        self._steps: dict[str, tuple[np.ndarray, dict[str, np.ndarray]]] = {}

    def of(self, name: str) -> Scale:
        """The scale of one parameter's linear predictor, apart from its offset."""
        design, family = self._design, self._design.family
        predictor, parameter = design.predictors[name], design.parameter(name)
        offset = self._rows[predictor.offset_key]
        if predictor.role == "nonlinear":  # Its priors are all given.
            return Scale(np.zeros(1), 1.0)
        if predictor.role == "measured":
            values = self._rows[f"{name}.value"] - offset
            weights = self._rows.copies * self._rows[f"{name}.seen"]
            mean = np.average(values, weights=weights)
            return Scale(np.atleast_1d(mean), weighted.sd(values, weights))
        if name != "mu" or parameter.latent or family.has_baseline:
            is_spread = name != "mu" and parameter.prior is None
            typical = math.log(self.outcome_spread) if is_spread else parameter.typical
            location = typical - np.average(offset, weights=self._weights)
            return Scale(np.full(len(predictor.prefixes), location), 1.0)
        outcomes, informative = self.outcomes
        offset, weights, link = offset[informative], self._weights[informative], design.link(name)
        if link.domain == "real":
            values, counts = self._single_outcomes()
            return Scale(np.average(values, axis=0, weights=counts), self.outcome_spread)
        trials = self._rows["trials"][informative] if family.support.trials else 1.0
        if link.domain == "unit":
            share = np.atleast_1d((weights @ outcomes + 0.5) / (np.sum(weights * trials) + 1))
            return Scale(link.forward(share) - np.average(offset, weights=weights), 1.0)
        total = weights @ np.abs(outcomes) + (0.5 if family.support.discrete else 0.0)
        exposure = special.logsumexp(offset, b=weights * trials)
        return Scale(np.atleast_1d(np.log(np.where(total > 0, total, 1)) - exposure), 1.0)

    def unit(self, name: str) -> float:
        """That scale's unit, which needs the outcome only under an identity link."""
        return self.of(name).unit if self._design.link(name).domain == "real" else 1.0

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes that say something of ``mu``, on its scale; and which rows those are."""
        rows = self._rows
        if "y" not in rows.arrays:
            raise DataError(
                f"A prior here is scaled to the outcome, and the data has no "
                f"{self._design.response.name!r}. Add it, or give the prior all of its scales."
            )
        with np.errstate(divide="ignore"):
            outcomes = self._design.family.on_scale_of_mu(rows["y"])
        informative = np.isfinite(outcomes.reshape(rows.size, -1)).all(axis=1) & (self._weights > 0)
        if not informative.any():
            return np.full(rows["y"].shape, 0.5), ~informative
        return outcomes[informative], informative

    @cached_property
    def outcome_spread(self) -> float:
        """The outcome's standard deviation, on the scale of ``mu``."""
        values, counts = self._single_outcomes()
        spread = max(weighted.sd(x, counts) for x in values.T) or np.abs(values).max() or 1
        return float(spread / math.sqrt(self._share_located()))

    def _single_outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """As (outcome, response), less any offset on their scale, and how often each occurs.

        A binomial row stands for its successes and its failures.
        """
        design, (outcomes, informative) = self._design, self.outcomes
        weights, offset = self._weights[informative], np.zeros((len(outcomes), 1))
        if design.link("mu").domain == "real":
            offset[:, 0] = self._rows[design.predictors["mu"].offset_key][informative]
        if design.family.support.trials and outcomes.ndim == 1:
            failures = self._rows["trials"][informative] - outcomes
            counts = np.hstack([weights * outcomes, weights * failures])
            return np.vstack([1 - offset, -offset]), counts
        return outcomes.reshape(len(outcomes), -1) - offset, weights

    def _share_located(self) -> float:
        """The share of rows that are not censored on one side. The others hide their spread."""
        rows = self._rows
        if "censored" not in rows.arrays:
            return 1.0
        floor, ceiling = rows.arrays.get("floor", -np.inf), rows.arrays.get("ceiling", np.inf)
        is_located = (rows["censored"] == 0) | ((rows["low"] > floor) & (rows["high"] < ceiling))
        return float(max(self._weights @ is_located, self._weights.min()) / self._weights.sum())

    @property
    def informative_rows(self) -> float:
        """How many rows say something of ``mu``."""
        return float(self._weights[self.outcomes[1]].sum())

    def step(self, values: np.ndarray) -> float:
        """A typical change in a column."""
        return spreads.step(values, self._weights)

    def median(self, values: np.ndarray) -> float:
        """Of a column."""
        return weighted.median(values, self._weights)

    def mean(self, values: np.ndarray) -> float:
        """Of a column."""
        return float(np.average(values, weights=self._weights))

    def own_steps(self, name: str) -> np.ndarray:
        """`steps_apart` for a parameter's design columns, after a column for any cutpoints."""
        return self._joint_steps(name)[0]

    def term_steps(self, name: str) -> dict[str, np.ndarray]:
        """The same for the slope columns of each special term, by its key."""
        steps = {}
        for term, columns in self._slope_columns(name):
            apart = self._joint_steps(name)[1][term.key(name)]
            if term.has_one_slope and np.isfinite(apart).any():
                apart = np.full(len(apart), np.nanmax(apart))
            steps[term.key(name)] = np.where(
                np.isnan(apart), list(map(self.step, columns.T)), apart
            )
        return steps

    def reach_of_terms(self, name: str) -> float:
        """How many steps their slope columns lie from zero. Unlike others, they are not centred."""
        steps = self.term_steps(name)
        distances = [
            self.median(values) / step
            for term, columns in self._slope_columns(name)
            for values, step in zip(columns.T, steps[term.key(name)], strict=True)
        ]
        return math.hypot(*distances)

    def _slope_columns(self, name: str) -> list[tuple[SpecialTerm, np.ndarray]]:
        terms = self._design.predictors[name].specials
        pairs = [(term, term.slope_columns(self._rows[term.key(name)])) for term in terms]
        return [(term, columns) for term, columns in pairs if columns.size]

    def _joint_steps(self, name: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """A term's column that those before it reproduce exactly takes no part, and gets NaN."""
        if name in self._steps:
            return self._steps[name]
        predictor, terms = self._design.predictors[name], self._slope_columns(name)
        matrix = self._rows[predictor.design_key]
        if predictor.has_constant and not predictor.has_intercept:
            matrix = np.column_stack([np.ones(len(matrix)), matrix])
        width, taking_part = matrix.shape[1], []
        for values in (x for _, columns in terms for x in columns.T):
            taking_part.append(spreads.adds_something(values, matrix))
            matrix = np.column_stack([matrix, values]) if taking_part[-1] else matrix
        steps, extra = self.steps_apart(matrix), np.full(len(taking_part), np.nan)
        extra[taking_part] = steps[width:]
        by_term = np.split(extra, np.cumsum([columns.shape[1] for _, columns in terms]))
        keys = [term.key(name) for term, _ in terms]
        self._steps[name] = steps[:width], dict(zip(keys, by_term, strict=False))
        return self._steps[name]

    def steps_apart(self, matrix: np.ndarray) -> np.ndarray:
        """For each column, a typical change in it that the other columns cannot imitate."""
        return spreads.steps_apart(matrix, self._weights)

    def crowding_of_categories(self, name: str) -> np.ndarray:
        """`crowding` for each output. Unordered categories all move with their baseline."""
        outputs = len(self._design.predictors[name].prefixes)
        if name != "mu" or not self._design.family.has_baseline:
            return np.ones(outputs)
        y = self._rows["y"]
        if y.ndim == 2:
            counts = self._weights @ y
        else:
            counts = np.bincount(y.astype(int), self._weights, outputs + 1)
        variances = 1 / (counts + 0.5)  # Of the log of a count.
        return spreads.crowding(np.diag(variances[1:]) + variances[0])

    def skew_allowance(self, matrix: np.ndarray) -> float:
        """How much to widen an intercept's prior, as the means may lie far from most rows.

        Half a step is no skew: the mean of an indicator may lie that far from its median.
        """
        distances = [abs(self.mean(x) - self.median(x)) / self.step(x) for x in matrix.T]
        return math.hypot(1, *(max(distance - 0.5, 0) for distance in distances))
