"""The posterior of a normal model with a few covariance parameters, by quadrature over those."""

from itertools import product

import numpy as np
from scipy import special, stats


class ExactNormal:
    """``y ~ Normal(0, covariance(**theta))``, on a grid that is even in the logs of `theta`.

    The covariance is of all the rows, of which the first are observed as `y`. `priors` gives each
    parameter a SciPy distribution and the ends of its grid.
    """

    def __init__(self, y, covariance, nodes=25, **priors):
        self.y, self.covariance, self.names = np.asarray(y), covariance, list(priors)
        axes = [np.geomspace(low, high, nodes) for _, low, high in priors.values()]
        grid, n = np.array(list(product(*axes))), len(y)
        logs = sum(
            law.logpdf(x) + np.log(x) for (law, *_), x in zip(priors.values(), grid.T, strict=True)
        )
        for at, theta in enumerate(grid):
            factor = np.linalg.cholesky(covariance(*theta)[:n, :n])
            logs[at] -= (
                np.square(np.linalg.solve(factor, y)).sum() / 2 + np.log(np.diag(factor)).sum()
            )
        weights = special.softmax(logs)
        self.grid, self.weights = grid[weights > 1e-7], weights[weights > 1e-7]

    def moments(self, name):
        """A parameter's mean and sd."""
        values = self.grid[:, self.names.index(name)]
        mean = self.weights @ values
        return mean, np.sqrt(self.weights @ np.square(values - mean))

    def others(self):
        """The mean and covariance of the rows that are not observed."""
        n, mean, square = len(self.y), 0, 0
        for weight, theta in zip(self.weights, self.grid, strict=True):
            whole = self.covariance(*theta)
            gain = np.linalg.solve(whole[:n, :n], whole[:n, n:]).T
            own = gain @ self.y
            mean = mean + weight * own
            square = square + weight * (whole[n:, n:] - gain @ whole[:n, n:] + np.outer(own, own))
        return mean, square - np.outer(mean, mean)

    def log_density_of_others(self, values):
        """Of each by itself."""
        n, logs = len(self.y), []
        for theta in self.grid:
            whole = self.covariance(*theta)
            gain = np.linalg.solve(whole[:n, :n], whole[:n, n:]).T
            sds = np.sqrt(np.diag(whole[n:, n:] - gain @ whole[:n, n:]))
            logs.append(stats.norm.logpdf(values, gain @ self.y, sds))
        return special.logsumexp(logs, b=self.weights[:, None], axis=0)

    def held_out(self, folds):
        """Each observed row's log density, given the rows of the other folds."""
        n, result = len(self.y), np.empty(len(self.y))
        precisions = [np.linalg.inv(self.covariance(*theta)[:n, :n]) for theta in self.grid]
        for fold in np.unique(folds):
            own, joint, each = np.flatnonzero(folds == fold), [], []
            for precision in precisions:
                covariance = np.linalg.inv(precision[np.ix_(own, own)])
                errors = covariance @ (precision @ self.y)[own]
                joint.append(stats.multivariate_normal.logpdf(errors, cov=covariance))
                each.append(stats.norm.logpdf(errors, 0, np.sqrt(np.diag(covariance))))
            weights = special.softmax(np.log(self.weights) - joint)
            result[own] = special.logsumexp(each, b=weights[:, None], axis=0)
        return result


def assert_parameters_match(fit, exact, names):
    """Within four Monte Carlo errors. `names` takes the fit's names to the exact ones."""
    table = fit.summary()
    for name, theirs in names.items():
        mean, sd = exact.moments(theirs)
        error = sd / np.sqrt(table.loc[name, "ess_bulk"])
        assert abs(table.loc[name, "mean"] - mean) < 4 * error, name


def assert_draws_match(draws, mean, covariance, effective=1000):
    """Their means, sds and correlations, within four Monte Carlo errors."""
    draws, sds = np.asarray(draws).reshape(-1, len(mean)), np.sqrt(np.diag(covariance))
    error = 4 / np.sqrt(effective)
    np.testing.assert_array_less(abs(draws.mean(axis=0) - mean), error * sds)
    np.testing.assert_allclose(draws.std(axis=0), sds, rtol=error)
    np.testing.assert_allclose(np.corrcoef(draws.T), covariance / np.outer(sds, sds), atol=error)
