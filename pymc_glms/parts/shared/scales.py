"""The scales of the data, from which default priors and starting values follow."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymc_glms import weighted
from pymc_glms._lazy import sparse
from pymc_glms.design.columns import triangular_factor
from pymc_glms.design.design import Design
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import StudentT

WIDTH = 2.5
DEGREES = 3
_MAD_TO_SD = 1.4826
_MANY_TIES = 0.1
_SMALL = 0.1  # A subset's mean squared residual, as a share of all rows'.
_LEAST_SHARE = 1 / 30  # Of the step that least squares would give.


class Scale(NamedTuple):
    """Roughly where a linear predictor lies, for each output, and what a large change in it is."""

    locations: np.ndarray
    unit: float


def wide_prior(location: float, unit: float) -> StudentT:
    """The default for any coefficient. Its heavy tails give way where the data insist."""
    # Rounding keeps out a sum's last bits, which depend on the order of the rows.
    return StudentT(DEGREES, float(f"{location:.13g}"), float(f"{WIDTH * unit:.9g}"))


class Scales:
    """The scales of one table's outcome and columns."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self._design, self._rows, self._weights = design, rows, rows.weights
        self._steps: dict[str, np.ndarray] = {}

    def of(self, name: str) -> Scale:
        """The scale of one parameter's linear predictor, apart from its offset."""
        design, family = self._design, self._design.family
        predictor, parameter = design.predictors[name], family.parameter(name)
        offset = self._rows[predictor.offset_key]
        if name != "mu" or parameter.latent or family.has_baseline:
            is_spread = name != "mu" and parameter.prior is None
            typical = math.log(self.outcome_spread) if is_spread else parameter.typical
            location = typical - np.average(offset, weights=self._weights)
            return Scale(np.full(len(predictor.prefixes), location), 1.0)
        outcomes, informative = self.outcomes
        offset, weights, link = offset[informative], self._weights[informative], design.link(name)
        if link.domain == "real":
            location = np.average(outcomes - offset, weights=weights)
            return Scale(np.atleast_1d(location), self.outcome_spread)
        if link.domain == "unit":
            trials = self._rows["trials"][informative] if family.support.trials else 1.0
            share = np.atleast_1d((weights @ outcomes + 0.5) / (np.sum(weights * trials) + 1))
            return Scale(link.forward(share) - np.average(offset, weights=weights), 1.0)
        total = weights @ np.abs(outcomes) + (0.5 if family.support.discrete else 0.0)
        exposure = np.logaddexp.reduce(offset + np.log(weights))
        return Scale(np.atleast_1d(np.log(np.where(total > 0, total, 1)) - exposure), 1.0)

    @cached_property
    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes that say something of ``mu``, on its scale; and which rows those are."""
        rows = self._rows
        with np.errstate(divide="ignore"):
            outcomes = self._design.family.on_scale_of_mu(rows["y"])
        informative = np.isfinite(outcomes.reshape(rows.size, -1)).all(axis=1) & (self._weights > 0)
        if not informative.any():
            return np.full(rows["y"].shape, 0.5), ~informative
        return outcomes[informative], informative

    @cached_property
    def outcome_spread(self) -> float:
        """The outcome's standard deviation, on the scale of ``mu``."""
        outcomes, informative = self.outcomes
        if self._design.link("mu").domain == "real":
            outcomes = outcomes - self._rows[self._design.predictors["mu"].offset_key][informative]
        return float(
            weighted.sd(outcomes, self._weights[informative]) or np.abs(outcomes).max() or 1
        )

    @property
    def informative_rows(self) -> float:
        """How many rows say something of ``mu``."""
        return float(self._weights[self.outcomes[1]].sum())

    def step(self, values: np.ndarray) -> float:
        """A typical change in a column, which neither outliers nor ties can distort.

        For two values it is the distance between them. Otherwise it is the median distance from the
        median, over the rows that are not at the median, scaled to match a normal's sd.
        """
        if _is_two_valued(values):
            return float(np.ptp(values) or abs(values[0]) or 1.0)
        return self._spread(values, values != self.median(values))

    def median(self, values: np.ndarray) -> float:
        """Of a column."""
        return weighted.median(values, self._weights)

    def mean(self, values: np.ndarray) -> float:
        """Of a column."""
        return float(np.average(values, weights=self._weights))

    def own_steps(self, name: str) -> np.ndarray:
        """`steps_apart` for a parameter's design columns, after a column for any cutpoints."""
        if name not in self._steps:
            predictor = self._design.predictors[name]
            matrix = self._rows[predictor.design_key]
            if predictor.has_constant and not predictor.has_intercept:
                matrix = np.column_stack([np.ones(len(matrix)), matrix])
            self._steps[name] = self.steps_apart(matrix)
        return self._steps[name]

    def steps_apart(self, matrix: np.ndarray) -> np.ndarray:
        """For each column, a typical change in it that the other columns cannot imitate.

        A coefficient is the effect of what is left of its column once the others are projected out.
        Of a year beside its square almost nothing is left, so its coefficient may be huge. An
        indicator keeps the distance between its two values, less the share that the measurements
        explain. Other indicators do not count against it, or a rare baseline would.
        """
        origin = np.zeros(matrix.shape[1])
        factor = triangular_factor(matrix, origin, self._weights)
        indicators = [at for at, values in enumerate(matrix.T) if _is_two_valued(values)]
        left, duals = _residual_sizes(factor, range(len(origin)))
        among_indicators = dict(
            zip(indicators, _residual_sizes(factor, indicators)[0], strict=True)
        )
        # If no columns add up to a constant, a slope is measured from zero, not from the median.
        ones = np.linalg.lstsq(factor.T, self._weights @ matrix)[0]
        has_constant = ones @ ones > (1 - 1e-6) * self._weights.sum()
        steps, subsets = np.empty(len(origin)), _Subsets(matrix, self._weights)
        for at, values in enumerate(matrix.T):
            if at in among_indicators:
                steps[at] = self.step(values) * left[at] / among_indicators[at]
                continue
            rest = matrix @ duals[at] * left[at] ** 2
            counted = values != (self.median(values) if has_constant else 0)
            with_some_left = counted & ~subsets.where_small(rest)
            counted = with_some_left if self._weights[with_some_left].any() else counted
            step = self.step(values)
            if has_constant:
                steps[at] = min(self._spread(rest, counted), step)
            else:
                steps[at] = _MAD_TO_SD * weighted.median(np.abs(rest), self._weights * counted)
            # Residuals that mostly tie have no spread, though their sum of squares shows some left.
            whole = math.sqrt(self._weights @ np.square(values - self.mean(values)))
            steps[at] = max(steps[at], _LEAST_SHARE * step * min(left[at] / whole, 1))
        return steps

    def skew_allowance(self, matrix: np.ndarray) -> float:
        """How much to widen an intercept's prior, as the means may lie far from most rows."""
        distances = [
            (self.mean(values) - self.median(values)) / self.step(values)
            for values in matrix.T
            if not _is_two_valued(values)
        ]
        return math.hypot(1, *distances)

    def _spread(self, values: np.ndarray, counted: np.ndarray) -> float:
        distances = np.abs(values - self.median(values))
        return _MAD_TO_SD * weighted.median(distances[counted], self._weights[counted])


