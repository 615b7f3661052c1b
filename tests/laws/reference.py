"""What a model says of each row, from SciPy and the table alone, given the row's parameters."""

from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from internals import Evaluator
from scipy import integrate, special, stats

from pymc_glms.families import Value

LARGEST_COUNT = 2000


class Plain:
    """One of SciPy's distributions."""

    def __init__(self, law):
        self.logp = getattr(law, "logpdf", None) or law.logpmf
        self.cdf, self.sf = law.cdf, law.sf


class Mixed:
    """Extra masses at 0 and at 1. The rest is another distribution, less its zeros if `hurdle`."""

    def __init__(self, rest, zero, one=0.0, *, hurdle=False):
        self.rest, self.zero, self.one = rest, zero, one
        self.dropped = rest.cdf(0) if hurdle else 0.0
        self.kept = (1 - zero - one) / (1 - self.dropped)

    def logp(self, y):
        at_zero = self.zero + self.kept * (self.rest.cdf(0) - self.dropped)
        elsewhere = np.where((y == 1) & (self.one > 0), np.log(self.one), self._logp_of_rest(y))
        return np.where(y == 0, np.log(at_zero), elsewhere)

    def _logp_of_rest(self, y):
        return np.log(self.kept) + self.rest.logp(y)

    def cdf(self, y):
        total = self.zero + self.kept * (self.rest.cdf(y) - self.dropped) + self.one * (y >= 1)
        return np.where(y < 0, 0.0, total)

    def sf(self, y):
        return np.where(y < 0, 1.0, self.kept * self.rest.sf(y) + self.one * (y < 1))


class Piecewise:
    """The hazard is `mu` times ``rate<k>`` from ``knot<k>`` to the next knot."""

    def __init__(self, mu, **given):
        self.knots = [*(x for name, x in given.items() if "knot" in name), np.inf]
        self.rates = [mu * x for name, x in given.items() if "rate" in name]

    def _pieces(self):
        return zip(self.rates, self.knots, self.knots[1:], strict=False)

    def _integral(self, y):
        return sum(rate * (np.clip(y, start, end) - start) for rate, start, end in self._pieces())

    def logp(self, y):
        hazard = sum(rate * (y > start) * (y <= end) for rate, start, end in self._pieces())
        return np.log(hazard) - self._integral(y)

    def cdf(self, y):
        return -np.expm1(-self._integral(y))

    def sf(self, y):
        return np.exp(-self._integral(y))


class Declared:
    """A family that SciPy lacks. `test_every_family` holds its tails to its density."""

    def __init__(self, family, **parameters):
        self.family, self.parameters = family, parameters

    def logp(self, y):
        y, *values = np.broadcast_arrays(y, *self.parameters.values())
        dist = self.family.dist(**dict(zip(self.parameters, values, strict=True)))
        return Evaluator([], [pm.logp(dist, y)])()[0]

    def cdf(self, y):
        return np.exp(self._tails(y)[0])

    def sf(self, y):
        return np.exp(self._tails(y)[1])

    def _tails(self, y):
        support = self.family.support
        y, *values = np.broadcast_arrays(y, *self.parameters.values())
        tensors = {k: pt.as_tensor(1.0 * x) for k, x in zip(self.parameters, values, strict=True)}
        given = {k: x if k == "trials" else Value(x) for k, x in tensors.items()}
        tails = Evaluator([], self.family.log_tails(pt.as_tensor(1.0 * y), 0, **given))()
        ends = [(y < support.lower) | np.isneginf(y), y >= support.upper]
        return np.select(ends, [-np.inf, 0], tails[0]), np.select(ends, [0, -np.inf], tails[1])


def _plain(make):
    return lambda **parameters: Plain(make(**parameters))


def _with_zeros(name, key):
    def make(**given):
        zero = given.pop(key)
        return Mixed(LAWS[name](**given), zero, hurdle=key == "hu")

    return make


_SCIPYS = {
    "gaussian": lambda mu, sigma: stats.norm(mu, sigma),
    "student": lambda mu, sigma, nu: stats.t(nu, mu, sigma),
    "laplace": lambda mu, sigma: stats.laplace(mu, sigma),
    "exgaussian": lambda mu, sigma, beta: stats.exponnorm(beta / sigma, mu - beta, sigma),
    "inverse_gaussian": lambda mu, shape: stats.invgauss(mu / shape, scale=shape),
    "lognormal": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "gamma": lambda mu, shape: stats.gamma(shape, scale=mu / shape),
    "weibull": lambda mu, shape: stats.weibull_min(shape, scale=mu / special.gamma(1 + 1 / shape)),
    "exponential": lambda mu: stats.expon(scale=mu),
    "beta": lambda mu, phi: stats.beta(mu * phi, (1 - mu) * phi),
    "bernoulli": lambda mu: stats.bernoulli(mu),
    "binomial": lambda mu, trials: stats.binom(trials, mu),
    "beta_binomial": lambda mu, phi, trials: stats.betabinom(trials, mu * phi, (1 - mu) * phi),
    "poisson": lambda mu: stats.poisson(mu),
    "negbinomial": lambda mu, shape: stats.nbinom(shape, shape / (shape + mu)),
    "geometric": lambda mu: stats.geom(1 / (1 + mu), loc=-1),
}
LAWS = {name: _plain(make) for name, make in _SCIPYS.items()}
LAWS |= {f"zero_inflated_{name}": _with_zeros(name, "zi") for name in _SCIPYS}
LAWS |= {f"hurdle_{name}": _with_zeros(name, "hu") for name in _SCIPYS}
LAWS["cox"] = Piecewise
LAWS["zero_one_inflated_beta"] = lambda zoi, coi, **rest: Mixed(
    LAWS["beta"](**rest), zoi * (1 - coi), zoi * coi
)


