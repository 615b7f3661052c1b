"""A Gaussian process over one or two columns, in one linear predictor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import STANDARD_NORMAL, Prior
from pymc_glms.parts.base import TermPart, chain, possible_prefixes, prefixes_for
from pymc_glms.parts.gaussian_process.kernels import MOST_LEVELS, Stationary
from pymc_glms.parts.gaussian_process.knots import cubic_stencils, knots_and_weights
from pymc_glms.parts.gaussian_process.term import ProcessTerm
from pymc_glms.parts.levels import JITTER, LevelEffects
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, DataSource, Prediction
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales, scale_prior

# The share of the process's variance that a grid may miss, at the fitted length scale.
MOST_MISSED = 0.05
# A prior draw has this many waves, whose frequencies are drawn afresh for every so many draws.
WAVES, DRAWS_A_SPECTRUM = 128, 20


def _keys(kind: str, term: ProcessTerm, parameter: str, prefixes: Sequence[str]) -> Keys:
    return Keys(chain(prefixes, [f"{kind}_{term.name}", kind]), (parameter, term.name))


class GaussianProcess(TermPart[ProcessTerm], LevelEffects):
    """Its levels are the term's knots. Between those of a grid, it is interpolated."""

    rank, term_type = 45, ProcessTerm
    covariance: Stationary

    def declare(self) -> list[Block]:
        term, prefixes = self.term, prefixes_for(self.predictor, self.output)
        self.name, self.labels, self.channels = term.name, term.knots, [self.channel]
        self.covariance = Stationary(term.kernel)
        self.sds, self.shape = (
            Block(
                [f"{self.prefix}{kind}_{term.name}"],
                Section.SCALES,
                "positive",
                [_keys(kind, term, self.predictor.parameter, prefixes)],
                is_shape=kind == "lscale",
            )
            for kind in ("sdgp", "lscale")
        )
        self.cors = Block([], Section.CORRELATIONS, "correlation")
        names = [f"{self.prefix}{term.name}[{at}]" for at in range(1, len(term.knots) + 1)]
        self.effects = Block(names, Section.HIDDEN)
        return [self.sds, self.shape, self.effects]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        return [
            _keys(kind, ProcessTerm(*ProcessTerm.variables_in(call)), parameter, prefixes)  # type: ignore[arg-type]
            for parameter, side in specification.parse().items()
            for call in side.specials
            if call.function == ProcessTerm.function
            for prefixes in possible_prefixes(specification, parameter)
            for kind in ("sdgp", "lscale")
        ]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        sd = scale_prior(scales.of(self.predictor.parameter).unit)
        return {self.sds: [sd], self.shape: [self.covariance.default_prior(self.separations)]}

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """A short length scale may explain what a long one leaves to noise, so both are tried."""
        yield self.sds.named(scales.of(self.predictor.parameter).unit / 2) | self.shape_start()
        yield self.shape.named(
            self.covariance.default_prior(self.separations).quantile(0.05, "positive")
        )

    def _stencils(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        knots, weights = np.hsplit(rows[self.key], 2)
        return knots.astype(int), weights

    def levels(self, rows: Rows) -> np.ndarray | None:
        return self._stencils(rows)[0][:, 0] if self.key in rows.arrays else None

    def new_labels(self, rows: Rows) -> Sequence[Any]:
        return rows.new_levels[self.key]

    def multipliers(self, rows: Rows) -> dict[int, np.ndarray]:
        return {0: np.ones(rows.size)} if self.key in rows.arrays else {}

    @property
    def has_level_for_each_row(self) -> bool:
        return not self.term.spacing

    def membership(self, rows: Rows) -> Any:
        knots, weights = self._stencils(rows)
        cells = np.repeat(np.arange(rows.size), knots.shape[1]), knots.ravel()
        return sparse.csr_array((weights.ravel(), cells), shape=(rows.size, self.count))

    def effects_in_rows(self, prediction: Prediction, levels: np.ndarray) -> np.ndarray:
        knots, weights = self._stencils(prediction.rows)
        used, positions = np.unique(knots, return_inverse=True)
        matrix = np.zeros((len(knots), len(used)))
        np.add.at(matrix, (np.arange(len(knots))[:, None], positions.reshape(knots.shape)), weights)
        return super().effects_in_rows(prediction, used) @ matrix.T

    def draw_new(self, values: np.ndarray, labels: Sequence[Any], seed: int) -> np.ndarray:
        """A point shares the jitter of its nearest knot, or the curve would jump at each knot."""
        nearest = self.covariance.separations(self.labels, labels).argmin(axis=0)
        used, positions = np.unique(nearest, return_inverse=True)
        smooth = super().draw_new(values, [*labels, *(self.labels[at] for at in used)], seed)
        jitter = self.effects_of(values)[..., used] - smooth[..., len(labels) :]
        return smooth[..., : len(labels)] + jitter[..., positions]

    def prior_sampler(
        self, n_draws: int, labels: Sequence[Any], seed: int
    ) -> Callable[[np.ndarray, Any], np.ndarray]:
        """Each draw is a whole function, so that separate calls agree, as a slope needs.

        It is a sum of waves whose frequencies come from the kernel's spectrum (Rahimi and Recht
        2007), one from each of many strata. Its covariance is the kernel's.
        """
        points = np.array([*self.labels, *labels]) - self.labels[0]
        edges = np.append(np.exp(-20 * np.linspace(0, 1, WAVES) ** 2), 0)
        shares, dimensions = -np.diff(edges), points.shape[1]

        def some(draws: np.ndarray, lscale: float) -> np.ndarray:
            rng = np.random.default_rng([seed, self.sds.at.start, draws[0]])
            sizes = self.covariance.frequencies(edges[:-1] - shares * rng.random(WAVES), dimensions)
            # Steps of the golden ratio spread the waves' directions evenly.
            turns = np.pi * (rng.random() + 0.618034 * np.arange(WAVES)) * (dimensions > 1)
            angles = points @ (sizes / lscale * [np.cos(turns), np.sin(turns)])[:dimensions]
            sines, cosines = np.sqrt(shares) * rng.normal(size=(2, len(draws), WAVES))
            values = sines @ np.sin(angles).T + cosines @ np.cos(angles).T
            values[:, : self.count] += np.sqrt(JITTER) * rng.normal(size=(len(draws), self.count))
            return values[:, None]

        def sample(draws: np.ndarray, lscale: float) -> np.ndarray:
            sets = np.array_split(draws, -(-len(draws) // DRAWS_A_SPECTRUM))
            return np.concatenate([some(x, lscale) for x in sets])

        return sample

    def findings(self, values: np.ndarray) -> list[str]:
        if not (spacing := self.term.spacing):
            return []
        lscale = float(np.median(self.shape.of(values)))
        # The variance of the interpolation's error, averaged over one cell of the grid.
        points = np.random.default_rng(0).random((200, len(self.labels[0])))
        cells, weights = cubic_stencils(points)
        among, across = (
            self.covariance.kernel(np, self.covariance.separations(x, cells[0]), lscale / spacing)
            for x in (cells[0], points)
        )
        missed = np.mean(1 + (weights * (weights @ among - 2 * across)).sum(axis=1))
        if missed <= MOST_MISSED:
            return []
        remedy = (
            f"Give it more knots than its {self.count}, as in {self.name[:-1]}, k = "
            f"{min(2 * self.count, MOST_LEVELS)})."
            if self.count < 0.9 * MOST_LEVELS
            else "Fit a smaller region, or round the points to fewer than k distinct ones."
        )
        return [
            f"The grid of {self.name} is too coarse for its length scale of {lscale:.3g}: its "
            f"knots are {spacing:.3g} apart, and miss {missed:.0%} of its variance. {remedy}"
        ]

    def name_variables(self, names: Names) -> None:
        stem, numbers = self.prefix + self.name, range(1, self.count + 1)
        self.variable = names.vector(self.effects, stem, f"{self.name}_knot", numbers)
        self.sd_variable, self.shape_variables = names.scalar(self.sds), [names.scalar(self.shape)]
        self.variables = [self.sd_variable, *self.shape_variables, self.variable]
        self.z, self.dims = names.fresh(f"{stem}_z"), self.variable.dims

    def pymc(self, builder: Builder) -> None:
        sd = builder.parameter(self.sd_variable)
        z = builder.random(self.z, STANDARD_NORMAL, self.dims)
        at_knots = builder.keep(
            self.variable.name, sd * self.pymc_among_levels(builder, z), self.dims
        )
        columns = builder.data(f"{self.key}_knots", self.key, self._source)
        size = 4 ** len(self.term.variables) if self.term.spacing else 1
        values = at_knots[columns[:, :size].astype("int64")]
        builder.add(self.channel, (values * columns[:, size:]).sum(axis=1))

    def pymc_separations(self, builder: Builder) -> Any:
        knots = builder.constant(f"{self.name}_knots", np.array(self.labels))
        return builder.let("distances", builder.np.linalg.norm(knots[:, None] - knots, axis=-1))

    def _source(self, data: DataSource) -> str:
        term, knots = self.term, data.constant(f"{self.name}_knots", np.array(self.labels))
        arguments = ", ".join([knots, *map(data.numbers, term.variables)])
        return data.call(knots_and_weights, arguments, origin=term.origin, spacing=term.spacing)

    def latex(self, page: notation.Page) -> None:
        owner, variables = notation.owner(self.predictor, self.output), self.term.variables
        tag = f"{owner}_{{{', '.join(notation.text(x.text) for x in variables)}}}"
        page.summands[self.channel].append(f"f{tag}({', '.join(map(notation.in_row, variables))})")
        kernel = self.covariance.latex().replace(r"(\rho)", rf"(\rho{tag})")
        page.priors += [
            rf"f{tag} &\sim \operatorname{{GP}}(0, {{\tau{tag}}}^2 \, {kernel})",
            notation.distributed(rf"\tau{tag}", self.sds),
            notation.distributed(rf"\rho{tag}", self.shape),
        ]
