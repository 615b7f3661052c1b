"""The scales of the data, from which default priors and starting values follow."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pymc_glms._support import weighted
from pymc_glms._support.lazy import special
from pymc_glms.design.design import Design
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import StudentT
from pymc_glms.errors import DataError
from pymc_glms.parts.shared import saturation, spreads

WIDTH = 2.5
DEGREES = 3


class Scale(NamedTuple):
    """Roughly where a linear predictor lies, for each output, and what a large change in it is."""

    locations: np.ndarray
    unit: float


class _Steps(NamedTuple):
    """Each column's step, and how many steps the informative rows lie from the prior's origin.

    `span` is roughly the distance from the first cutpoint to the last.
    """

    own: np.ndarray
    of_terms: dict[str, np.ndarray]
    distances: np.ndarray
    span: float


def rounded(value: float) -> float:
    """For a default prior: without a sum's last bits, which depend on the order of the rows."""
    return float(f"{value:.9g}")


def wide_prior(location: float, unit: float) -> StudentT:
    """The default for any coefficient. Its heavy tails let the data overrule it."""
    # The location may be many units from zero, so it keeps more digits than the scale.
    location = 0.0 if abs(location) < 1e-12 * unit else location
    return StudentT(DEGREES, float(f"{location:.13g}"), rounded(WIDTH * unit))


def scale_prior(unit: float) -> StudentT:
    """The default for the sd of some coefficients. It is narrower, with the same tails."""
    return wide_prior(0, unit / WIDTH)


