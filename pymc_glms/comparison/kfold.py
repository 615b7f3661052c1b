"""K-fold cross-validation. A refit keeps the design and priors, and gives a fold no weight."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms.comparison.pointwise import Pointwise
from pymc_glms.comparison.psis import log_mean_exp
from pymc_glms.comparison.results import KFoldResult, counts_of, totals
from pymc_glms.comparison.splitting import Split, folds_by_row
from pymc_glms.design.rows import distinct_rows
from pymc_glms.errors import ModelError, first_few, warn
from pymc_glms.parts.residuals import Units
from pymc_glms.posterior import series
from pymc_glms.posterior.draws import CANNOT_REFIT, Draws, Refitter, array_of
from pymc_glms.posterior.held_out import with_lost_groups_as_new
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.own_effects import groupings_of
from pymc_glms.posterior.predict import Posterior
from pymc_glms.sampling.sample import run_refits
from pymc_glms.sampling.settings import Settings

# A row's average is unreliable when about this few draws carry it.
FEWEST_EFFECTIVE_DRAWS = 10
# A refit finds its own mode and starts there, whitened, so it needs less tuning than the default.
FOLD_TUNING = 400


class _Fold(NamedTuple):
    elpd: np.ndarray
    effective_draws: np.ndarray
    troubled: bool
    min_ess: float
    uninformed: Sequence[str]


def cross_validate(
    pointwise: Pointwise,
    settings: Settings,
    split: Split,
    seed: int,
    executor: Any,
    progress: bool,
) -> KFoldResult:
    """Refit without each fold, and score its rows."""
    held_out, units = split
    outcome, refitter = pointwise.draws.outcome, pointwise.draws.refitter
    if refitter is None:
        raise ModelError(f"{CANNOT_REFIT} Or use loo().")
    settings = replace(settings, tune=settings.tune or FOLD_TUNING)
    tasks = [
        (refitter, outcome.weights, held, units, settings, [seed, fold])
        for fold, held in enumerate(held_out)
    ]
    in_turn = settings.sampler != "nutpie"
    results = run_refits(_score_fold, tasks, executor, "Refitting folds", progress, in_turn=in_turn)
    elpd, noisy = np.zeros(len(outcome)), np.zeros(len(outcome), dtype=bool)
    notes, troubled = [], []
    for fold, (held, result) in enumerate(zip(held_out, results, strict=True)):
        if isinstance(result, ModelError):
            raise ModelError(f"Without fold {fold}: {result}") from result
        if isinstance(result, Exception):
            raise result
        elpd[held > 0] += held[held > 0] * result.elpd
        noisy[held > 0] |= ~(result.effective_draws >= FEWEST_EFFECTIVE_DRAWS)
        if result.troubled:
            troubled.append(fold)
        if absent := [*result.uninformed, *_lost_categories(outcome, held < outcome.weights)]:
            notes.append(
                f"Without fold {fold}, no row informs {first_few(absent)}, so the prior alone "
                "predicts those rows; stratify= can prevent this."
            )
    if troubled:
        notes.append(f"The refits without folds {first_few(troubled)} did not converge.")
    if noisy.any():
        notes.append(
            f"Few of the refits' draws suit {outcome.table.rows(noisy)}, so the score there is "
            "noisy, and probably too low. Use loo(), which repairs such rows, or fit more draws."
        )
    if notes:
        warn(" ".join(notes))
    counts, lppd = counts_of(outcome), pointwise.table["lppd"].to_numpy()
    return KFoldResult(
        **totals(elpd / counts, lppd, counts, settings.chains * settings.draws),
        warning=bool(notes),
        good_k=None,
        n_folds=len(held_out),
        outcome=pointwise.outcome,
        folds=folds_by_row(pointwise.outcome, held_out),
        units=units,
        rows_covary=_rows_covary(pointwise.draws),
        min_ess=min(result.min_ess for result in results if isinstance(result, _Fold)),
    )


def _rows_covary(draws: Draws) -> bool:
    """A hand-written model may have group effects of any form."""
    if not isinstance(draws, Posterior):
        return True
    return bool(draws.problem.series or groupings_of(draws.problem))


def _score_fold(
    refitter: Refitter,
    weights: np.ndarray,
    held: np.ndarray,
    units: Units | None,
    settings: Settings,
    seed: list[int],
) -> _Fold:
    draws, mixing, uninformed = refitter(weights - held, settings, seed)
    rows = np.flatnonzero(held)
    elpd, effective = _row_by_row(draws, rows) if units is None else _jointly(draws, rows, units)
    return _Fold(elpd, effective, mixing.is_troubled, mixing.figures["min_ess"], uninformed)


def _score(logp: np.ndarray) -> np.ndarray:
    """Each column's log mean density, and the effective number of draws in that mean."""
    elpd = log_mean_exp(logp)
    return np.array([elpd, len(logp) * np.exp(2 * elpd - log_mean_exp(2 * logp))])


def _row_by_row(draws: Draws, rows: np.ndarray) -> np.ndarray:
    first, inverse = distinct_rows([draws.identical_rows()[rows]], len(rows))
    scores = draws.map(lambda where, logp: _score(logp), ["held_out_logp"], rows[first])
    return np.hstack(list(scores))[:, inverse]


def _jointly(draws: Draws, rows: np.ndarray, units: Units) -> np.ndarray:
    """Each row given the earlier rows of its unit, whose group effects it may share.

    A normal model has that density in closed form. In any other, the refit has drawn the effects,
    and the density is the ratio of the unit's joint densities with and without the row.
    """
    if not isinstance(draws, Posterior):
        return _by_ratios(array_of(draws, "logp", rows), rows, units)
    problem = draws.problem
    as_new = with_lost_groups_as_new(problem, problem.rows)
    own = draws.outcome.series or units
    own = own.take(np.isin(own.order, rows))
    ranks = np.argsort(own.order)
    if series.effects_stay_normal(problem, as_new.take(rows), units.codes[rows]):
        logp = series.log_densities(problem, draws.flat, as_new, own, False, units.codes)
        return _score(logp[:, ranks])
    if problem.series:
        logp = series.log_densities(problem, draws.flat, problem.rows, own, False)[:, ranks]
        return _by_ratios(logp, rows, replace(own, unit=units.codes[own.order]))
    if series.new_effects(problem, as_new.take(rows)):
        return _by_ratios(array_of(draws, "logp", rows), rows, units)
    return _row_by_row(draws, rows)


def _by_ratios(logp: np.ndarray, rows: np.ndarray, units: Units) -> np.ndarray:
    """From the log likelihoods of some `rows`, as (draw, row)."""
    held, found = units.take(np.isin(units.order, rows)), np.empty((2, len(rows)))
    for members in pd.Series(held.unit).groupby(held.unit).indices.values():
        at = np.searchsorted(rows, held.order[members])
        joint, found[1, at] = _score(logp[:, at].cumsum(axis=1))
        found[0, at] = np.diff(joint, prepend=0.0)
    return found


def _lost_categories(outcome: Outcome, kept: np.ndarray) -> list[str]:
    if not outcome.support.labels:
        return []
    lost = np.setdiff1d(outcome.y, outcome.y[kept]).astype(int)
    return [f"{outcome.name}[{outcome.labels[at]}]" for at in lost]
