"""Exact posteriors of normal linear models.

Given the residuals' covariance, the coefficients are normal. So their posterior is a mixture of
normals, over a fine grid of that covariance's parameters.
"""

from functools import partial

import numpy as np
from scipy import linalg, optimize, special

QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}


def figures(mean, sd, quantile, mcse=0):
    """What is kept of one parameter's posterior. `quantile` is a function of the share."""
    quantiles = {key: quantile(share) for key, share in QUANTILES.items()}
    return {
        "mean": mean,
        "sd": sd,
        **quantiles,
        "iqr": quantile(0.75) - quantile(0.25),
        "mcse": mcse,
    }


def design(terms, rows):
    """From {name: (column, prior)}, the columns and the priors."""
    columns, priors = zip(*terms.values(), strict=True)
    return np.column_stack([np.broadcast_to(np.asarray(x, float), rows) for x in columns]), priors


def independent(y, terms, sigma, to_reported=None, name="sigma", scale=np.asarray):
    """For independent residuals. `sigma` is a SciPy distribution, or a number that is known.

    `to_reported` is a matrix that maps the coefficients to those that are reported, and `scale`
    does the same for sigma.
    """
    x, priors = design(terms, len(y))
    centre, spread = np.array([(prior.a, prior.b) for prior in priors]).T
    to_reported = np.eye(len(terms)) if to_reported is None else to_reported
    # In these coordinates both the prior and the likelihood are diagonal.
    u, singular, vt = np.linalg.svd(x * spread, full_matrices=False)
    residuals = np.asarray(y, float) - x @ centre
    projected = u.T @ residuals
    unexplained = np.square(residuals - u @ projected).sum()
    back = to_reported @ (vt * spread).T

    def log_posterior(grid):
        total = grid[:, None] ** 2 + singular**2
        inside = -(np.log(total) + projected**2 / total).sum(axis=1) / 2
        outside = -(len(y) - len(terms)) * np.log(grid) - unexplained / grid**2 / 2
        return inside + outside + sigma.logpdf(grid) + np.log(grid)  # The grid is even in logs.

    if np.isscalar(sigma):
        grid, weights, scales = np.array([sigma]), np.ones(1), {}
    else:
        grid = np.geomspace(1e-6, 1e7, 20_000)
        heights = log_posterior(grid)
        grid = np.geomspace(*grid[heights > heights.max() - 30][[0, -1]], 4000)
        weights = special.softmax(log_posterior(grid))
        scales = {name: on_grid(scale(grid), weights)}
    total = grid[:, None] ** 2 + singular**2
    means = to_reported @ centre + (singular * projected / total) @ back.T
    variances = (grid[:, None] ** 2 / total) @ np.square(back).T
    return _result(y, _mixtures(terms, weights, means, variances) | scales)


def correlated(y, terms, covariance, grids, offset=lambda *_: 0):
    """For residuals whose `covariance` is a function of some parameters, as any `offset` is.

    `grids` has each one's evenly spaced logs, and its SciPy distribution.
    """
    x, priors = design(terms, len(y))
    centre, spread = np.array([(prior.a, prior.b) for prior in priors]).T
    axes = [np.exp(logs) for logs, _ in grids.values()]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    heights, means, variances = [], [], []
    for point in points:
        factor = np.linalg.cholesky(covariance(*point))
        both = np.column_stack([x, np.asarray(y) - x @ centre - offset(*point)])
        white = linalg.solve_triangular(factor, both, lower=True, check_finite=False)
        products = white.T @ white
        inverse = np.linalg.inv(products[:-1, :-1] + np.diag(1 / spread**2))
        shift = inverse @ products[:-1, -1]
        misfit = products[-1, -1] - shift @ products[:-1, -1]
        heights.append((np.linalg.slogdet(inverse)[1] - misfit) / 2 - np.log(np.diag(factor)).sum())
        means.append(centre + shift)
        variances.append(np.diag(inverse))
    for values, (_, law) in zip(points.T, grids.values(), strict=True):
        heights = heights + law.logpdf(values) + np.log(values)
    weights = special.softmax(heights)
    found = _mixtures(terms, weights, np.array(means), np.array(variances))
    for at, name in enumerate(grids):
        margin = np.moveaxis(weights.reshape([len(axis) for axis in axes]), at, 0)
        margin = margin.reshape(len(margin), -1).sum(axis=1)
        assert margin[[0, -1]].max() < 1e-4, f"The grid of {name} is too short."
        assert margin.max() < 0.1, f"The grid of {name} is too coarse."
        found[name] = on_grid(axes[at], margin)
    return _result(y, found)


def mode(y, terms, sigma, start):
    """The highest point of the density, which is what the book's `quap` prints."""
    x, priors = design(terms, len(y))
    laws = [*(prior.law for prior in priors), sigma]
    centre, spread = np.array([(start[name]["mean"], start[name]["sd"]) for name in start]).T

    def depth(point):
        values = centre + spread * point
        misfit = np.square((y - x @ values[:-1]) / values[-1]).sum() / 2
        prior = sum(law.logpdf(value) for law, value in zip(laws, values, strict=True))
        return misfit + len(y) * np.log(values[-1]) - prior

    best = optimize.minimize(depth, np.zeros(len(laws))).x
    return dict(zip(start, centre + spread * best, strict=True))


def _result(y, posterior):
    return {"fitted_with": "quadrature", "n": len(y), "posterior": posterior}


def _mixtures(names, weights, means, variances):
    return {
        name: _mixture(weights, means[:, at], np.sqrt(variances[:, at]))
        for at, name in enumerate(names)
    }


def _mixture(weights, means, sds):
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))

    def excess(value, share):
        return weights @ special.ndtr((value - means) / sds) - share

    quantile = partial(optimize.brentq, excess, mean - 10 * sd, mean + 10 * sd, xtol=1e-8 * sd)
    return figures(mean, sd, quantile)


def on_grid(values, weights):
    """The figures of a posterior that has these weights on a fine grid."""
    mean, below = weights @ values, np.cumsum(weights) - weights / 2
    sd = np.sqrt(weights @ (values - mean) ** 2)
    return figures(mean, sd, lambda share: np.interp(share, below, values))
