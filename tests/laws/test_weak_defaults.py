"""Law 11. Where the likelihood alone measures a coefficient well, its default prior hardly matters.

Both posteriors come from importance sampling on a likelihood that is written here, so the package
gives nothing but its table of priors.
"""

import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import pymc_glms as pg

DRAWS, DEGREES = 4000, 6
# An estimate is well measured if it lies this many sds from zero, or its effect on a typical row
# is known to within this much on the link's scale.
CLEAR, PRECISE = 4.0, 0.5


def doses(rng):
    levels = np.append(0, np.geomspace(1, 10 ** rng.uniform(2.5, 5), 8))
    dose = np.repeat(levels, rng.choice([15, 40])) * 10.0 ** rng.integers(-6, 4)
    return {"a": dose}, 2 * dose / np.unique(dose)[rng.integers(2, 5)] - 2


def doses_in_two_arms(rng):
    columns, eta = doses(rng)
    arm = np.arange(len(eta)) % 2
    return columns | {"b": arm, "c": arm * columns["a"]}, eta + arm * (eta + 3) / 2


def huge_effect(rng):
    a = rng.normal(size=400)
    return {"a": 5e4 + 1e3 * a}, rng.uniform(5, 15) * (a - rng.uniform(-1, 1))


def tiny_effect(rng):
    a, b = rng.normal(size=400), rng.random(400) < 0.2
    return {"a": 1e-6 * a, "b": 1 * b}, 0.02 * a - 0.01 * b


def skewed(rng):
    a, b = rng.lognormal(0, 2.5, 300), rng.normal(size=300)
    return {"a": a + 1000, "b": b}, a + b - 2


def times_and_their_squares(rng):
    year = rng.integers(2000, 2025, 400)
    time = year * rng.choice([1.0, 365.0, 3e7])
    return {"a": time, "b": time**2}, 0.03 * (year - 2012) ** 2 - 1.5


def nearly_equal_but_for_an_outlier(rng):
    a, gap = 100 * rng.normal(size=300), np.append(1e4, rng.normal(size=299))
    return {"a": a, "b": a + gap}, 1.5 * gap


def few_rows(rng):
    size = rng.integers(4, 9)
    a, b = rng.normal(size=size), np.arange(size) == 0
    return {"a": a, "b": 1 * b}, rng.choice([0, 1]) * a + rng.choice([0, 4, 8]) * b


def logistic(trials):
    def outcome(rng, eta):
        y = rng.binomial(trials, special.expit(eta))

        def logp(eta):
            return y * eta - trials * np.logaddexp(0, eta)

        return "y | trials(n)", {"family": "binomial"}, {"y": y, "n": trials}, logp

    return outcome


def counts(rng, eta):
    y = rng.poisson(np.exp(-eta.clip(-9)))
    return "y", {"family": "poisson"}, {"y": y}, lambda eta: y * eta - np.exp(eta)


def censored_times(rng, eta):
    times = rng.exponential(np.exp(eta.clip(max=50)))
    y, is_event = times.clip(max=2), times < 2

    def logp(eta):
        return -eta * is_event - y * np.exp(-eta)

    return "y | cens(out)", {"family": "exponential"}, {"y": y, "out": ~is_event}, logp


def known_errors(scatter):
    """With little scatter, the studies agree more than their errors would suggest."""

    def outcome(rng, eta):
        errors = rng.lognormal(0, 0.7, len(eta))
        y = rng.normal(scatter * eta, scatter * errors)

        def logp(eta):
            return -0.5 * ((y - eta) / errors) ** 2

        return "y | se(s)", {"family": "gaussian"}, {"y": y, "s": errors}, logp

    return outcome


DESIGNS = [
    doses,
    doses_in_two_arms,
    huge_effect,
    tiny_effect,
    skewed,
    times_and_their_squares,
    nearly_equal_but_for_an_outlier,
    few_rows,
]
OUTCOMES = {
    "binary": logistic(1),
    "binomial": logistic(12),
    "counts": counts,
    "censored": censored_times,
    "studies": known_errors(1),
    "studies that agree": known_errors(0.05),
}


