"""Trends in a predictor that describes groups, such as a subject's age.

The fitted group effects absorb any misfit in such a predictor, and leave no trend in the rows'
residuals. So each group's mean is also compared with the mean of a group of no effect, in the data
and in replicates whose groups have fresh effects. This is a mixed predictive check (Marshall and
Spiegelhalter 2007).
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pymc_glms._support.lazy import special, stats
from pymc_glms.checks.trends import BinSums, Pair, Trends, sum_by_bin
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.rows import distinct_rows
from pymc_glms.families import Family
from pymc_glms.posterior.draws import Draws, count_of
from pymc_glms.posterior.from_priors import with_fresh_effects
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.tallies import Tally, map_tallies

# A predictor is group-level if the rows of a group agree on its bin with a kappa above this.
LEAST_KAPPA = 0.25


def with_group_trends(trends: Trends, draws: Draws, seed: int) -> dict[str, Pair]:
    """The rows ``trend[x]``: the greater of the misfit of the rows, and that of the groups."""
    found = trends.statistics()
    if isinstance(draws, Posterior):
        for terms, names in _group_level_predictors(trends, draws).items():
            # The groups of the coarsest grouping are independent of each other.
            coarsest = min(terms, key=lambda term: len(term.cells))
            levels = draws.problem.rows[coarsest.level_key][trends.rows]
            first, cells = distinct_rows([levels, *(trends.bins[x] for x in names)], len(levels))
            scores = _normal_scores(draws, {term.name for term in terms}, trends.rows, cells, seed)
            for name in names:
                found[name] = _maximum_statistic(
                    found[name], _chi_squared(scores, trends.bins[name][first])
                )
    return {f"trend[{name}]": pair for name, pair in found.items()}


def _group_level_predictors(
    trends: Trends, posterior: Posterior
) -> dict[tuple[GroupTerm, ...], list[str]]:
    """The predictors that describe the groups of the same terms."""
    terms, rows = posterior.problem.design.groups, posterior.problem.rows
    groupings = {name for term in terms for factor in term.factors for name in factor.columns}
    copies, found = np.ceil(rows.weights[trends.rows]), defaultdict(list)
    for name, bins in trends.bins.items():
        described = tuple(
            term
            for term in terms
            if _kappa(rows[term.level_key][trends.rows], bins, copies) > LEAST_KAPPA
        )
        if described and name not in groupings:
            found[described].append(name)
    return found


def _kappa(levels: np.ndarray, bins: np.ndarray, copies: np.ndarray) -> float:
    """Cohen's kappa, of the bins of two rows of one group."""

    def pairs(*keys: np.ndarray) -> float:
        sizes = np.bincount(distinct_rows(keys, len(copies))[1], copies)
        return float(sizes @ (sizes - 1))

    if not (within := pairs(levels)):
        return 1.0
    by_chance = pairs(bins) / pairs()
    return (pairs(levels, bins) / within - by_chance) / (1 - by_chance)


def _normal_scores(
    posterior: Posterior, groupings: set[str], rows: np.ndarray, cells: np.ndarray, seed: int
) -> list[np.ndarray]:
    """Each cell's residual as a normal score, as (cell, draw, label), for data and replicates.

    Ranks keep a few huge groups from deciding, and free the scores from the groups' sd, which the
    misfit itself inflates.
    """
    outcome, sizes = posterior.outcome, np.bincount(cells, posterior.outcome.weights[rows])
    shape = len(sizes), count_of(posterior), 1 if outcome.is_number else outcome.width

    def by_cell(tally: Tally, values: np.ndarray) -> BinSums:
        return sum_by_bin(tally, cells[np.searchsorted(rows, tally.rows), None], values)

    def of_outcomes(tally: Tally) -> BinSums:
        return by_cell(tally, outcome.as_numbers(tally.values))

    def of_moments(where: slice, *moments: np.ndarray) -> list[BinSums]:
        tally = Tally(rows[where], moments[0], outcome.weights[None, rows[where]])
        return [by_cell(tally, moment) for moment in outcome.moments(*moments)]

    def averaged(batches: Iterable[BinSums]) -> np.ndarray:
        total = np.zeros(shape)
        for present, sums in batches:
            total[present] += sums
        return total / sizes[:, None, None]

    typical = replace(posterior, skipped=frozenset(groupings))
    moments = zip(*typical.map(of_moments, ["mean", "variance"], rows, seed), strict=True)
    mean, variance = map(averaged, moments)
    fresh = with_fresh_effects(posterior, groupings, np.random.default_rng([seed, 4]))
    scores = []
    for source, kind in ((posterior, "completed"), (fresh, "random")):
        sums = (x for _, x in map_tallies(source, of_outcomes, [kind], rows=rows, seed=seed))
        with np.errstate(all="ignore"):
            residuals = np.nan_to_num(Family.residual(averaged(sums), mean, variance))
        scores.append(special.ndtri(stats.rankdata(residuals, axis=0) / (len(sizes) + 1)))
    return scores


def _chi_squared(scores: list[np.ndarray], bins: np.ndarray) -> Pair:
    """How far the sums of the bins' scores are from those of the replicates, in their sds."""
    membership = bins == np.arange(bins.max() + 1)[:, None]
    observed, replicated = (np.tensordot(membership, x, 1) for x in scores)
    centre, variance = replicated.mean(axis=1, keepdims=True), replicated.var(axis=1, keepdims=True)
    observed, replicated = (
        (np.square(x - centre) / (variance + 1e-9)).sum(axis=(0, 2)) for x in (observed, replicated)
    )
    return observed, replicated


def _maximum_statistic(of_rows: Pair, of_groups: Pair) -> Pair:
    """The groups' statistic is put on the scale of the rows' one, through their replicates."""
    ordered = np.sort(of_groups[1])

    def rescaled(values: np.ndarray) -> np.ndarray:
        ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
        return np.quantile(of_rows[1], ranks / (2 * len(ordered)))

    observed, replicated = np.maximum(of_rows, [rescaled(values) for values in of_groups])
    return observed, replicated
