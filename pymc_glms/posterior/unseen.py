"""Integrals over the effects of groups that the fit never saw, or that a question leaves out.

Such effects add one normal variable to each linear predictor that has them, however many terms
there are, so the integral usually has one dimension.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pymc_glms.errors import ModelError
from pymc_glms.families.continuous import Gaussian
from pymc_glms.families.links import IDENTITY
from pymc_glms.parts.shared.block import Channel
from pymc_glms.posterior import quadrature
from pymc_glms.problem.likelihood import Arguments, Likelihood
from pymc_glms.problem.problem import Covariances

LOGP_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Mixture:
    """The outcome's distribution in each draw and row, mixed over unseen normal effects.

    Attributes
    ----------
    variances
        Of those effects on each linear predictor, as (draw, row).
    covariances
        For the pairs of those predictors whose effects are correlated.
    """

    likelihood: Likelihood
    arguments: Arguments
    variances: dict[Channel, np.ndarray] = field(default_factory=dict)
    covariances: Covariances = field(default_factory=dict)

    def take(self, positions: np.ndarray | slice, axis: int = 0) -> "Mixture":
        """Some of the draws or, on axis 1, some of the rows."""

        def taken[K](arrays: Mapping[K, np.ndarray]) -> dict[K, np.ndarray]:
            where = (slice(None), positions) if axis else positions
            return {key: x if x.shape[axis] == 1 else x[where] for key, x in arrays.items()}

        return Mixture(
            self.likelihood, taken(self.arguments), taken(self.variances), taken(self.covariances)
        )

    def shifted(self, channels: Iterable[Channel], shifts: Iterable[np.ndarray]) -> "Mixture":
        """With something added to some linear predictors."""
        moved = dict(self.arguments)
        for (name, output), shift in zip(channels, shifts, strict=True):
            if (given := self.arguments[name]).ndim == 2:
                moved[name] = moved[name] + shift
                continue
            if moved[name] is given:
                moved[name] = np.broadcast_to(given, (*shift.shape, given.shape[2])).copy()
            moved[name][..., output] += shift
        return replace(self, arguments=moved)

    def responses(self) -> Iterator["Mixture"]:
        """Each of several responses alone. Given their effects, they are independent."""
        for at in range(self.n_responses):
            arguments = {k: x[..., [at]] if x.ndim == 3 else x for k, x in self.arguments.items()}
            variances = {(name, 0): x for (name, own), x in self.variances.items() if own == at}
            covariances = {
                ((one[0], 0), (other[0], 0)): x
                for (one, other), x in self.covariances.items()
                if one[1] == other[1] == at
            }
            yield Mixture(self.likelihood, arguments, variances, covariances)

    @property
    def n_responses(self) -> int:
        """How many responses a row has."""
        if not self.likelihood.family.several_responses:
            return 1
        return max((x.shape[2] for x in self.arguments.values() if x.ndim == 3), default=1)

    @property
    def in_curve(self) -> dict[Channel, np.ndarray]:
        """The variances of the effects that pass through a non-linear formula."""
        names = self.likelihood.nonlinear_parameters
        return {key: x for key, x in self.variances.items() if key[0] in names}

    def drawn(self, seed: list[int]) -> Arguments:
        """The arguments, as if each row were in a new group of its own."""
        if not self.variances:
            return self.arguments
        sds = self._sds()
        z = np.random.default_rng(seed).normal(size=sds.shape)
        return self.shifted(self.variances, sds * self._correlator()(z)).arguments

    def average(self, function: Callable[[Arguments], np.ndarray]) -> np.ndarray:
        """A function's average over the effects. With several responses it has a value for each."""
        if not self.variances:
            return function(self.arguments)
        if self.n_responses > 1:
            return np.concatenate([x.average(function) for x in self.responses()], axis=-1)
        for channel, variance in self.variances.items():
            if (rate := self._exponential_rate(function, channel)) is not None:
                # The mean of exp(effect) is exp(variance / 2), and weighing by it moves the other
                # effects by their covariances with this one.
                others = {key: x for key, x in self.variances.items() if key != channel}
                shifts = {key: rate * x for (key, own), x in self._pairs() if own == channel}
                shifts[channel] = rate * variance / 2
                moved = replace(self, variances=others).shifted(shifts, shifts.values())
                return moved.average(function)
        sds = self._sds()
        with np.errstate(all="ignore"):
            if self.in_curve:
                replace(self, variances=self.in_curve)._refuse_poles(function)
            return quadrature.expectation(self._integrand(function, sds), sds.shape, self._widest())

    def logp(self) -> np.ndarray:
        """Each row's log likelihood as (draw, row), with the effects integrated out."""
        if not self.variances:
            return self.likelihood.logp(self.arguments)
        if self.n_responses > 1 and all(one[1] == other[1] for (one, other), _ in self._pairs()):
            return np.sum([response.logp() for response in self.responses()], axis=0)
        if self._stays_normal():
            mean, variance = self.likelihood.moments(self.arguments)
            variance = variance + self.variances["mu", 0]
            squares = np.square(self.arguments["y"] - mean) / variance
            return -0.5 * (squares + np.log(2 * np.pi * variance))
        sds = self._sds()
        if not (mixed := sds.any(axis=(0, 1))).all():
            logp = np.empty(sds.shape[1:])
            logp[:, ~mixed] = self.likelihood.logp(self.take(~mixed, axis=1).arguments)
            if mixed.any():
                logp[:, mixed] = self.take(mixed, axis=1).logp()
            return logp
        integrand = self._integrand(self.likelihood.logp, sds)
        return quadrature.log_expectation(
            integrand, np.zeros(sds.shape), self._widest(), LOGP_TOLERANCE
        )

    def _refuse_poles(self, function: Callable[[Arguments], np.ndarray]) -> None:
        sds = self._sds()
        if not quadrature.converges(self._integrand(function, sds), sds.shape, self._widest()):
            raise ModelError(
                "The curve has no average over the population of groups, since some groups' "
                "effects would make it divide by zero. Use groups='fitted' or 'typical', or model "
                "the log of a parameter that must stay positive."
            )

    def _sds(self) -> np.ndarray:
        arrays = (*self.arguments.values(), *self.variances.values())
        cells = np.broadcast_shapes(*(x.shape[:2] for x in arrays))
        return np.sqrt([np.broadcast_to(x, cells) for x in self.variances.values()])

    def _pairs(self) -> list[tuple[tuple[Channel, ...], np.ndarray]]:
        """The covariances between different predictors, of those whose effects are mixed over."""
        items = self.covariances.items()
        return [(pair, x) for pair, x in items if len(self.variances.keys() & set(pair)) == 2]

    def _correlator(self) -> Callable[[np.ndarray], np.ndarray]:
        """It gives standard normal variables, as (predictor, draw, row), their correlations."""
        if not (pairs := self._pairs()):
            return lambda z: z
        sds, places = self._sds(), {channel: at for at, channel in enumerate(self.variances)}
        matrix = np.tile(np.eye(len(sds)), (*sds.shape[1:], 1, 1))
        for (one, other), covariance in pairs:
            i, j = places[one], places[other]
            matrix[..., i, j] = covariance / np.maximum((1 + 1e-12) * sds[i] * sds[j], 1e-300)
        factor = np.linalg.cholesky(matrix)
        return lambda z: np.einsum("drij,jdr->idr", factor, np.broadcast_to(z, sds.shape))

    def _widest(self) -> np.ndarray:
        return quadrature.extreme_draws(np.sum(list(self.variances.values()), axis=0))

    def _integrand(
        self, function: Callable[[Arguments], np.ndarray], sds: np.ndarray
    ) -> quadrature.Integrand:
        def for_draws(draws: np.ndarray | slice) -> quadrature.Function:
            some, own = self.take(draws), sds[:, draws]
            correlated = some._correlator()
            return lambda z: function(some.shifted(self.variances, own * correlated(z)).arguments)

        return for_draws

    def _exponential_rate(
        self, function: Callable[[Arguments], np.ndarray], channel: Channel
    ) -> int | None:
        """1 if a function goes as the exponential of a linear predictor; 0 if it ignores it."""
        pilot = self.take(self._widest())
        far = np.minimum(8 * np.sqrt(pilot.variances[channel]), 100.0)
        below, centre, above = (
            np.atleast_3d(function(pilot.shifted([channel], [side * far]).arguments))
            for side in (-1, 0, 1)
        )
        for rate in (0, 1):
            growth = np.exp(rate * far[..., None])
            if np.allclose([below * growth, above / growth], centre, rtol=1e-10, atol=0):
                return rate
        return None

    def _stays_normal(self) -> bool:
        return (
            type(self.likelihood.family) is Gaussian
            and list(self.variances) == [("mu", 0)]
            and self.likelihood.links.get("mu") == IDENTITY
            and not {"censored", "floor"} & self.arguments.keys()
        )