class Scales:
    """The scales of one table's outcome and columns."""

    def __init__(self, design: Design, rows: Rows) -> None:
        self._design, self._rows, self._weights = design, rows, rows.weights
        self._steps: dict[tuple[str, int], _Steps] = {}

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
            error = weighted.median(self._rows[f"{name}.error"], weights)
            return Scale(np.atleast_1d(mean), max(weighted.sd(values, weights), error))
        if name != "mu" or parameter.latent or family.has_baseline:
            typical = math.log(self.outcome_spread) if parameter.is_scale else parameter.typical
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
        """The outcome's standard deviation, on the scale of ``mu``, or its typical known error.

        Studies that happen to agree are no more precise for that.
        """
        values, counts = self._single_outcomes()
        spread = max(weighted.sd(x, counts) for x in values.T)
        if "se" in self._rows.arrays:
            spread = max(spread, weighted.median(self._rows["se"], self._weights))
        return float((spread or np.abs(values).max() or 1) / math.sqrt(self._share_uncensored()))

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

    def _share_uncensored(self) -> float:
        """The share of rows that are not censored on one side. The others hide their spread."""
        is_located = ~np.logical_or(*saturation.open_ends(self._rows))
        return float(max(self._weights @ is_located, self._weights.min()) / self._weights.sum())

    @property
    def informative_rows(self) -> float:
        """How many rows say something of ``mu``."""
        return float(self._weights[self.outcomes[1]].sum())

    def step(self, values: np.ndarray) -> float:
        """A typical change in a column."""
        return spreads.step(values, self._weights)

    def partial_steps(self, matrix: np.ndarray) -> np.ndarray:
        """For each column, a typical change in it, adjusted for the other columns."""
        steps = spreads.partial_steps(matrix, self._weights)
        return np.where(np.isnan(steps), list(map(self.step, matrix.T)), steps)

    def own_steps(self, name: str, output: int = 0) -> np.ndarray:
        """The steps of a predictor's design columns, among the rows that inform their slopes."""
        return np.min([x.own for x in self._of_categories(name, output)], axis=0)

    def term_steps(self, name: str, output: int = 0) -> dict[str, np.ndarray]:
        """The same for the slope columns of each special term, by its key."""
        return self._joint_steps(name, output).of_terms

    def intercept_inflation(self, name: str, output: int, *, jointly: bool = True) -> float:
        """By what factor to widen an intercept's prior, for what the slopes could add to it.

        Without `jointly`, each column is taken alone, as there may be more columns than rows.
        """
        if jointly:
            distances = np.max([x.distances for x in self._of_categories(name, output)], axis=0)
            span = self._joint_steps(name, output).span
        else:
            matrix, origins, _ = self._columns(name)
            middles = [weighted.median(x, self._weights) for x in matrix.T]
            distances = np.abs(middles - origins) / list(map(self.step, matrix.T))
            span = 0.0
        # An indicator's mean may lie half a step from all its rows. Further out, this prior would
        # pull on the slope as the slope's own does, so it is twice as wide as that.
        inflation = math.hypot(1, *np.maximum(2 * distances - 1, 0))
        if self._design.family.has_cutpoints:  # Their mean gap, which strong predictors widen.
            inflation = max(inflation, span / max(len(self._design.response.labels) - 2, 1))
        variances = self._variances(name)
        if variances.all():  # At least two standard errors of the mean.
            inflation = max(inflation, 2 / math.sqrt(np.sum(1 / variances)))
        return inflation

    def _columns(self, name: str) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """All the columns that have slopes, where the intercept's prior applies, and their blocks.

        The blocks are the widths of the design without its intercept, and of each special term.
        """
        predictor = self._design.predictors[name]
        blocks = [self._rows[predictor.design_key][:, predictor.has_intercept :]]
        blocks += [x.slope_columns(self._rows[x.key(name)]) for x in predictor.specials]
        matrix, means = np.hstack(blocks), predictor.means[predictor.has_intercept :]
        origins = np.pad(means, (0, matrix.shape[1] - len(means)))  # Terms are not centred.
        return matrix, origins, [block.shape[1] for block in blocks]

    def _of_categories(self, name: str, output: int) -> list[_Steps]:
        """A choice's categories share one prior for each column: the widest that any needs."""
        design = self._design
        is_choice = name == "mu" and design.family.has_baseline
        outputs = range(len(design.response.labels) - 1) if is_choice else [output]
        return [self._joint_steps(name, x) for x in outputs]

    def _joint_steps(self, name: str, output: int) -> _Steps:
        if (name, output) in self._steps:
            return self._steps[name, output]
        predictor, (matrix, origins, widths) = self._design.predictors[name], self._columns(name)
        weights, span = self._information(name, output, matrix)
        constant = int(predictor.has_constant)
        whole = np.hstack([np.ones((len(matrix), constant)), matrix])
        steps = spreads.partial_steps(whole, weights, self._variances(name))[constant:]
        own, *by_term = np.split(steps, np.cumsum(widths)[:-1])  # These are views.
        for term, apart in zip(predictor.specials, by_term, strict=True):
            if term.has_one_slope and np.isfinite(apart).any():
                apart[:] = np.nanmax(apart)
        for at in np.flatnonzero(np.isnan(steps)):
            steps[at] = spreads.step(matrix[:, at], weights)
        distances = np.abs(np.average(matrix, axis=0, weights=weights) - origins) / steps
        keys = (term.key(name) for term in predictor.specials)
        of_terms = dict(zip(keys, by_term, strict=True))
        self._steps[name, output] = _Steps(own, of_terms, distances, span)
        return self._steps[name, output]

    def _information(self, name: str, output: int, matrix: np.ndarray) -> tuple[np.ndarray, float]:
        """How much each row says of a predictor, and how far apart the edges lie in log odds.

        The former is the product of the chances of missing each edge. For a binary outcome that is
        p (1 - p), the working weight of logistic regression.
        """
        rows, family, weights = self._rows, self._design.family, self._weights
        is_probability = self._design.link(name).domain == "unit"
        if not (name == "mu" or is_probability):
            return weights, 0.0
        if "se" in rows.arrays and self._design.link(name).domain == "real":
            weights = weights / np.maximum(rows["se"] / self.outcome_spread, 1) ** 2
        low, high = saturation.shares_at_edges(family, rows, output)
        if name != "mu":  # It is the chance of a mass at zero.
            high = 1 - low
        if family.support.trials:
            weights = weights * rows["trials"]
        log_odds = saturation.log_odds_of_edges(matrix, low, high, weights)
        weights = weights * special.expit(-log_odds).prod(axis=0)
        return weights, -float(np.average(log_odds.sum(axis=0), weights=weights))

    def _variances(self, name: str) -> np.ndarray:
        """The most that each row's noise could be, in squared units, or zero for a discrete one."""
        rows, link = self._rows, self._design.link(name)
        if name != "mu" or self._design.family.support.discrete:
            return np.zeros(rows.size)
        if link.domain == "real":
            noise = np.maximum(rows.arrays.get("se", 0) / self.outcome_spread, 1)
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                outcomes = self._design.family.on_scale_of_mu(rows["y"])
                linked = link.forward(outcomes.reshape(rows.size, -1)[:, 0])
            linked = linked - rows[self._design.predictors[name].offset_key]
            usable = np.isfinite(linked)
            noise = weighted.sd(linked[usable], self._weights[usable]) if usable.any() else 0
        return noise**2 / self._weights

    def category_inflation(self, name: str) -> np.ndarray:
        """`prior_inflation` for each output. Unordered categories all move with their baseline."""
        outputs = len(self._design.predictors[name].prefixes)
        if name != "mu" or not self._design.family.has_baseline:
            return np.ones(outputs)
        y = self._rows["y"]
        if y.ndim == 2:
            counts = self._weights @ y
        else:
            counts = np.bincount(y.astype(int), self._weights, outputs + 1)
        variances = 1 / (counts + 0.5)  # Of the log of a count.
        return spreads.prior_inflation(np.diag(variances[1:]) + variances[0])
