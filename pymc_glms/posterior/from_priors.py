"""Parameters from the priors or from the caller, and outcomes from those parameters."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support.memory import require_memory
from pymc_glms.design import by_row
from pymc_glms.design.design import Design, learn_design
from pymc_glms.design.follow_up import span_of
from pymc_glms.design.labels import Label
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.distributions import RANGES
from pymc_glms.errors import DataError, ModelError, first_few, nearest
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.posterior.outcome import copies_of
from pymc_glms.posterior.own_effects import groupings_of
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.mixing import Mixing
from pymc_glms.sampling.settings import Settings


def draw_from_priors(problem: Problem, count: int, rng: np.random.Generator) -> np.ndarray:
    """Parameters as (draw, parameter)."""
    layout = problem.layout
    if flat := layout.improper:
        names = first_few((layout.names[at] for at in flat), 20)
        keys = dict.fromkeys(layout.given[at] for at in flat)
        raise ModelError(
            f"Nothing can be drawn from the flat priors on {names}. "
            f"Give {first_few(keys)} a proper prior, or use update(priors=None) for the defaults."
        )
    return problem.draw_from_priors(count, rng)


def prior_as_posterior(problem: Problem, count: int, rng: np.random.Generator) -> Posterior:
    """Draws from the priors, as one chain that can predict as a fit does."""
    return Posterior(problem, draw_from_priors(problem, count, rng)[None])


def sample_priors(
    draw: Callable[[int, np.random.Generator], np.ndarray],
    settings: Settings,
    seed: int,
    progress: Any = None,
) -> Samples:
    """Independent draws, in place of a sampler's. `draw` gives them as (draw, parameter)."""
    rng, count = np.random.default_rng(seed), settings.tables * settings.chains * settings.draws
    require_memory(2 * count * draw(1, rng).size, f"{count:,} draws", "Ask for fewer draws.")
    values = draw(count, rng).reshape(count // settings.draws, settings.draws, -1)
    diverging = np.zeros(values.shape[:2], dtype=bool)
    return Samples(values, {"diverging": diverging}, Mixing.of(values, diverging))


def with_fresh_effects(
    posterior: Posterior, groupings: Collection[str], rng: np.random.Generator
) -> Posterior:
    """The same draws, but with new effects for the groups of some groupings, from their sds."""
    problem, values = posterior.problem, posterior.flat.copy()
    for part in (
        x for name, parts in groupings_of(problem).items() if name in groupings for x in parts
    ):
        z = rng.normal(size=part.effects_of(values).shape)
        part.set_effects(values, part.effects_for(values, z))
    return replace(posterior, values=values.reshape(posterior.values.shape))


def with_copies_apart(rows: Rows) -> tuple[Rows, np.ndarray]:
    """A row for each copy of a weighted row, and the position of the row that each came from."""
    positions, weights = copies_of(rows.weights)
    if len(positions) == rows.size:
        return rows, positions
    return rows.take(positions).replace(weight=weights), positions


def simulate_table(
    specification: Specification,
    frame: pd.DataFrame,
    parameters: Mapping[str, float],
    seed: int,
    labels: Sequence[Label],
    collinear: Collection[str],
) -> pd.DataFrame:
    """The table with its response drawn. `labels` names the categories if the table does not."""
    family, left = specification.family, specification.left
    if transformed := [outcome.text for outcome in left.outcomes if outcome.column is None]:
        raise ModelError(
            f"The response {transformed[0]} is transformed, so there is no column to fill. "
            "Give the transformed values a column of their own, and model that."
        )
    columns = [outcome.columns[0] for outcome in left.outcomes]
    if family.support.labels:
        frame = _declare_labels(
            frame, columns[0], family, _labels_of_cutpoints(parameters) or labels
        )
    design, rows = learn_design(specification, frame, outcome=False, collinear=collinear)
    problem, rng = Problem.without_priors(design, rows), np.random.default_rng(seed)
    values = _read_parameters(problem, parameters, rng)
    rows, positions = with_copies_apart(rows)
    if rows.size > len(frame):
        frame = _write_out_copies(design, frame, positions, rows.weights)
    seed = int(rng.integers(2**63))
    (drawn,) = Posterior(problem, values[None, None]).array(rows, "random", seed)
    names, table = design.response.labels, Table(frame)
    if family.support.categories or (family.support.labels and names != (0, 1)):
        return table.assign(
            {columns[0]: pd.Categorical.from_codes(drawn, list(names), family.has_cutpoints)}
        )
    filled = dict(zip(columns, drawn.reshape(len(frame), -1).T, strict=True))
    if left.failures:
        filled[left.failures] = rows["trials"].astype(np.int64) - drawn
    if design.response.is_censored:
        filled |= _censor(specification, table, drawn, end=span_of(design.learned)[1])
    return table.assign(filled)


def _write_out_copies(
    design: Design, frame: pd.DataFrame, positions: np.ndarray, weights: np.ndarray
) -> pd.DataFrame:
    left = design.response.left
    column = getattr(left.by_row["weight"], "column", None)
    others = left.columns_for(*left.by_row.keys() - {"weight"}) + design.predictor_columns()
    if column is None or column in others:
        raise ModelError(
            f"simulate gives each copy of a row its own outcome and a weight of 1, so "
            f"weights({by_row.name_of(left, 'weight')}) needs a column with no other use."
        )
    what = f"A table of {len(positions):,} copies of the weighted rows"
    require_memory(2 * len(positions) * frame.shape[1], what, "Use smaller weights.")
    whole = not np.any(weights % 1)
    return Table(frame.iloc[positions]).assign({column: weights.astype(int if whole else float)})


def _censor(
    specification: Specification, table: Table, drawn: np.ndarray, end: float
) -> dict[str, Any]:
    """A censored row keeps its limit, and stays censored if the draw passes it.

    Any other row is censored at `end`, beyond which a baseline hazard is not known.
    """
    left = specification.left
    name, marks = left.outcomes[0].columns[0], left.event or left.by_row["censoring"]
    assert isinstance(marks, Expression)
    if marks.column is None:
        raise ModelError(f"{marks.text} has no column to fill. Give it a column of its own.")
    if not set(left.columns) <= set(table.names):
        return {marks.column: np.full(len(table), int(bool(left.event)))}
    variables = Variables(table, Learned(), fitting=True)
    codes, limits = by_row.censoring_codes(left, variables), table.numbers(name)
    ranges = by_row.censoring(left, specification.family.support, {"y": limits}, variables)
    stays = (codes != by_row.NONE) & (drawn > ranges["low"]) & (drawn <= ranges["high"])
    outcomes = np.where(stays, limits, np.minimum(drawn, end))
    if np.isfinite(outcomes).all():  # An interval may start at minus infinity.
        outcomes = outcomes.astype(drawn.dtype)
    codes = np.select([stays, drawn > end], [codes, by_row.RIGHT], by_row.NONE)
    marked = codes == by_row.NONE if left.event else codes
    return {name: outcomes, marks.column: marked.astype(np.int64)}


def _declare_labels(
    frame: pd.DataFrame, name: str, family: Family, labels: Sequence[Label]
) -> pd.DataFrame:
    """Make the response column name every category, though it may be absent or a placeholder."""
    table = Table(frame)
    if name in table.names:
        series = table.series(name)
        is_declared = isinstance(series.dtype, pd.CategoricalDtype)
        if series.nunique() > 1 and (is_declared or not family.has_cutpoints):
            return frame
        if is_declared:
            labels = list(series.cat.categories)
    if not labels and family.support.labels == "two":
        labels = [0, 1]
    if not labels:
        raise DataError(
            f"The data needs a column {name!r} to name the categories. Its values do not matter: "
            "pd.Categorical([first] * n, categories=[first, ...])."
        )
    return table.assign(
        {name: pd.Categorical([labels[0]] * len(frame), list(labels), ordered=True)}
    )


def _labels_of_cutpoints(parameters: Mapping[str, float]) -> list[Any]:
    found = (re.fullmatch(r"cutpoint\[(.*)\|(.*)\]", str(name)) for name in parameters)
    following = {match[1]: match[2] for match in found if match}
    labels = [label for label in following if label not in following.values()][:1]
    while labels and labels[-1] in following:
        labels.append(following.pop(labels[-1]))
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", label) for label in labels)
    return [int(label) for label in labels] if whole else labels


def _read_parameters(
    problem: Problem, parameters: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    layout = problem.layout
    positions = {name: at for at, name in enumerate(layout.names)}
    values = np.full(layout.size, np.nan)
    # A smooth is level overall, unless it is given a trend.
    level = {name: 0.0 for name in positions if re.search(r"s\(.*\)_line", name)}
    for name, value in {**level, **parameters}.items():
        if name not in positions:
            raise ModelError(f"The model has no parameter {name!r}. {nearest(name, positions)}")
        lowest, highest = RANGES[layout.domains[positions[name]]]
        if not isinstance(value, Real) or not (np.isfinite(value) and lowest <= value <= highest):
            raise ModelError(
                f"{name!r} must be a number from {lowest:g} to {highest:g}, not {value!r}."
            )
        values[positions[name]] = value
    if absent := [layout.names[at] for at in np.flatnonzero(np.isnan(values[: layout.n_summary]))]:
        raise ModelError(f"simulate needs a value for {first_few(absent, 20)}.")
    return problem.completed(values, rng)
