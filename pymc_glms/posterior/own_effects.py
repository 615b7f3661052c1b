"""A fitted row's log likelihood, with the effects of its own groups integrated out.

Take the effects ``u`` of the row's groups, and fix all others at a draw. Then the row's
probability given the other rows is a ratio of two integrals over ``u``: of the likelihood of all
the rows that ``u`` touches, and of the same without this row.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms._support.parallel import map_in_order
from pymc_glms.design.rows import distinct_rows
from pymc_glms.parts.levels import Conditional, LevelEffects
from pymc_glms.parts.shared.block import Channel
from pymc_glms.posterior import quadrature
from pymc_glms.posterior.draws import BATCH_CELLS
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.unseen import Mixture
from pymc_glms.problem.problem import Problem

# Of the worst draw. A row's score averages over the draws, and errs about a tenth as much.
TOLERANCE = 0.03
# Of the sum of all the rows' scores, in which errors of one sign add up.
TOTAL_BIAS = 0.3


def groupings_of(problem: Problem) -> dict[str, list[LevelEffects]]:
    """The parts whose effects the outcomes alone inform, by their levels' name, finest first."""
    found: dict[str, list[LevelEffects]] = {}
    parts = (x for x in problem.parts if isinstance(x, LevelEffects) and x.has_level_for_each_row)
    for part in sorted(parts, key=lambda part: -part.count):
        if problem.design.predictors[part.channels[0][0]].role != "measured":
            found.setdefault(part.name, []).append(part)
    return found


@dataclass(frozen=True)
class OwnEffects:
    """The effects that each row has in some of `groupings_of` its model."""

    posterior: Posterior
    groupings: Collection[str]

    @property
    def parts(self) -> list[LevelEffects]:
        """Those that hold the effects."""
        by_name = groupings_of(self.posterior.problem)
        return [part for name in self.groupings for part in by_name[name]]

    @property
    def count(self) -> int:
        """How many effects a row has."""
        return sum(part.width for part in self.parts)

    def group_sizes(self) -> np.ndarray:
        """How many rows each row's group has, as (grouping, row)."""
        return np.array([np.bincount(level)[level] for level in self._levels()])

    def _levels(self) -> list[Any]:
        return [*{x.name: x.levels(self.posterior.problem.rows) for x in self.parts}.values()]

    @cached_property
    def _priors(self) -> dict[LevelEffects, Conditional]:
        """Of each level's effects given the other levels', where that says anything."""
        values = self.posterior.flat
        return {x: x.given_others(values, x.labels) for x in self.parts if x.covariance}

    def logp(self, positions: np.ndarray, portions: np.ndarray) -> np.ndarray:
        """Of the left-out `portions` of some rows, as (draw, row), given the rest of the data."""
        levels, weights = self._levels(), self.posterior.problem.rows.weights
        touched = sparse.csr_array((len(positions), len(weights)), dtype=bool)
        for level in levels:
            members = sparse.csr_array((level >= 0, (level, np.arange(len(level)))))
            touched += members[level[positions]]
        powers = sparse.csr_array(touched * weights)
        own = sparse.diags_array(portions) @ self._left_out()[positions]
        first, inverse = distinct_rows([level[positions] for level in levels], len(positions))
        # Both integrals at once, so that there are batches enough for every core.
        owners, both = np.append(positions[first], positions), [powers[first], powers - own]
        found = self._log_marginals(owners, sparse.vstack(both, format="csr"))
        return found[:, inverse] - found[:, len(first) :]

    def _left_out(self) -> Any:
        """For each row, how much of every row is left out with one copy of it."""
        return sparse.eye_array(self.posterior.problem.rows.size, format="csr")

    def _log_marginals(self, owners: np.ndarray, powers: Any) -> np.ndarray:
        """One integral over each owner's effects, of the rows' likelihoods to some `powers`."""
        n_draws, sizes = len(self.posterior.flat), np.diff(powers.indptr)
        result, wanted = np.zeros((n_draws, len(owners))), np.flatnonzero(sizes)
        # Groups of a size are alike, and share the smallest rule that suits them.
        wanted = wanted[np.argsort(sizes[wanted], kind="stable")]
        cells = sizes[wanted].cumsum() * n_draws * self.posterior.outcome.width
        numbers = 2 * cells // BATCH_CELLS  # Each keeps its peak and axes beside its rows.
        batches = [wanted[numbers == number] for number in np.unique(numbers)]
        found = map_in_order(lambda batch: self._integrate(owners[batch], powers[batch]), batches)
        for batch, values in zip(batches, found, strict=True):
            result[:, batch] = values
        return result

    def _integrate(self, owners: np.ndarray, powers: Any) -> np.ndarray:
        posterior, rows = self.posterior, self.posterior.problem.rows
        members, owner_of = rows.take(powers.indices), powers.tocoo().row
        mixture, variables = posterior.mixture(members), []
        for part in self.parts:
            level, factor = part.levels(rows.take(owners)), part.covariance_factor(posterior.flat)
            effects, sds = part.effects_of(posterior.flat)[:, :, level], np.ones((1, len(owners)))
            if prior := self._priors.get(part):
                effects, sds = effects - prior.means[..., level], np.sqrt(prior.variances[:, level])
            reach = sds[:, owner_of] * (part.levels(members) == np.asarray(level)[owner_of])
            for at, drawn in enumerate(np.linalg.solve(factor, effects).swapaxes(0, 1) / sds):
                loadings: dict[Channel, np.ndarray] = {}
                for effect, column in part.multipliers(members).items():
                    own, channel = factor[:, effect, [at]] * (column * reach), part.channels[effect]
                    loadings[channel] = loadings.get(channel, 0) + own
                variables.append(_Variable(loadings, drawn))
        outputs = [{output for _, output in x.loadings} for x in variables]
        if mixture.n_responses == 1 or max(map(len, outputs)) > 1:
            return _log_marginal(mixture, variables, powers)
        total = np.zeros(())
        for at, response in enumerate(mixture.responses()):
            own = [x.alone() for x, used in zip(variables, outputs, strict=True) if at in used]
            total = total + _log_marginal(response, own, powers)
        return total


