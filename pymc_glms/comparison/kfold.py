"""K-fold cross-validation. A refit keeps the design and priors, and gives a fold no weight."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_glms.comparison.results import KFoldResult, Outcome, log_mean_exp, totals
from pymc_glms.design.rows import Rows
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, first_few, require_count, warn
from pymc_glms.graph.problem import Problem
from pymc_glms.posterior.predict import Posterior
from pymc_glms.sampling.sample import run_refits, sample
from pymc_glms.sampling.settings import Settings

# A row's average is unreliable when about this few draws carry it.
FEWEST_EFFECTIVE_DRAWS = 10
# Chains start whitened at the mode, so a refit needs less tuning than the default.
FOLD_TUNING = 400


class _Fold(NamedTuple):
    elpd: np.ndarray
    effective_draws: np.ndarray
    troubled: bool


def assign_folds(
    frame: pd.DataFrame, k: int, seed: int, stratify: str | None, group: str | None, folds: Any
) -> np.ndarray:
    """Each row's fold, from 0."""
    if sum(option is not None for option in (stratify, group, folds)) > 1:
        raise ModelError("Give only one of stratify, group and folds.")
    if folds is not None:
        codes, labels = pd.factorize(np.asarray(folds).ravel(), sort=True)
        if len(codes) != len(frame) or len(labels) < 2 or codes.min() < 0:
            raise DataError(
                f"folds must name one of two or more folds for each of {len(frame):,} rows."
            )
        return codes
    require_count("k", k, minimum=2)
    table, rng, column = Table(frame), np.random.default_rng(seed), stratify or group
    codes = np.zeros(len(frame), dtype=int)
    if column is not None:
        table.require_complete([column], "Every row needs a value to be given a fold.")
        codes = table.factor(column).seen().codes
    n_units = codes.max() + 1 if group else len(frame)
    if k > n_units:
        units = f"levels of {group!r}" if group else "rows"
        raise DataError(f"{k} folds need at least {k} {units}, and there are {n_units}.")
    # Deal the shuffled units out in turn, stratum after stratum.
    order = rng.permutation(n_units)
    if stratify:
        order = order[np.argsort(codes[order], kind="stable")]
    dealt = np.argsort(order) % k
    return dealt[codes] if group else dealt


def kfold(
    posterior: Posterior,
    outcome: Outcome,
    settings: Settings,
    folds: np.ndarray,
    seed: int,
    executor: Any,
    progress: bool,
) -> KFoldResult:
    """Refit without each fold, and score its rows."""
    problem, n_folds = posterior.problem, int(folds.max()) + 1
    settings = replace(settings, sampler="nutpie", tune=settings.tune or FOLD_TUNING)
    tasks = [(problem, folds == fold, settings, [seed, fold]) for fold in range(n_folds)]
    elpd, effective, troubled = np.empty(len(folds)), np.empty(len(folds)), []
    for fold, result in enumerate(
        run_refits(_score_fold, tasks, executor, "Refitting folds", progress)
    ):
        if isinstance(result, ModelError):
            raise ModelError(f"Without fold {fold}: {result}") from result
        if isinstance(result, Exception):
            raise result
        elpd[folds == fold], effective[folds == fold] = result.elpd, result.effective_draws
        troubled += [fold] * result.troubled
    notes = [
        note for fold in range(n_folds) if (note := _unsupported(problem, folds != fold, fold))
    ]
    if troubled:
        notes.append(f"The refits without folds {first_few(troubled)} did not converge.")
    if (noisy := ~(effective >= FEWEST_EFFECTIVE_DRAWS)).any():
        notes.append(
            f"The score is noisy, and probably too low, in {outcome.rows(noisy)}: see loo()."
        )
    if notes:
        warn(" ".join(notes))
    rows, inverse = problem.rows.distinct()
    lppd = np.concatenate([log_mean_exp(logp) for _, (logp,) in posterior.blocks(rows, "logp")])
    return KFoldResult(
        **totals(elpd, lppd[inverse], len(posterior.flat)),
        warning=bool(notes),
        good_k=None,
        n_folds=n_folds,
        outcome=outcome,
        folds=folds,
    )


def _score_fold(
    problem: Problem, held_out: np.ndarray, settings: Settings, seed: list[int]
) -> _Fold:
    samples = sample(replace(problem, weights=1.0 * ~held_out), settings, seed)
    rows, inverse = _held_out_rows(problem, held_out).distinct()
    elpd, effective = np.empty(rows.size), np.empty(rows.size)
    for where, (logp,) in Posterior(problem, samples.values).blocks(rows, "logp"):
        elpd[where] = log_mean_exp(logp)
        effective[where] = len(logp) * np.exp(2 * elpd[where] - log_mean_exp(2 * logp))
    return _Fold(elpd[inverse], effective[inverse], samples.mixing.is_troubled)


def _held_out_rows(problem: Problem, held_out: np.ndarray) -> Rows:
    """A group with no row left in the refit counts as new, so its effect is integrated over."""
    rows = problem.rows.take(np.flatnonzero(held_out))
    arrays, new_levels = dict(rows.arrays), {}
    for term in (block.term for block in problem.layout.blocks):
        kept = np.isin(rows[term.level_key], problem.rows[term.level_key][~held_out])
        arrays[term.level_key] = rows[term.level_key] + ~kept * len(term.cells)
        new_levels[term.key] = term.levels
    return Rows(rows.size, arrays, new_levels)


def _unsupported(problem: Problem, kept: np.ndarray, fold: int) -> str | None:
    """Name the levels and categories that a refit knows only through the prior."""
    absent = []
    for predictor in problem.design.predictors.values():
        columns = problem.rows[predictor.design_key][kept]
        for column, values in zip(predictor.columns, columns.T, strict=True):
            absent += [column.name] * bool(column.parts and np.ptp(values) == 0)
        for expression, levels in problem.design.learned.levels.items():
            own = [
                at
                for at, c in enumerate(predictor.columns)
                if [x for x, _ in c.parts] == [expression]
            ]
            if len(own) == len(levels) - 1 and columns[:, own].any(axis=1).all():
                absent.append(f"{expression.text}[{levels[0]}]")
    response = problem.design.response
    if problem.family.support.labels:
        lost = np.setdiff1d(problem.rows["y"], problem.rows["y"][kept]).astype(int)
        absent += [f"{response.name}[{response.labels[at]}]" for at in lost]
    if not absent:
        return None
    return (
        f"Without fold {fold}, no row informs {first_few(dict.fromkeys(absent))}, so the prior "
        "alone predicts those rows; stratify= can prevent this."
    )
