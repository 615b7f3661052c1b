"""Posteriors from the Stan programs in programs/."""

import shutil
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from references.exact import design, figures
from references.priors import as_data

PROGRAMS = Path(__file__).parent / "programs"
COMPILED = Path(__file__).parents[2] / ".stan_cache"
FAMILIES = ["logit", "probit", "binomial", "beta_binomial", "poisson", "normal", "student_2"]


@cache
def _program(name):
    from cmdstanpy import CmdStanModel

    COMPILED.mkdir(exist_ok=True)
    for source in PROGRAMS.iterdir():  # CmdStan compiles a program again if its file is newer.
        copy = COMPILED / source.name
        if not copy.exists() or copy.read_text() != source.read_text():
            shutil.copy(source, copy)
    return CmdStanModel(stan_file=COMPILED / f"{name}.stan")


def sample(program, data, **settings):
    """Each variable's draws, as (chain, draw, ...)."""
    settings = {"metric": "dense_e", "iter_warmup": 500, "iter_sampling": 2500} | settings
    data = {key: np.asarray(value) for key, value in data.items()}
    for shorter_steps in ({}, {"adapt_delta": 0.995}):
        fit = _program(program).sample(
            data,
            chains=4,
            seed=1,
            show_progress=False,
            **settings | shorter_steps,
        )
        if not fit.divergences.any():
            break
    else:
        raise RuntimeError(f"{program} has divergences: {fit.divergences}")
    draws = fit.stan_variables()
    return {name: x.reshape(4, len(x) // 4, *x.shape[1:]) for name, x in draws.items()}


def summarise(rows, draws):
    """From {name: draws as (chain, draw)}."""
    posterior = {}
    for name, x in draws.items():
        assert array_stats.rhat(x) < 1.01 and array_stats.ess(x) > 1000, f"{name} mixed poorly."
        mcse = float(array_stats.mcse(x))
        posterior[name] = figures(x.mean(), x.std(ddof=1), partial(np.quantile, x), mcse)
    return {"fitted_with": "Stan", "n": rows, "draws": x.size, "posterior": posterior}


def named(names, draws):
    return dict(zip(names, np.moveaxis(draws, -1, 0), strict=True))


def run(program, rows, names, data, **settings):
    """`names` maps a variable to the entry's name for it, or to a list for a vector."""
    draws, found = sample(program, data, **settings), {}
    for variable, name in names.items():
        values = draws[variable]
        found |= {name: values} if isinstance(name, str) else named(name, values)
    return summarise(rows, found)


def regression(
    family, y, terms, scale=None, trials=1, exposure=1, groups=None, to_reported=None, rows=None
):
    """`scale` is {name: prior}, and `groups` is {the name of an sd: the rows' labels}."""
    scale, groups = scale or {}, groups or {}
    x, priors = design(terms, len(y))
    dummies = [pd.get_dummies(np.asarray(labels)).to_numpy(float) for labels in groups.values()]
    batch = [at for at, one in enumerate(dummies, 1) for _ in one.T]
    data = {
        "family": FAMILIES.index(family) + 1,
        **{"N": len(y), "K": len(terms), "G": len(groups), "J": len(batch)},
        **{"X": x, "y": y, "count": np.asarray(y, int), "trials": np.broadcast_to(trials, len(y))},
        "log_exposure": np.broadcast_to(np.log(exposure), len(y)),
        **{"Z": np.hstack([x[:, :0], *dummies]), "batch": batch},
        **as_data([*priors, *scale.values()]),
    }
    careful = {"adapt_delta": 0.98, "iter_warmup": 1000} if groups or scale else {}
    metric = "dense_e" if len(terms) + len(batch) < 30 else "diag_e"
    draws = sample("regression", data, metric=metric, **careful)
    theta = draws["theta"]
    if to_reported is not None:
        theta[..., : len(terms)] = theta[..., : len(terms)] @ to_reported.T
    found = named([*terms, *scale], theta) | (named(groups, draws["spread"]) if groups else {})
    return summarise(rows or len(y), found)


def varying_slopes(y, terms, groups, lkj, trials=None, rows=None):
    """Normal, unless there are trials. Every sd has an Exponential(1) prior."""
    x, priors = design(terms, len(y))
    level = np.array([pd.factorize(labels)[0] + 1 for labels in groups.values()])
    data = {
        **{"N": len(y), "K": len(terms), "G": len(groups), "J": level.max(axis=1).sum()},
        **{"X": x, "y": y, "count": np.asarray(y, int), "is_normal": int(trials is None)},
        "trials": np.broadcast_to(1 if trials is None else trials, len(y)),
        **{"levels": level.max(axis=1), "level": level, "lkj": lkj},
        **{key: as_data(priors)[key] for key in "ab"},
    }
    draws = sample("varying_slopes", data, metric="diag_e", adapt_delta=0.95)
    names = list(terms)
    found = named(names, draws["beta"]) | (
        {} if trials is not None else {"sigma": draws["sigma"][..., 0]}
    )
    for g, group in enumerate(groups):
        found |= named([f"sd_{group}_{name}" for name in names], draws["spread"][:, :, g])
        for i, j in zip(*np.triu_indices(len(names), 1), strict=True):
            found[f"cor_{group}_{names[i]}_{names[j]}"] = draws["rho"][:, :, g, i, j]
    return summarise(rows or len(y), found)


def centring(x):
    """The map from the coefficients of an intercept and centred columns to the uncentred ones."""
    matrix = np.eye(x.shape[1])
    matrix[0, 1:] = -x[:, 1:].mean(axis=0)
    return matrix
