"""A Gaussian block whose entries are levels, such as groups, species or places.

A row points to its level, and a new table may bring new ones. Their effects are normal given those
of the fitted levels, and prediction, LOO and folds all use that one conditional distribution.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pymc_glms._support.lazy import linalg, sparse
from pymc_glms._support.parallel import single_threaded_blas
from pymc_glms.design.covariance import Covariance
from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError
from pymc_glms.parts.gaussian import GaussianBlock
from pymc_glms.parts.shared import correlations
from pymc_glms.parts.shared.block import Block, Channel
from pymc_glms.parts.shared.forms import Builder, Prediction
from pymc_glms.parts.shared.names import Variable

# This share of the variance is added to each level's own, so that a singular matrix has a factor.
JITTER = 1e-8
# New levels are predicted for many draws at once, if their shapes agree to within this share.
ALIKE = 0.01
# A kernel is smooth if a cubic through four shapes, a step apart, gives it to within this.
SMOOTH_STEP, SMOOTH_ERROR, TESTED_LEVELS = 0.1, 3e-4, 200


class Conditional(NamedTuple):
    """Effects given the other levels', with `means` as (draw, effect, level).

    A level's effects have the term's covariance times its entry of `variances`, as (draw, level).
    """

    means: np.ndarray
    variances: np.ndarray


class LevelEffects(GaussianBlock):
    """Effects whose covariance is that among one level's effects times that among the levels.

    Attributes
    ----------
    name, labels
        What the levels are called together, and each fitted one.
    sds, cors, shape
        An sd for each effect, their correlations, and any parameter of the `covariance`.
    covariance
        Among the levels, or None if they are independent.
    """

    name: str
    labels: Sequence[Any]
    sds: Block
    cors: Block
    shape: Block
    shape_variables: list[Variable]
    covariance: Covariance | None

    def levels(self, rows: Rows) -> np.ndarray | None:
        """Each row's level, with new ones numbered after the fitted. None if the rows have none."""
        raise NotImplementedError

    def new_labels(self, rows: Rows) -> Sequence[Any]:
        """Of the new levels in the table that some rows came from."""
        raise NotImplementedError

    def multipliers(self, rows: Rows) -> dict[int, np.ndarray]:
        """What each effect multiplies. The rows may be for one parameter, and lack the others'."""
        raise NotImplementedError

    @property
    def has_level_for_each_row(self) -> bool:
        """Whether a fitted row has the effects of just one level."""
        return True

    def membership(self, rows: Rows) -> Any:
        """A sparse matrix that takes the fitted levels' effects to their rows."""
        cells = np.arange(rows.size), self.levels(rows)
        return sparse.csr_array((np.ones(rows.size), cells), shape=(rows.size, self.count))

    def centred_columns(self, rows: Rows) -> np.ndarray:
        """The columns that the priors apply to, as (row, effect)."""
        return np.column_stack(list(self.multipliers(rows).values()))

    def design_matrices(self, rows: Rows) -> list[Any]:
        membership = self.membership(rows)
        return [sparse.diags_array(x).tocsr() @ membership for x in self.centred_columns(rows).T]

    def shape_start(self) -> dict[str, float]:
        """Where a search begins."""
        return self.shape.named(self._likely_shapes(0.5)) if self.shape else {}

    def _likely_shapes(self, shares: Any) -> np.ndarray:
        """Quantiles of the shape's prior, or else of its default."""
        assert self.covariance
        prior, domain = self.shape.priors[0], self.shape.domain
        if not prior.is_proper(domain):
            prior = self.covariance.default_prior(self.separations)
        return prior.quantile(shares, domain)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether nearby shapes can stand in for each other. With a free period they cannot."""
        if not self.shape:
            return True
        some = np.unique(np.linspace(0, self.count - 1, TESTED_LEVELS).astype(int))
        separations = self.separations[np.ix_(some, some)]
        likely = self.shape.unbounded(self._likely_shapes(np.array([[0.01, 0.2, 0.5, 0.8, 0.99]])))
        errors = []
        for middle in likely[np.isfinite(likely)]:
            around = middle + SMOOTH_STEP * np.array([[0, -1.5, -0.5, 0.5, 1.5]])
            exact, *nodes = (self.among(separations, x) for x in self.shape.bounded(around)[0])
            _require_correlations(self.name, exact)
            cubic = np.tensordot(np.array([-1, 9, 9, -1]) / 16, nodes, axes=1)
            errors.append(np.abs(cubic - exact).max())
        return all(error < SMOOTH_ERROR for error in errors)

    # The covariance.

    def scales(self, values: np.ndarray) -> np.ndarray:
        return self.sds.of(values)[..., None]

    def effect_factor(self, values: np.ndarray) -> np.ndarray:
        return correlations.cholesky_factor(self.cors.of(values), self.width)

    def covariance_factor(self, values: np.ndarray) -> np.ndarray:
        """Draws of the Cholesky factor of the covariance among one level's effects."""
        return self.scales(values) * self.effect_factor(values)

    @cached_property
    def separations(self) -> np.ndarray:
        """Of the fitted levels."""
        assert self.covariance
        return self.covariance.separations(self.labels, self.labels)

    @cached_property
    def variance(self) -> float:
        """A typical level's, for an sd of one."""
        if self.covariance is None or self.shape:
            return 1.0
        return float(np.diag(self.covariance.kernel(np, self.separations, None)).mean())

    def among(self, separations: Any, shape: Any, xp: Any = np, arrays: Any = np) -> Any:
        """The covariance matrix of some levels. A graph has its own `xp` and `arrays`."""
        assert self.covariance
        jitter = float(f"{JITTER * self.variance:.3g}") * arrays.eye(arrays.shape(separations)[0])
        return self.covariance.kernel(xp, separations, shape) + jitter

    def entry_factors(self, values: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        for draws, shape in self.by_shape(values) if self.covariance else ():
            yield draws, np.linalg.cholesky(self.among(self.separations, shape))

    def by_shape(self, values: np.ndarray, within: float = 0.0) -> Iterator[tuple[np.ndarray, Any]]:
        """Sets of draws whose shapes agree to `within` a share, each with their mean shape."""
        if not self.shape:
            yield np.arange(len(values)), None
            return
        shapes = self.shape.of(values)[:, 0]
        if within and not self.is_smooth:
            within = 0.0
        bins = np.round(self.shape.unbounded(shapes[None])[0] / within) if within else shapes
        order = np.argsort(bins, kind="stable")
        # Callers alternate NumPy's BLAS with SciPy's, whose threads would wait on each other.
        with single_threaded_blas():
            for draws in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1):
                yield draws, shapes[draws].mean() if within else shapes[draws[0]]

    def pymc_among_levels(self, builder: Builder, z: Any) -> Any:
        """Standard normal variables, as (level, ...), given the covariance among the levels."""
        if self.covariance is None:
            return z
        shape = next(map(builder.parameter, self.shape_variables), None)
        xp = builder.pt if self.shape else builder.np
        matrix = self.among(self.pymc_separations(builder), shape, xp, builder.np)
        factor = builder.let("level_factor", xp.linalg.cholesky(builder.let("covariance", matrix)))
        return builder.pt.dot(factor, z)

    def pymc_separations(self, builder: Builder) -> Any:
        """The fitted levels' `separations`, in the graph."""
        return builder.constant(f"{self.name}_matrix", self.separations)

    # Some levels given the others.

    def given_others(self, values: np.ndarray, labels: Sequence[Any]) -> Conditional:
        """The effects of each level, given those of all the fitted levels but itself."""
        means = np.zeros((len(values), self.width, len(labels)))
        variances = np.ones((len(values), len(labels)))
        if (covariance := self.covariance) is None:
            return Conditional(means, variances)
        places = {label: at for at, label in enumerate(self.labels)}
        fitted = [at for at, label in enumerate(labels) if label in places]
        new = [at for at, label in enumerate(labels) if label not in places]
        own, new_labels = [places[labels[at]] for at in fitted], [labels[at] for at in new]
        across = covariance.separations(self.labels, new_labels)
        alone = np.array([covariance.separations([x], [x])[0, 0] for x in new_labels])
        effects, weights = self.effects_of(values), np.empty((self.count, len(labels)))
        for draws, shape in self.by_shape(values, ALIKE):
            factor = linalg.cho_factor(self.among(self.separations, shape))
            precision = linalg.cho_solve(factor, np.eye(self.count)[:, own])
            left = np.empty(len(labels))
            left[fitted] = 1 / precision[own, range(len(own))]
            weights[:, fitted] = np.eye(self.count)[:, own] - precision * left[fitted]
            shared = covariance.kernel(np, across, shape)
            weights[:, new] = linalg.cho_solve(factor, shared)
            left[new] = covariance.kernel(np, alone, shape) - (shared * weights[:, new]).sum(axis=0)
            means[draws], variances[draws] = effects[draws] @ weights, np.maximum(left, 0)
        return Conditional(means, variances)

    def draw_new(self, values: np.ndarray, labels: Sequence[Any], seed: int) -> np.ndarray:
        """Joint draws of new levels' effects, given the fitted ones, as (draw, effect, level).

        By Matheron's rule, a draw from the prior at all the levels is corrected by what it misses
        at the fitted ones.
        """
        root = self.covariance_factor(values)
        if (covariance := self.covariance) is None:
            return root @ self._noise(len(values), labels, seed)
        effects, across = self.effects_of(values), covariance.separations(self.labels, labels)
        drawn = np.empty((len(values), self.width, len(labels)))
        from_prior = self.prior_sampler(len(values), labels, seed)
        for draws, shape in self.by_shape(values, ALIKE):
            at_fitted, at_new = np.split(root[draws] @ from_prior(draws, shape), [self.count], -1)
            factor = linalg.cho_factor(self.among(self.separations, shape))
            missed = (effects[draws] - at_fitted).reshape(-1, self.count)
            correction = linalg.cho_solve(factor, missed.T).T @ covariance.kernel(np, across, shape)
            drawn[draws] = at_new + correction.reshape(at_new.shape)
        return drawn

    def prior_sampler(
        self, n_draws: int, labels: Sequence[Any], seed: int
    ) -> Callable[[np.ndarray, Any], np.ndarray]:
        """For some draws and their shape, prior draws at the fitted levels and then the `labels`.

        They are for an sd of one. All the levels that are `known` are drawn, so that a level gets
        the same effects whichever others are asked for.
        """
        assert self.covariance
        others = sorted({*self.covariance.known, *labels} - {*self.labels})
        all_labels = [*self.labels, *others[: 1 + max(map(others.index, labels))]]
        wanted = [*range(self.count), *map(all_labels.index, labels)]
        separations = self.covariance.separations(all_labels, all_labels)
        noise = self._noise(n_draws, all_labels, seed)

        def sample(draws: np.ndarray, shape: Any) -> np.ndarray:
            return noise[draws] @ np.linalg.cholesky(self.among(separations, shape))[wanted].T

        return sample

    def _noise(self, n_draws: int, labels: Sequence[str], seed: int) -> np.ndarray:
        """Seeded by its label, a level's rows share its effects in any order, batch or call."""
        noise = np.empty((n_draws, self.width, len(labels)))
        for at, label in enumerate(labels):
            digest = int.from_bytes(hashlib.sha256(label.encode()).digest()[:8])
            rng = np.random.default_rng([seed, self.sds.at.start, digest])
            noise[..., at] = rng.normal(size=noise.shape[:2])
        return noise

    def _for_new_levels(
        self,
        rows: Rows,
        levels: np.ndarray,
        method: Callable[..., Any],
        values: np.ndarray,
        *more: int,
    ) -> list[np.ndarray]:
        """The arrays that a method gives for some labels, with an entry for each of `levels`.

        Dependent levels are costly, so the first batch of rows does the work for the whole table.
        """
        labels, positions = self.new_labels(rows), levels - self.count
        if self.covariance is None:
            wanted, positions = np.unique(positions, return_inverse=True)
            found = method(values, [labels[at] for at in wanted], *more)
        else:
            found = rows.remembered((method, *more), values, lambda: method(values, labels, *more))
        return [x[..., positions] for x in (found if isinstance(found, tuple) else [found])]

    # Prediction. The graph knows only the fitted levels.

    def effects_in_rows(self, prediction: Prediction, levels: np.ndarray) -> np.ndarray:
        """As (draw, effect, row). With no seed, a new level's are their conditional means."""
        values, rows, seed = prediction.values, prediction.rows, prediction.seed
        effects = self.effects_of(values)[:, :, np.minimum(levels, self.count - 1)]
        if (is_new := levels >= self.count).any():
            method, more = (self.given_others, ()) if seed is None else (self.draw_new, (seed,))
            found = self._for_new_levels(rows, levels[is_new], method, values, *more)
            effects[:, :, is_new] = found[0]
        return effects

    def predict(self, prediction: Prediction) -> bool:
        if (levels := self.levels(prediction.rows)) is not None:
            effects = self.effects_in_rows(prediction, levels)
            for at, column in self.multipliers(prediction.rows).items():
                prediction.add(self.channels[at], effects[:, at] * column)
        return True

    def unseen_loadings(self, values: np.ndarray, rows: Rows) -> dict[Channel, np.ndarray]:
        levels, columns = self.levels(rows), self.multipliers(rows)
        if not columns or (levels is not None and not (is_new := levels >= self.count).any()):
            return {}
        if levels is None:
            variances = np.full((1, rows.size), self.variance)
        else:
            variances = np.zeros((len(values), rows.size))
            found = self._for_new_levels(rows, levels[is_new], self.given_others, values)
            variances[:, is_new] = found[1]
        root, loadings = self.covariance_factor(values), dict[Channel, np.ndarray]()
        for at, column in columns.items():
            own = (np.sqrt(variances) * column)[..., None] * root[:, None, at]
            loadings[self.channels[at]] = loadings.get(self.channels[at], 0) + own
        return loadings


def _require_correlations(name: str, matrix: np.ndarray) -> None:
    is_scaled = np.isfinite(matrix).all() and np.allclose(np.diag(matrix), 1)
    if not (is_scaled and np.linalg.eigvalsh(matrix)[0] > 0):
        raise ModelError(
            f"The kernel for {name} does not give correlations at every shape that its prior "
            "allows. They must be finite, positive semi-definite, and 1 on the diagonal."
        )
