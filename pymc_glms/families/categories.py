"""Families for categories. Outcomes are positions, counted from 0."""

from pymc_glms._lazy import Tensor, pm, pt
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.links import PROBABILITY_LINKS, SOFTMAX, Link, Value
from pymc_glms.families.numerics import times

SHARES = Parameter("mu", (SOFTMAX,))


def _pick(vectors: Tensor, position: Tensor) -> Tensor:
    """One entry along the last axis for each position."""
    if vectors.ndim == 1:
        return vectors[pt.clip(position, 0, vectors.shape[0] - 1).astype("int64")]
    chosen = pt.eq(position[..., None], pt.arange(vectors.shape[-1]))
    return pt.switch(chosen, vectors, 0.0).sum(axis=-1)


def _draw_position(size: Tensor, cumulative: Tensor) -> Tensor:
    return (pm.Uniform.dist(size=size)[..., None] > cumulative).sum(axis=-1)


def _log_between(lower: Value, upper: Value) -> Tensor:
    """``log(F(upper) - F(lower))``, taken from whichever tail keeps its digits."""
    right = lower.eta > 0
    larger = pt.switch(right, lower.log1m, upper.log)
    smaller = pt.switch(right, upper.log1m, lower.log)
    return larger + pt.log(-pt.expm1(pt.minimum(smaller - larger, -1e-300)))


class Cumulative(Family):
    """``P(y <= k) = F(cutpoints[k] - mu)``, where the link is the inverse of ``F``."""

    name, title = "cumulative", "Ordered"
    parameters = (Parameter("mu", PROBABILITY_LINKS, latent=True),)
    support = support.ORDERED
    bambi = ("cumulative", {"mu": "p"})

    def logp(self, y: Tensor, mu: Value, cutpoints: Tensor) -> Tensor:
        first, last = y < 1, y >= cutpoints.shape[-1]
        below, above = _pick(cutpoints, y - 1) - mu.eta, _pick(cutpoints, y) - mu.eta
        # An end category has one cutpoint; the stand-in for the other keeps gradients finite.
        lower = Value(pt.switch(first, above - 1, below), mu.link)
        upper = Value(pt.switch(last, below + 1, above), mu.link)
        return pt.switch(first, upper.log, pt.switch(last, lower.log1m, _log_between(lower, upper)))

    def random(self, size: Tensor, mu: Value, cutpoints: Tensor) -> Tensor:
        return _draw_position(size, mu.link.inverse(cutpoints - mu.eta[..., None]))

    def moments(self, mu: Value, cutpoints: Tensor) -> tuple[Tensor, Tensor]:
        positions = pt.arange(cutpoints.shape[-1] + 1)
        rows = Value(mu.eta[..., None], mu.link)
        shares = pt.exp(self.logp(positions, rows, cutpoints[..., None, :]))
        return shares, shares * (1 - shares)

    def spelling(self, link: Link) -> str:
        stock = {"logit": "OrderedLogistic", "probit": "OrderedProbit"}
        if link.name in stock:
            return stock[link.name] + "(eta={mu}, cutpoints={cutpoints}, compute_p=False)"
        below = link.inverse_code.format("{cutpoints} - {mu}[:, None]")
        ends = "pt.zeros_like({mu})[:, None]", "pt.ones_like({mu})[:, None]"
        return f"Categorical(p=pt.diff(pt.concatenate([{ends[0]}, {below}, {ends[1]}], axis=1)))"


class Categorical(Family):
    """``mu`` holds each category's probability, along the last axis."""

    name, title = "categorical", "Categorical"
    parameters = (SHARES,)
    support = support.UNORDERED
    pymc = "Categorical(p={mu})"
    bambi = ("categorical", {"mu": "p"})

    def logp(self, y: Tensor, mu: Value) -> Tensor:
        return _pick(mu.log, y)

    def random(self, size: Tensor, mu: Value) -> Tensor:
        return _draw_position(size, pt.cumsum(mu.value, axis=-1)[..., :-1])

    def moments(self, mu: Value) -> tuple[Tensor, Tensor]:
        return mu.value, mu.value * (1 - mu.value)


class Multinomial(Family):
    """Counts of each category in ``trials`` choices."""

    name, title = "multinomial", "Multinomial"
    parameters = (SHARES,)
    support = support.COUNT_VECTOR
    pymc = "Multinomial(n={trials}, p={mu})"
    bambi = ("multinomial", {"mu": "p"})

    def logp(self, y: Tensor, mu: Value, trials: Tensor) -> Tensor:
        arrangements = pt.gammaln(trials + 1) - pt.gammaln(y + 1).sum(axis=-1)
        return times(y, mu.log).sum(axis=-1) + arrangements

    def random(self, size: Tensor, mu: Value, trials: Tensor) -> Tensor:
        return pm.Multinomial.dist(trials.astype("int64"), mu.value, size=size)

    def moments(self, mu: Value, trials: Tensor) -> tuple[Tensor, Tensor]:
        mean = trials[..., None] * mu.value
        return mean, mean * (1 - mu.value)