def flat_posterior(basis, logp, rng):
    """Draws of an orthogonal basis's coefficients, and their log weights. None if separated."""

    def derivatives(eta):
        below, at, above = (logp(eta + step) for step in (-1e-3, 0, 1e-3))
        return (above - below) / 2e-3, (2 * at - above - below) / 1e-6

    def curvature(point):
        return basis.T * derivatives(basis @ point)[1].clip(0) @ basis

    mode = optimize.minimize(
        lambda point: -logp(basis @ point).sum(),
        np.zeros(basis.shape[1]),
        jac=lambda point: -derivatives(basis @ point)[0] @ basis,
        hess=curvature,
        method="trust-exact",
        options={"max_trust_radius": 1e9},
    ).x
    sizes, axes = np.linalg.eigh(curvature(mode))
    root = axes / np.sqrt(sizes.clip(1e-30))
    if (np.linalg.norm(basis @ root, axis=1) > 3 + 3 * abs(basis @ mode)).any():
        return None
    proposal = stats.multivariate_t(shape=1.3 * np.eye(len(mode)), df=DEGREES)
    scores = proposal.rvs(DRAWS, random_state=rng)
    draws = mode + scores @ root.T
    log_weights = logp(draws @ basis.T).sum(axis=1) - proposal.logpdf(scores)
    is_reliable = np.square(special.softmax(log_weights)).sum() < 4 / DRAWS
    return (draws, log_weights) if is_reliable else None


def moments(draws, log_weights):
    weights = special.softmax(log_weights)
    mean = weights @ draws
    return mean, np.sqrt(weights @ (draws - mean) ** 2)


def distortions(design, outcome, seed):
    """For each well-measured coefficient: its shift in sds, and the ratio of its sds."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{design.__name__} {outcome}".encode())])
    columns, eta = design(rng)
    left, keywords, outcomes, logp = OUTCOMES[outcome](rng, eta)
    table = pd.DataFrame(columns).astype(float)
    model = pg.GLM(f"{left} ~ {' + '.join(table)}", **keywords)
    priors = model.prior_summary(table.assign(**outcomes))["prior"]

    centred = np.column_stack([np.ones(len(table)), table - table.mean()])
    basis, factor = np.linalg.qr(centred)
    with np.errstate(all="ignore"):
        if (posterior := flat_posterior(basis, logp, rng)) is None:
            return pd.DataFrame()
    draws, log_weights = posterior[0] @ np.linalg.inv(factor).T, posterior[1]
    nu, mu, sigma = np.array([(x.nu, x.mu, x.sigma) for x in priors]).T
    log_prior = stats.t.logpdf(draws, nu, mu, sigma).sum(axis=1)
    draws[:, 0] -= draws[:, 1:] @ table.mean().to_numpy()
    (mean, sd), (default_mean, default_sd) = (
        moments(draws, log_weights + x) for x in (0, log_prior)
    )
    is_measured = (abs(mean) > CLEAR * sd) | (sd * np.append(1, table.std()) < PRECISE)
    found = {"shift": (default_mean - mean) / sd, "ratio": default_sd / sd}
    return pd.DataFrame(found, priors.index)[is_measured | ("se(" in left)]


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("seeds", [[0], pytest.param(range(1, 20), marks=pytest.mark.slow)])
def test_a_well_measured_coefficient_is_as_under_a_flat_prior(outcome, seeds):
    found = pd.concat(
        {(x.__name__, seed): distortions(x, outcome, seed) for x in DESIGNS for seed in seeds}
    )
    assert len(found) >= 10 * len(seeds)
    moved = found[(found["shift"].abs() > 0.5) | ((found["ratio"] - 1).abs() > 0.2)]
    assert moved.empty, moved
