"""Refuse a posterior that is improper, which means that its density has no finite total.

That happens when the outcome is fitted exactly, so that its spread runs to zero; and when the data
and a flat prior both leave a direction unbounded, as under separation.
"""

import numpy as np

from pymc_glms._support import weighted
from pymc_glms.design.rows import Rows
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.parts.shared.block import Section
from pymc_glms.parts.shared.scales import Scales
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.coordinates import Coordinates
from pymc_glms.sampling.modes import Search
from pymc_glms.sampling.target import Target

# On the link scale. A proper posterior has lost all its mass long before.
FAR = 50.0
# A spread this far below the outcome's own is rounding error; and this far below is suspicious.
NOTHING, LITTLE = 1e-12, 1e-4


def require_posterior(problem: Problem, start: Target, search: Search) -> None:
    """Judge by where the climbs ended, the first of which was from `start`."""
    for end in search.ends:
        _refuse_exact_fit(problem, end)
    _refuse_unbounded(problem, start, max(search.ends, key=lambda end: end.height))


def _refuse_exact_fit(problem: Problem, mode: Target) -> None:
    """Refuse an outcome that the predictors reproduce, in every row or in too many."""
    rows, scales = problem.rows, Scales(problem.design, problem.rows)
    spreads = [x.name for x in problem.family.parameters[1:] if x.prior is None]
    spreads = [name for name in spreads if name not in problem.design.predictors]
    if "se" in rows.arrays or problem.design.measured:
        return  # Other errors remain if this spread is zero.
    if not spreads or scales.informative_rows <= len(problem.design.predictors["mu"].columns):
        return
    name, outcome = spreads[0], problem.design.response.name
    values = mode.constrain(mode.origin)
    spread, size = values[problem.layout.names.index(name)], _typical_distance(scales, rows)
    if spread > LITTLE * size:
        return
    tied = _rows_fitted_exactly(problem, values, spread, size)
    if tied is not None and not tied.all():
        values = np.unique(rows["y"][tied])
        how = f"are tied at {values[0]:g}" if len(values) == 1 else "are tied on one exact line"
        raise DataError(
            f"{rows.weights[tied].sum():,.0f} of the {rows.weights.sum():,.0f} values of "
            f"{outcome!r} "
            f"{how}. With so many ties, {problem.family.name} treats all the rest as outliers, and "
            f"{name} runs to zero. Use 'gaussian', or a hurdle or ordinal family that expects ties."
        )
    if tied is not None or spread < NOTHING * size:
        raise DataError(
            f"The predictors give {outcome!r} exactly, so {name} has no posterior. One of them was "
            "probably computed from the outcome: remove it."
        )


def _typical_distance(scales: Scales, rows: Rows) -> float:
    """Of the outcomes from their median. Unlike their sd, it is not set by one outlier."""
    outcomes, informative = scales.outcomes
    weights = rows.weights[informative]
    distances = np.abs(outcomes - weighted.median(outcomes, weights))
    if not distances.any():
        return scales.outcome_spread
    return weighted.median(distances, weights * (distances > 0))


def _rows_fitted_exactly(
    problem: Problem, values: np.ndarray, spread: float, size: float
) -> np.ndarray | None:
    """The rows near the mode's line, if some line passes through every one of them."""
    rows, main = problem.rows, problem.design.predictors["mu"]
    if not (problem.design.is_linear_in_outcome and main.columns):
        return None
    misses = rows["y"] - problem.arguments(values[None], rows)["mu"][0]
    near = np.abs(misses) < 100 * spread + 1e-9 * size
    if rows.weights[near].sum() <= len(main.columns):
        return None
    columns, outcome = (rows[main.design_key] - main.means)[near], rows["y"] - rows[main.offset_key]
    line = np.linalg.lstsq(columns, outcome[near])[0]
    return near if np.abs(outcome[near] - columns @ line).max() < 10 * NOTHING * size else None


def _refuse_unbounded(problem: Problem, start: Target, mode: Target) -> None:
    """Look for a direction among the flat parameters along which the density never falls.

    The candidates are each parameter's axis, the way that the search for the mode travelled, and
    the directions in which the mode has almost no curvature. A direction is unbounded if the
    density, `FAR` along it, is still near its peak and has stopped falling.
    """
    layout = problem.layout
    flat = np.array(layout.improper, dtype=int)
    if not flat.size:
        return
    among_rotated = np.searchsorted(mode.coordinates.rotated, flat)
    # In these units a step of length one changes a linear predictor by about one.
    metric = np.linalg.inv(start.coordinates.rotation)[:, among_rotated]
    n_coefficients = sum(len(x) for x in layout.blocks if x.section == Section.COEFFICIENTS)
    metric[:, flat < n_coefficients] /= np.sqrt(problem.rows.weights.sum())
    to_units = np.linalg.qr(metric, "r")
    precision_root = np.linalg.inv(mode.coordinates.rotation)[:, among_rotated]
    _, steepness, axes = np.linalg.svd(
        precision_root @ np.linalg.inv(to_units), full_matrices=False
    )
    level = axes[steepness < 0.1]
    travelled = to_units @ (mode.centre - start.centre)[flat]
    # A log-scale parameter may have run so far that a further step would overflow.
    reach = np.where(np.array(layout.domains) == "positive", 20.0, np.inf)
    base = Coordinates.plain(start.centre + np.clip(mode.centre - start.centre, -reach, reach))
    plain = mode.moved(**vars(base))
    peak, _ = plain.evaluate(plain.origin)
    for direction in (
        *to_units.T,
        *-to_units.T,
        level.T @ level @ travelled,
        travelled,
        *level,
        *-level,
    ):
        if not (length := np.linalg.norm(direction)):
            continue
        step = plain.origin
        step[flat] = np.linalg.solve(to_units, direction / length)
        (far, farther), _ = plain.evaluate(np.outer([FAR, 2 * FAR], step))
        if far > peak - 10 and farther > far - 0.5:
            sizes = np.abs(step[flat]) * np.linalg.norm(to_units, axis=0)
            names = [layout.names[at] for at in flat[sizes > 0.05 * sizes.max()]]
            if layout.unitless:
                raise ModelError(
                    f"The posterior is improper: the curve fits nearly as well however far "
                    f"{first_few(names)} goes, and a flat prior puts no bound on it. Give it a "
                    "proper prior, which may be wide."
                )
            raise ModelError(
                f"The posterior is improper: the data put no bound on {first_few(names)}, as under "
                "separation, and nor does a flat prior. Give it a proper prior, such as "
                "Normal(0, 2.5), or return to the defaults with update(priors=None)."
            )