@dataclass
class RowLaws:
    """Each row's distribution. Its parameters broadcast against the last axis of what it is given.

    An outcome could only have been recorded above `floor` and at most `ceiling`.
    """

    family: object
    parameters: dict
    floor: np.ndarray
    ceiling: np.ndarray

    @classmethod
    def of(cls, case, parameters, table):
        lb, ub = np.full((2, len(table)), [[-np.inf], [np.inf]])
        if case.has("trunc(lb = entry)"):
            lb = table["entry"].to_numpy()
        elif case.has("trunc"):
            lb, ub = table["least"].to_numpy(), table["most"].to_numpy()
        support = case.family.support
        floor = np.where(lb <= support.lower, -np.inf, lb - support.discrete)
        trials = {"trials": table["n"].to_numpy()} if support.trials else {}
        return cls(case.family, parameters | trials, floor, ub)

    def unbounded(self):
        return replace(self, floor=np.array(-np.inf), ceiling=np.array(np.inf))

    @property
    def law(self):
        if self.family.name in LAWS:
            return LAWS[self.family.name](**self.parameters)
        return Declared(self.family, **self.parameters)

    def mass(self, low, high):
        """P(low < y <= high) before truncation, from the tail that keeps its digits."""
        law = self.law
        above = law.sf(low)
        return np.where(above < 0.5, above - law.sf(high), law.cdf(high) - law.cdf(low))

    def chance(self, low, high):
        """The same, among the outcomes that could have been recorded."""
        ends = (np.clip(end, self.floor, self.ceiling) for end in (low, high))
        return self.mass(*ends) / self.mass(self.floor, self.ceiling)

    def log_likelihood(self, y, kind, until):
        low = np.where(kind == "left", -np.inf, y)
        high = np.select([kind == "left", kind == "interval"], [y, until], np.inf)
        exact = self.law.logp(y) - np.log(self.mass(self.floor, self.ceiling))
        return np.where(kind == "none", exact, np.log(self.chance(low, high)))

    def mean(self, limit=np.inf):
        """E[min(y, limit)], as the area under the survival curve."""
        support = self.family.support
        if support.discrete:
            most = min(limit, np.max(self.parameters.get("trials", LARGEST_COUNT)))
            return self.chance(np.arange(most)[:, None], np.inf).sum(axis=0)
        lowest = np.maximum(self.floor, support.lower)
        highest = np.minimum(np.minimum(self.ceiling, support.upper), limit)
        middle = np.minimum(np.maximum(lowest, 0), highest)

        def area(below, start, end):
            def height(y, floor, ceiling, *values):
                parameters = dict(zip(self.parameters, values, strict=True))
                rows = RowLaws(self.family, parameters, floor, ceiling)
                return rows.chance(-np.inf, y) if below else rows.chance(y, np.inf)

            arguments = (self.floor, self.ceiling, *self.parameters.values())
            return integrate.tanhsinh(height, start, end, args=arguments, atol=1e-10).integral

        return (
            middle + area(False, middle, highest) - area(True, np.minimum(lowest, middle), middle)
        )


def category_shares(family, link, eta, cutpoints):
    """Each ordered category's chance, along the last axis; or None for a family not known here."""
    cdf = {"logit": special.expit, "probit": special.ndtr, "cloglog": stats.gumbel_l.cdf}[link]
    gaps = cutpoints - eta[..., None]
    ones = np.ones_like(gaps[..., :1])
    if family == "cumulative":
        return np.diff(cdf(gaps), prepend=0, append=1)
    if family == "acat":
        return special.softmax(np.concatenate([0 * ones, np.cumsum(-gaps, -1)], -1), axis=-1)
    if family in ("sratio", "cratio"):
        stop = cdf(gaps) if family == "sratio" else 1 - cdf(-gaps)
        reach = np.concatenate([ones, np.cumprod(1 - stop, -1)], -1)
        return reach * np.concatenate([stop, ones], -1)
    return None
