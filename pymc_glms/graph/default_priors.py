"""Default priors: proper, weakly informative, and scaled so that units do not matter."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pymc_glms.design.columns import INTERCEPT, Column
from pymc_glms.design.design import Design
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.graph.layout import Layout
from pymc_glms.priors import LKJ, Exponential, Gamma, Normal, Prior

WIDTH = 2.5


class Scale(NamedTuple):
    """Roughly where a linear predictor lies, for each output, and what a large change in it is."""

    locations: np.ndarray
    unit: float


def default_priors(design: Design, rows: Rows, layout: Layout) -> list[Prior]:
    """A prior for every parameter of the summary."""
    scales = {name: predictor_scale(design, rows, name) for name in design.predictors}
    priors: list[Prior] = []
    for name, predictor in design.predictors.items():
        for location in scales[name].locations:
            priors += _coefficient_priors(predictor, location, scales[name].unit)
    if design.family.has_cutpoints:
        # Cutpoints are intercepts with the opposite sign.
        as_intercept = _coefficient_priors(design.predictors["mu"], 0.0, 1.0, cutpoints=True)[0]
        cutpoint = Normal(0.0 - scales["mu"].locations[0], as_intercept.sigma)
        priors += [cutpoint] * len(layout.names[layout.cutpoints])
    for parameter in design.family.parameters:
        if parameter.name in layout.constants:
            priors.append(parameter.prior or _spread_prior(design, rows))
    for block in layout.blocks:
        unit = scales[block.predictor.parameter].unit
        widened = _widen(list(block.term.columns), block.predictor, unit, [INTERCEPT], False)
        priors += [Exponential(1 / scale) for scale in widened]
    return priors + [LKJ(2)] * (layout.n_summary - layout.n_scalar)


def predictor_scale(design: Design, rows: Rows, name: str) -> Scale:
    """The scale of one parameter's linear predictor, apart from its offset."""
    predictor, link = design.predictors[name], design.specification.link(name)
    parameter = next(p for p in design.family.parameters if p.name == name)
    offset = rows[predictor.offset_key]
    if name != "mu" or parameter.latent or design.family.has_baseline:
        spread = name != "mu" and parameter.prior is None
        typical = math.log(outcome_spread(design, rows)) if spread else parameter.typical
        return Scale(np.full(len(predictor.prefixes), typical - offset.mean()), 1.0)
    outcomes, informative = _informative(design, rows)
    offset = offset[informative]
    if link.domain == "real":
        return Scale(np.atleast_1d(np.mean(outcomes - offset)), outcome_spread(design, rows))
    if link.domain == "unit":
        trials = rows["trials"].sum() if design.family.support.trials else len(outcomes)
        share = np.atleast_1d((outcomes.sum() + 0.5) / (trials + 1))
        return Scale(link.forward(share) - offset.mean(), 1.0)
    total = np.abs(outcomes).sum(axis=0) + 0.5 * design.family.support.discrete
    return Scale(
        np.atleast_1d(np.log(np.where(total > 0, total, 1)) - np.logaddexp.reduce(offset)), 1.0
    )


def outcome_spread(design: Design, rows: Rows) -> float:
    """The outcome's standard deviation, on the scale of ``mu``."""
    outcomes, informative = _informative(design, rows)
    if design.specification.link("mu").domain == "real":
        outcomes = outcomes - rows[design.predictors["mu"].offset_key][informative]
    spread = outcomes.std(ddof=1) if len(outcomes) > 1 else 0.0
    return float(spread or np.abs(outcomes).max() or 1.0)


def intercept_like(predictor: Predictor) -> list[Column]:
    """The intercept or, in a formula with ``0 +``, the indicators that stand in for it."""
    if predictor.right_side.fixed.intercept:
        return [INTERCEPT]
    cells = [column for column in predictor.columns if len(column.levels) == len(column.parts)]
    return [column for column in cells if column.term == cells[0].term]


def _spread_prior(design: Design, rows: Rows) -> Prior:
    rate = 1 / outcome_spread(design, rows)
    # With a coefficient for every row the data cannot keep the spread from zero, so the prior must.
    saturated = _informative(design, rows)[1].sum() <= len(design.predictors["mu"].columns)
    return Gamma(8, 8 * rate) if saturated else Exponential(rate)


def _informative(design: Design, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    outcomes = design.family.on_scale_of_mu(rows["y"])
    informative = ~np.isnan(outcomes.reshape(rows.size, -1)).any(axis=1)
    if not informative.any():
        return np.ones(rows.size), ~informative
    return outcomes[informative], informative


def _step(column: Column, predictor: Predictor) -> float:
    """A typical change in a column: the product of those of its variables."""
    return math.prod(predictor.spreads[x] for x, level in column.parts if level is None)


def _coefficient_priors(
    predictor: Predictor, location: float, unit: float, *, cutpoints: bool = False
) -> list[Normal]:
    columns = [INTERCEPT] * cutpoints + list(predictor.columns)
    intercepts = intercept_like(predictor)
    # With nothing to act as an intercept, the slopes must be able to reach the outcome's level.
    width = WIDTH * (unit if intercepts else math.hypot(unit, location))
    scales = _widen(columns, predictor, width, intercepts, predictor.is_centred)
    return [
        Normal(location if column in intercepts else 0, scale)
        for column, scale in zip(columns, scales, strict=True)
    ]


def _widen(
    columns: list[Column],
    predictor: Predictor,
    width: float,
    intercepts: list[Column],
    centred: bool,
) -> list[float]:
    """Each coefficient's scale: `width` for a typical step, and more where it must undo another.

    The coefficient of g beside g:year is g's effect in year 0, so it needs room to undo the
    interaction. So does an intercept that is not centred.
    """
    own = {column: width / _step(column, predictor) for column in columns}
    variance = {frozenset(column.parts): own[column] ** 2 for column in columns}
    for column in columns:
        for removed in _numeric_subsets(column):
            rest = frozenset(column.parts) - set(removed)
            if not rest and centred:
                continue
            extra = (own[column] * math.prod(predictor.centres[x] for x, _ in removed)) ** 2
            for target in [rest] if rest else [frozenset(c.parts) for c in intercepts]:
                if target in variance:
                    variance[target] += extra
    return [math.sqrt(variance[frozenset(column.parts)]) for column in columns]


def _numeric_subsets(column: Column) -> list[tuple]:
    numeric = [part for part in column.parts if part[1] is None]
    return [subset for size in range(len(numeric)) for subset in combinations(numeric, size + 1)]
