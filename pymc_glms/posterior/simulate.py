"""Parameters from the priors or from the caller, and outcomes from those parameters."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.design import learn_design
from pymc_glms.design.labels import Label
from pymc_glms.design.specification import Specification
from pymc_glms.errors import DataError, ModelError, first_few, nearest
from pymc_glms.families import Family
from pymc_glms.graph.layout import GroupBlock, Layout
from pymc_glms.graph.problem import Problem
from pymc_glms.posterior.predict import Posterior

_IN_RANGE = {
    "real": (-np.inf, np.inf),
    "positive": (0, np.inf),
    "unit": (0, 1),
    "correlation": (-1, 1),
}


def draw_from_priors(problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
    """Parameters as (draw, parameter)."""
    layout = problem.layout
    if flat := problem.improper:
        names = first_few((layout.names[at] for at in flat), 20)
        keys = dict.fromkeys(problem.keys[at] for at in flat)
        raise ModelError(
            f"Nothing can be drawn from the flat priors on {names}. "
            f"Give {first_few(keys)} a proper prior, or use update(priors=None) for the defaults."
        )
    values = np.zeros((count, layout.size))
    for at in range(layout.cutpoints.stop if problem.r2 else 0, layout.n_scalar):
        law = problem.priors[at].scipy()
        mass = 1.0 if layout.domains[at] == "real" else law.sf(0)
        values[:, at] = law.isf(mass * rng.uniform(size=count))
    if problem.r2:
        values[:, : layout.cutpoints.stop] = _draw_r2(problem, problem.r2.mean, count, rng)
    values[:, layout.cutpoints].sort()
    for block in layout.blocks:
        if block.width > 1:
            eta = vars(problem.priors[block.cor.start])["eta"]
            values[:, block.cor] = _draw_correlations(block.width, eta, count, rng)
        _draw_effects(block, values, rng)
    return layout.from_centred(values)


def prior_as_posterior(problem: Problem, count: int, rng: np.random.Generator) -> Posterior:
    """Draws from the priors, as one chain that can predict as a fit does."""
    return Posterior(problem, draw_from_priors(problem, count, rng)[None])


def simulate_table(
    specification: Specification,
    frame: pd.DataFrame,
    parameters: Mapping[str, float],
    seed: int,
    labels: Sequence[Label] = (),
) -> pd.DataFrame:
    """The table with its response drawn. `labels` names the categories if the table does not."""
    family, outcomes = specification.family, specification.left.outcomes
    if transformed := [outcome.text for outcome in outcomes if outcome.column is None]:
        raise ModelError(
            f"The response {transformed[0]} is transformed, so there is no column to fill. "
            "Give the transformed values a column of their own, and model that."
        )
    columns = [outcome.columns[0] for outcome in outcomes]
    if family.support.labels:
        _declare_labels(frame, columns[0], family, _labels_of_cutpoints(parameters) or labels)
    design, rows = learn_design(specification, frame, outcome=False)
    layout, rng = Layout(design), np.random.default_rng(seed)
    values = _read_parameters(layout, parameters, rng)
    posterior = Posterior(Problem(design, rows, layout, (), ()), values[None, None])
    drawn = posterior.array(rows, "random", int(rng.integers(2**63)))[0]
    names = design.response.labels
    if family.support.categories or (family.support.labels and names != (0, 1)):
        frame[columns[0]] = pd.Categorical.from_codes(drawn, list(names), family.has_cutpoints)
    else:
        frame[columns] = drawn.reshape(len(frame), -1)
    return frame


def _declare_labels(
    frame: pd.DataFrame, name: str, family: Family, labels: Sequence[Label]
) -> None:
    """Make the response column name every category, though it may be absent or a placeholder."""
    if name in frame and isinstance(frame[name].dtype, pd.CategoricalDtype):
        if frame[name].nunique() > 1:
            return
        labels = list(frame[name].cat.categories)
    elif name in frame and frame[name].nunique() > 1 and not family.has_cutpoints:
        return
    labels = labels or [0, 1] * (family.support.labels == "two")
    if not labels:
        raise DataError(
            f"The data needs a column {name!r} to name the categories. Its values do not matter: "
            "pd.Categorical([first] * n, categories=[first, ...])."
        )
    frame[name] = pd.Categorical([labels[0]] * len(frame), list(labels), ordered=True)


def _labels_of_cutpoints(parameters: Mapping[str, float]) -> list[Any]:
    found = (re.fullmatch(r"cutpoint\[(.*)\|(.*)\]", str(name)) for name in parameters)
    following = {match[1]: match[2] for match in found if match}
    labels = [label for label in following if label not in following.values()][:1]
    while labels and labels[-1] in following:
        labels.append(following.pop(labels[-1]))
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", label) for label in labels)
    return [int(label) for label in labels] if whole else labels


def _read_parameters(
    layout: Layout, parameters: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    positions = {name: at for at, name in enumerate(layout.names)}
    values = np.full(layout.size, np.nan)
    for name, value in parameters.items():
        if name not in positions:
            raise ModelError(f"The model has no parameter {name!r}. {nearest(name, positions)}")
        lowest, highest = _IN_RANGE[layout.domains[positions[name]]]
        if not isinstance(value, Real) or not (np.isfinite(value) and lowest <= value <= highest):
            raise ModelError(
                f"{name!r} must be a number from {lowest} to {highest}, not {value!r}."
            )
        if value == 0 and name in layout.constants and highest == np.inf and lowest == 0:
            raise ModelError(f"{name!r} must be greater than 0.")
        values[positions[name]] = value
    if absent := [layout.names[at] for at in np.flatnonzero(np.isnan(values[: layout.n_summary]))]:
        raise ModelError(f"simulate needs a value for {first_few(absent, 20)}.")
    if np.any(np.diff(values[layout.cutpoints]) <= 0):
        raise ModelError("The cutpoints must increase.")
    drawn = values.copy()
    for block in layout.blocks:
        try:
            _draw_effects(block, drawn, rng)
        except np.linalg.LinAlgError as error:
            raise ModelError(
                f"{first_few(layout.names[block.cor])} cannot all hold at once."
            ) from error
    return np.where(np.isnan(values), drawn, values)


def _draw_effects(block: GroupBlock, values: np.ndarray, rng: np.random.Generator) -> None:
    z = rng.normal(size=block.effects_of(values).shape)
    values[..., block.effects] = (block.covariance_factor(values) @ z).reshape(
        *values.shape[:-1], -1
    )


def _draw_correlations(width: int, eta: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """LKJ is the correlation of a Wishart matrix, here by Bartlett's decomposition."""
    factor = np.tril(rng.normal(size=(count, width, width)), -1)
    diagonal = np.arange(width)
    factor[:, diagonal, diagonal] = np.sqrt(
        rng.chisquare(width - 1 + 2 * eta - diagonal, (count, width))
    )
    factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
    return (factor @ factor.swapaxes(1, 2))[:, *np.tril_indices(width, -1)]


def _draw_r2(problem: Problem, mean: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Slopes and cutpoints, as the prior is defined rather than as the sampler has it."""
    root = np.linalg.cholesky(problem.r2_covariance)
    r2 = rng.beta(len(root) / 2, len(root) / 2 * (1 - mean) / mean, (count, 1))
    latent_sd = (1 - np.minimum(r2, 1 - 1e-15)) ** -0.5
    direction = rng.normal(size=(count, len(root)))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    slopes = np.linalg.solve(root.T, (direction * np.sqrt(r2) * latent_sd).T).T
    shares = rng.dirichlet(np.ones(len(problem.design.response.labels)), count)
    link = problem.design.specification.link("mu")
    return np.hstack([slopes, latent_sd * link.forward(shares.cumsum(axis=1)[:, :-1])])