class _Subsets:
    """For each column with many ties, the rows that have its commonest value, and the others."""

    def __init__(self, matrix: np.ndarray, weights: np.ndarray) -> None:
        self._shares = weights / weights.sum()
        differs = np.zeros(matrix.shape, dtype=bool, order="F")
        for at, values in enumerate(matrix.T):
            commonest, share = weighted.mode(values, weights)
            differs[:, at] = (values != commonest) & (share >= _MANY_TIES)
        self._members = sparse.csc_array(differs, dtype=float)
        self._sizes = self._shares @ self._members

    def where_small(self, residuals: np.ndarray) -> np.ndarray:
        """The rows of the subsets in which next to nothing is left of a column.

        In ``x * f``, the columns ``f[b]`` and ``x:f[b]`` imitate ``x`` exactly in the rows of
        ``b``. Only the baseline's rows speak of its coefficient, so only they should set its step.
        """
        squares = self._shares * np.square(residuals)
        inside, total = squares @ self._members, squares.sum()
        small_inside = inside < _SMALL * total * self._sizes
        small_outside = total - inside < _SMALL * total * (1 - self._sizes)
        is_outside_one = self._members @ small_outside < small_outside.sum()
        return (self._members @ small_inside > 0) | is_outside_one


def _is_two_valued(values: np.ndarray) -> bool:
    return bool(np.all((values == values.min()) | (values == values.max())))


def _residual_sizes(factor: np.ndarray, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The length of each column's residual on the others, and the inverse of their products."""
    sizes = np.linalg.norm(factor[:, columns], axis=0)
    # The ridge is far below the tolerance for collinear columns, and keeps the inverse finite.
    stacked = np.vstack([factor[:, columns] / sizes, 1e-14 * np.eye(len(sizes))])
    inverse = np.linalg.inv(np.linalg.qr(stacked, "r")) / sizes[:, None]
    return 1 / np.linalg.norm(inverse, axis=1), inverse @ inverse.T
