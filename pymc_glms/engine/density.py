"""The engine's `Density`: the parts' steps, and between them the likelihood's, as machine code."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg

from pymc_glms._support.progress import Progress
from pymc_glms.design.columns import triangular_factor
from pymc_glms.design.rows import Rows
from pymc_glms.engine import collapsed, softplus
from pymc_glms.engine.compiled import nuts
from pymc_glms.engine.compiled.runner import CompiledRunner
from pymc_glms.engine.program import FAST_FORMS, Estimate, Program
from pymc_glms.engine.row_steps import RowSteps
from pymc_glms.parts.shared.block import Channel
from pymc_glms.parts.shared.scales import Scales
from pymc_glms.problem.likelihood import Arguments, central_differences
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling import geometry
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.settings import Settings
from pymc_glms.sampling.target import Points, Target

# In log units for each parameter. A change of variables alone cannot lower the density as much.
GREATEST_FALL = 20


class EngineDensity:
    """The first `n_forward` of its steps give the parameters' values."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._scales = problem, Scales(problem.design, problem.rows)
        self.n_exact, self._knees = 0, np.full(problem.layout.size, np.inf)
        self._write(None, problem.rows)
        self._rough_rotation: np.ndarray | None = None

    @property
    def is_local(self) -> np.ndarray:
        return self.program.is_local[: self.program.size - self.n_exact]

    @property
    def is_standardised(self) -> np.ndarray:
        return self.program.is_standardised[: self.program.size - self.n_exact]

    def evaluate(
        self, points: np.ndarray, coordinates: Coordinates
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.runner.evaluate(points, coordinates)

    def constrain(self, points: np.ndarray, coordinates: Coordinates) -> np.ndarray:
        values = slice(self.program.size, 2 * self.program.size)
        centred = self.runner.workspace(points, coordinates, self.n_forward, values)
        return self.problem.to_reported(centred)

    def vector_at(self, values: np.ndarray) -> np.ndarray:
        vector = self.problem.to_centred(values)
        for block in self.problem.layout.blocks:
            vector[block.at] = self.program.inverses.get(block, block.unbounded)(block.of(vector))
        return np.where(self.is_standardised, 0.0, vector)

    def rough_rotation(self, rotated: np.ndarray) -> np.ndarray | None:
        """From the data's scales alone: a QR of each design, and no likelihood."""
        if self.problem.likelihood.derived:
            return None
        if self._rough_rotation is None:
            self._rough_rotation = np.diag(self.program.sds[rotated])
            for (name, _), columns in self._plain_coefficients().items():
                at = np.searchsorted(rotated, list(columns))
                self._rough_rotation[np.ix_(at, at)] = self._whitening(name, columns)
        return self._rough_rotation

    def restandardised(self, target: Target) -> Target:
        origin, whole = target.origin[None], slice(0, self.program.length)
        workspace = self.runner.workspace(origin, target.coordinates, self.n_forward, whole)
        values = target.constrain(target.origin)
        centred = target.moved(centre=np.where(self.is_standardised, 0.0, target.centre))

        def standardised(*, damped: bool) -> Target:
            found = derivatives_at(
                self.problem, self._weighted, self._scales, values, damped=damped
            )
            density = self._rewritten(Estimate(workspace, values, found), self._weighted)
            return replace(centred, density=density)

        # The new centre is a step of Newton's method, which can overshoot when far from the mode.
        full_step, floor = standardised(damped=False), target.height - GREATEST_FALL * len(values)
        # Effects can be integrated out only while their standardisation is exact, and so undamped.
        return full_step if self.n_exact or full_step.height > floor else standardised(damped=True)

    def with_rows(self, powers: np.ndarray | bool) -> "EngineDensity":
        rows = self.problem.rows
        return self._rewritten(self.program.estimate, rows.replace(weight=rows.weights * powers))

    def for_sampling(self, mode: Target) -> Target:
        density = copy.copy(self)
        if (first := collapsed.first_entry(self.problem, mode)) is not None:
            density.n_exact = self.program.size - first
            mode = collapsed.at_mode(density, mode)
        density._knees, coordinates = softplus.knees_at(self.problem, mode)
        if np.isinf(density._knees).all():
            return mode
        mode = Target(density._rewritten(self.program.estimate, self._weighted), coordinates)
        return geometry.whitened(mode.moved_to(geometry.climb(mode, mode.origin)))

    def run_nuts(self, target: Target, settings: Settings, seed: int, bar: Progress) -> Points:
        return nuts.run(self.runner, target, settings, seed, bar)

    def _write(self, estimate: Estimate | None, weighted: Rows) -> None:
        """The likelihood takes its weights from `weighted`, which is otherwise the same rows."""
        self.program = program = Program(self.problem, self._scales, estimate, self._knees)
        # Effects are standardised given the residuals' correlation, so that is written first.
        for part in sorted(self.problem.parts, key=lambda part: part is not self.problem.series):
            FAST_FORMS[type(part)](part, program)
        likelihood = RowSteps(program, weighted)
        self.steps = [*program.forward, *likelihood, *reversed(program.backward)]
        self.n_forward, self._weighted = len(program.forward), weighted
        self.runner = CompiledRunner(self.steps, program.length)
        self.work = sum(argument.size for step in self.steps for argument in step.arguments)

    def _rewritten(self, estimate: Estimate | None, weighted: Rows) -> "EngineDensity":
        changed = copy.copy(self)
        changed._write(estimate, weighted)
        return changed

    def _plain_coefficients(self) -> dict[Channel, dict[int, np.ndarray]]:
        """For each linear predictor, its unbounded coefficients' centred columns by entry."""
        found: dict[Channel, dict[int, np.ndarray]] = defaultdict(dict)
        for channel, matrix, _, means, block, _ in self.program.summands:
            for at, prior in enumerate(block.priors if block else ()):
                if block and not geometry.count_bounds(prior, block.domain):
                    mean = 0.0 if means is None else means[at]
                    found[channel][block.at.start + at] = matrix[:, at] - mean
        return found

    def _whitening(self, parameter: str, columns: dict[int, np.ndarray]) -> np.ndarray:
        matrix, priors = np.array([*columns.values()]).T, self.problem.layout.scalar_priors
        factor = triangular_factor(matrix, np.zeros(len(columns)), self.problem.rows.weights)
        widths = [
            np.ptp(priors[at].quantile(np.array([0.3, 0.7]), "real"))
            if at in priors and priors[at].is_proper("real")
            else np.inf
            for at in columns
        ]
        stacked = np.vstack(
            [factor / self._scales.of(parameter).unit, np.diag(1 / np.array(widths))]
        )
        root = np.linalg.qr(stacked, "r")
        # A refit may have left a flat prior's column with no rows.
        root += np.diag(np.diag(root) == 0)
        return linalg.solve_triangular(root, np.eye(len(columns)))


def derivatives_at(
    problem: Problem, rows: Rows, scales: Scales, values: np.ndarray, *, damped: bool
) -> Callable[[Channel], tuple[np.ndarray, np.ndarray]]:
    """Each row's slope and curvature in a linear predictor, by central differences.

    If `damped`, the curvature is raised so that a step of Newton's method is at most one unit.
    """

    def of_outcomes(moved: Arguments) -> np.ndarray:
        return problem.likelihood.logp(moved)[0] * rows.weights

    def of_predictors(moved: Arguments) -> np.ndarray:
        return problem.likelihood.evaluate("predictors", moved)[0][0] * rows.copies

    def derivatives(channel: Channel) -> tuple[np.ndarray, np.ndarray]:
        name = channel[0]
        role = problem.design.predictors[name].role
        if role == "nonlinear":  # By the chain rule, as in the Gauss-Newton method.
            slope, curvature = derivatives(("mu", 0))
            loading = np.nan_to_num(problem.likelihood.evaluate(f"slope:{name}", arguments)[0][0])
            return slope * loading, curvature * np.square(loading)
        # An uncertain value gives way, so its outcome holds little.
        logp = of_predictors if role == "measured" else of_outcomes
        step = 1e-2 * scales.of(name).unit
        slope, curvature = central_differences(logp, arguments, channel, step)
        if damped:
            curvature = np.maximum(curvature, np.abs(slope) / scales.of(name).unit)
        usable = np.isfinite(curvature)
        return np.where(usable, slope, 0.0), np.where(usable, np.maximum(curvature, 0.0), 0.0)

    arguments = problem.sequential_arguments(values[None])
    return derivatives
