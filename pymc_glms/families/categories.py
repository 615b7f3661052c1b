"""Families for unordered categories: one position, counted from 0, or a count or share of each."""

from pymc_glms._support.lazy import Tensor, pm, pt
from pymc_glms.families import support
from pymc_glms.families.base import Family, Parameter
from pymc_glms.families.links import SOFTMAX, Value
from pymc_glms.families.numerics import log_gamma_of_exp, log_rising_ratio, log_sum, times
from pymc_glms.families.shared import PHI

SHARES = Parameter("mu", (SOFTMAX,), is_vector=True)


def pick(vectors: Tensor, position: Tensor) -> Tensor:
    """One entry along the last axis for each position."""
    if vectors.ndim == 1:
        return vectors[pt.clip(position, 0, vectors.shape[0] - 1).astype("int64")]
    chosen = pt.eq(position[..., None], pt.arange(vectors.shape[-1]))
    return pt.switch(chosen, vectors, 0.0).sum(axis=-1)


def draw_position(size: Tensor, cumulative: Tensor) -> Tensor:
    """A random position, from the chances of being at or below each but the last."""
    return (pm.Uniform.dist(size=size)[..., None] > cumulative).sum(axis=-1)


class Categorical(Family):
    """``mu`` holds each category's probability, along the last axis."""

    name, title = "categorical", "Categorical"
    parameters = (SHARES,)
    support = support.UNORDERED
    pymc = "Categorical(p={mu})"
    bambi = ("categorical", {"mu": "p"})
    one_mode = True

    def logp(self, y: Tensor, mu: Value) -> Tensor:
        return pick(mu.log, y)

    def random(self, size: Tensor, mu: Value) -> Tensor:
        return draw_position(size, pt.cumsum(mu.value, axis=-1)[..., :-1])

    def moments(self, mu: Value) -> tuple[Tensor, Tensor]:
        return mu.value, mu.value * (1 - mu.value)


class Multinomial(Family):
    """Counts of each category in ``trials`` choices."""

    name, title = "multinomial", "Multinomial"
    parameters = (SHARES,)
    support = support.COUNT_VECTOR
    pymc = "Multinomial(n={trials}, p={mu})"
    bambi = ("multinomial", {"mu": "p"})
    one_mode = True

    def logp(self, y: Tensor, mu: Value, trials: Tensor) -> Tensor:
        arrangements = pt.gammaln(trials + 1) - pt.gammaln(y + 1).sum(axis=-1)
        return times(y, mu.log).sum(axis=-1) + arrangements

    def random(self, size: Tensor, mu: Value, trials: Tensor) -> Tensor:
        return pm.Multinomial.dist(trials.astype("int64"), mu.value, size=size)

    def moments(self, mu: Value, trials: Tensor) -> tuple[Tensor, Tensor]:
        mean = trials[..., None] * mu.value
        return mean, mean * (1 - mu.value)


class Dirichlet(Family):
    """Shares of a whole, from ``Dirichlet(mu * phi)``."""

    name, title = "dirichlet", "Dirichlet"
    parameters = (SHARES, PHI)
    support = support.SIMPLEX
    pymc = "Dirichlet(a={mu} * {phi}[..., None])"
    notation = r"{mu} \, {phi}"
    one_mode = True

    def logp(self, y: Tensor, mu: Value, phi: Value) -> Tensor:
        log_shapes = mu.log + phi.log[..., None]
        terms = (pt.exp(log_shapes) - 1) * pt.log(y) - log_gamma_of_exp(log_shapes)
        return terms.sum(axis=-1) + log_gamma_of_exp(phi.log)

    def random(self, size: Tensor, mu: Value, phi: Value) -> Tensor:
        shapes = pt.exp(pt.clip(mu.log + (phi.log + pt.zeros(size))[..., None], -700.0, 700.0))
        # Gammas over their sum. Each is drawn as its log, since a small shape's would underflow.
        jitter = pm.Exponential.dist(pt.ones_like(shapes))
        logs = pt.log(pm.Gamma.dist(shapes + 1, 1.0)) - jitter / shapes
        return pt.exp(logs - log_sum(logs)[..., None])

    def moments(self, mu: Value, phi: Value) -> tuple[Tensor, Tensor]:
        return mu.value, mu.value * (1 - mu.value) / (1 + phi.value[..., None])


class DirichletMultinomial(Family):
    """Each row's probabilities are drawn from ``Dirichlet(mu * phi)``."""

    name, title = "dirichlet_multinomial", "DirichletMultinomial"
    parameters = (SHARES, PHI)
    support = support.COUNT_VECTOR
    pymc = "DirichletMultinomial(n={trials}, a={mu} * {phi}[..., None])"
    notation = Dirichlet.notation
    one_mode = True

    def logp(self, y: Tensor, mu: Value, phi: Value, trials: Tensor) -> Tensor:
        log_shapes = pt.maximum(mu.log + phi.log[..., None], -1e300)
        return (
            Multinomial().logp(y, mu, trials)
            + log_rising_ratio(log_shapes, y).sum(axis=-1)
            - log_rising_ratio(phi.log, trials)
        )

    def random(self, size: Tensor, mu: Value, phi: Value, trials: Tensor) -> Tensor:
        return Multinomial().random(size, Value(Dirichlet().random(size, mu, phi)), trials)

    def moments(self, mu: Value, phi: Value, trials: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = Multinomial().moments(mu, trials)
        return mean, variance * ((trials + phi.value) / (1 + phi.value))[..., None]
