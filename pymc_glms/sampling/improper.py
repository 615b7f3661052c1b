"""Refuse a posterior that is improper: from flat priors under separation, or an exact fit."""

import numpy as np

from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.sampling.target import Target

# On the link scale. A proper posterior has lost all its mass long before.
FAR = 50.0


def refuse_exact_fit(start: Target, mode: Target) -> None:
    """Refuse an outcome that the predictors reproduce, which sends its spread to zero."""
    problem, layout = mode.problem, mode.problem.layout
    spreads = [p.name for p in problem.family.parameters if p.prior is None]
    spare_rows = problem.rows.size > len(layout.predictors["mu"].columns)
    for name, at in layout.constants.items():
        if name in spreads and spare_rows and mode.centre[at] - start.centre[at] < np.log(1e-12):
            raise DataError(
                f"The predictors give {problem.design.response.name!r} exactly, so {name} has no "
                "posterior. One of them was probably computed from the outcome: remove it."
            )


def refuse_improper(start: Target, mode: Target) -> None:
    """Look for a direction among the flat parameters along which the density never falls."""
    problem = mode.problem
    flat = np.array(problem.improper, dtype=int)
    if not flat.size:
        return
    # In these units a step of length one changes a linear predictor by about one.
    metric = np.linalg.inv(start.rotation)[:, flat]
    metric[:, flat < problem.layout.cutpoints.start] /= np.sqrt(problem.rows.size)
    to_units = np.linalg.qr(metric, "r")
    precision_root = np.linalg.solve(mode.rotation, np.eye(len(mode.rotation))[:, flat])
    _, steepness, axes = np.linalg.svd(
        precision_root @ np.linalg.inv(to_units), full_matrices=False
    )
    level = axes[steepness < 0.1]
    travelled = to_units @ (mode.centre - start.centre)[flat]
    # A log-scale parameter may have run so far that a further step would overflow.
    reach = np.where(np.array(problem.layout.domains) == "positive", 20.0, np.inf)
    base = start.centre + np.clip(mode.centre - start.centre, -reach, reach)
    plain = mode.moved(base, np.zeros((0, 0)))
    peak, _ = plain.evaluate(np.zeros(len(mode.centre)))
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
        step = np.zeros(len(mode.centre))
        step[flat] = np.linalg.solve(to_units, direction / length)
        (far, farther), _ = plain.evaluate(np.outer([FAR, 2 * FAR], step))
        if far > peak - 10 and farther > far - 0.5:
            sizes = np.abs(step[flat]) * np.linalg.norm(to_units, axis=0)
            names = [problem.layout.names[at] for at in flat[sizes > 0.05 * sizes.max()]]
            raise ModelError(
                f"The posterior is improper: the data put no bound on {first_few(names)}, as under "
                "separation, and nor does a flat prior. Give it a proper prior, such as "
                "Normal(0, 2.5), or return to the defaults with update(priors=None)."
            )