class _Variable(NamedTuple):
    """A standard normal variable behind the effects: how it moves each member, and its draws."""

    loadings: dict[Channel, np.ndarray]
    drawn: np.ndarray

    def alone(self) -> "_Variable":
        """For a mixture of just the one response that it moves."""
        return self._replace(loadings={(name, 0): x for (name, _), x in self.loadings.items()})


def _log_marginal(mixture: Mixture, variables: list[_Variable], powers: Any) -> np.ndarray:
    """As (draw, owner). The mixture's rows are the first owner's members, then the next one's."""
    owner_of, start = powers.tocoo().row, np.array([x.drawn for x in variables])
    moves = [(at, *pair) for at, x in enumerate(variables) for pair in x.loadings.items()]
    channels = [channel for _, channel, _ in moves]
    at_zero = mixture.shifted(channels, (-x * start[at][:, owner_of] for at, _, x in moves))

    def for_draws(draws: np.ndarray | slice) -> quadrature.Function:
        some, loadings = at_zero.take(draws), [(at, x[draws]) for at, _, x in moves]

        def log_likelihood(z: np.ndarray) -> np.ndarray:
            shifts = (x * z[at][:, owner_of] for at, x in loadings)
            logp = some.shifted(channels, shifts).logp()
            return np.add.reduceat(logp * powers.data, powers.indptr[:-1], axis=1)

        return log_likelihood

    widest = quadrature.extreme_draws(np.sum([np.square(x) for *_, x in moves], axis=0))
    bias = min(quadrature.MOST_BIAS, TOTAL_BIAS / powers.shape[1])
    return quadrature.log_expectation(for_draws, start, widest, TOLERANCE, bias)
