"""Fits whose draws are made up, since an answer is a function of the draws however they came."""

import numpy as np
from helpers import problem_of

import pymc_glms as pg
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import FitRecord
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.mixing import Mixing
from pymc_glms.sampling.settings import Settings


def made_up(model, centres=None, spread=0.05, draws=30):
    """Each parameter is near its entry in `centres`, or else near 0.4."""
    problem, rng = problem_of(model), np.random.default_rng(0)
    means = [(centres or {}).get(name, 0.4) for name in problem.layout.names]
    values = means * rng.uniform(1 - spread, 1 + spread, (2, draws, len(means)))
    diverging = np.zeros(values.shape[:2], dtype=bool)
    samples = Samples(values, {"diverging": diverging}, Mixing.of(values, diverging))
    posterior = Posterior(problem, values, model.data)
    return pg.Fit(model, FitRecord.of(posterior, samples, 1, model.description, Settings(), 0))


def columns_of(fit):
    """Each parameter's draws as a column, to broadcast against the rows."""
    return {name: x.to_numpy()[:, None] for name, x in fit.draws(group_effects=True).items()}
