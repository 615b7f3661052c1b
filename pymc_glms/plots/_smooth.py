"""What one smooth or Gaussian process adds to its linear predictor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support.listed import as_list
from pymc_glms.api.fit import Fit
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.special import SpecialTerm
from pymc_glms.effects.coefficients import LARGEST_LOG, kind_of_ratio, log_base
from pymc_glms.effects.roles import ColumnRoles, roles_of
from pymc_glms.errors import ModelError, first_few, require_choice, require_share
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._effects import draw_band, draw_surface, scale_axes, series_names
from pymc_glms.plots._effects_grid import Grid
from pymc_glms.plots._outcome import formula_record
from pymc_glms.posterior.estimates import estimates
from pymc_glms.posterior.predict import Posterior

MOST_IN_RUG, MOST_FOR_CENTRE = 1000, 2000

# A process over a table of distances is a group term.
type Term = SpecialTerm | GroupTerm


class Contribution(NamedTuple):
    """One term's mean, lower and upper end, at each row of a grid."""

    name: str
    grid: Grid
    table: np.ndarray


def smooth(
    fit: Fit,
    x: str | Sequence[str],
    exp: bool = False,
    *,
    parameter: str | None = None,
    prob: float = 0.95,
    caption: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Plot what a smooth or a Gaussian process adds to the linear predictor, with a rug.

    Each curve is centred on its average over the fitted rows. So the band leaves out the doubt
    about the intercept and the other terms, which :func:`effects` includes.

    Parameters
    ----------
    fit
        The fit.
    x
        A column, whose terms each get a panel, or a term's name, such as ``"s(age)"``. A term's
        other column gives the colours. A surface's name, or both of its columns, gives a map.
    exp
        Show the exponential on a log axis, as a ratio like those of ``summary(exp=True)``.
    parameter
        The parameter whose formula has the term. The default is the first that has one.
    prob
        The mass of the central interval.
    caption, ax
        Whether to write a note below the figure; and the axes to draw on, if there is one panel.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("wells.smooth").fit(seed=1)
    >>> pg.plots.smooth(fit, "arsenic", exp=True).axes[0].get_ylabel()
    's(arsenic): odds ratio'
    """
    record = formula_record(fit)
    require_share("prob", prob)
    posterior, design = record.pooled, record.pooled.problem.design
    key, terms = _find_terms(posterior, list(map(str, as_list(x))), parameter)
    panels = [one for term, xs in terms for one in _contributions(posterior, key, term, xs, prob)]
    plain, link = design.parameter(key).name, design.link(key).name
    target = record.outcome.name if key == "mu" else plain
    meaning = f"adds to {target}" if link == "identity" else f"adds to the {link} of {target}"
    if exp:
        meaning, factor = kind_of_ratio(record, key) or "", log_base(design, key)
        if not meaning:
            raise ModelError(f"Under the {link} link, no term is the log of a ratio. Drop exp=.")
        panels = [
            one._replace(table=np.exp(np.clip(factor * one.table, -LARGEST_LOG, LARGEST_LOG)))
            for one in panels
        ]
    label = f"{panels[0].name}: {meaning}" if len(panels) == 1 else meaning
    if panels[0].grid.is_surface and len(panels) == 1:
        axes = draw_surface(panels[0].grid, panels[0].table[:, 0], label, True, ax)
        note = "Dots show the rows. Places far from any are blank."
    else:
        axes = _draw_panels(panels, label, exp, ax)
        note = f"Centred on the fitted rows, with {100 * prob:g}% intervals."
    scale_axes(axes, panels[0].grid)
    if caption:
        style.caption(axes, note)
    return style.figure_of(axes[0])


def _find_terms(
    posterior: Posterior, names: list[str], parameter: str | None
) -> tuple[str, list[tuple[Term, list[str]]]]:
    """A predictor's key and its terms in `names`, each with the columns for its axes."""
    design, known = posterior.problem.design, []
    keys = [key for key in design.parameter_names.values() if key in design.predictors]
    if parameter is not None:
        with_formulas = {design.parameter(key).name: key for key in keys}
        require_choice("parameter with a formula", parameter, with_formulas)
        keys = [with_formulas[parameter]]
    roles = roles_of(posterior)
    for key in keys:
        predictor, found = design.predictors[key], []
        terms: list[Term] = [x for x in predictor.specials if not x.joins_rows]
        terms += [x for x in predictor.groups if x.structure]
        for term in terms:
            columns = _columns_of(term)
            if set(roles.imputed) & set(columns) or not set(columns) <= set(design.columns):
                continue
            known.append(term.name)
            if names == [term.name]:
                is_map = len(predictor.prefixes) == 1 and _is_surface(roles, columns)
                found.append((term, columns if is_map else columns[:1]))
            elif names and set(names) <= set(columns):
                found.append((term, names))
        if found:
            return key, found
    others = f"Its terms of that kind are {first_few(known)}." if known else "It has none at all."
    raise ModelError(
        f"The model has no smooth or Gaussian process of {first_few(names)}. {others} For any "
        "other predictor, use pg.plots.effects."
    )


def _is_surface(roles: ColumnRoles, columns: list[str]) -> bool:
    measurements = [x for x in columns if roles.levels(x) is None and x not in roles.discontinuous]
    return len(measurements) == len(columns) == 2


def _columns_of(term: Term) -> list[str]:
    variables = term.factors if isinstance(term, GroupTerm) else term.variables
    return list(dict.fromkeys(name for x in variables for name in x.columns))


def _contributions(
    posterior: Posterior, key: str, term: Term, xs: list[str], prob: float
) -> list[Contribution]:
    """One for each category or response that has its own copy of the term."""
    posterior = posterior.for_groups("typical", _columns_of(term))
    problem, roles = posterior.problem, roles_of(posterior, key)
    others = [name for name in _columns_of(term) if name not in xs]
    by = others[-1] if others and len(xs) == 1 else None
    grid = Grid(roles.table, [roles], (xs, by, None), {})
    unused_by_mean = {name: roles.table.series(name).iloc[0] for name in roles.unused_by_mean}
    rows = posterior.rows(grid.frame.assign(**unused_by_mean | grid.held), "parameter", key)
    parts = [part for part in problem.parts if getattr(part, "term", None) is term]
    summands = problem.summands(parts, posterior.flat, rows, seed=0).by_row
    if isinstance(term, GroupTerm) or not term.is_basis:
        # The height of a process trades off against the intercept. A spline is centred already.
        some = posterior.rows(None).take(posterior.outcome.some_copies(MOST_FOR_CENTRE))
        fitted = problem.summands(parts, posterior.flat, some, seed=0).by_row
        summands = {at: x - fitted[at].mean(axis=1, keepdims=True) for at, x in summands.items()}
    prefixes = problem.design.predictors[key].prefixes
    found = []
    for (_, output), draws in summands.items():
        table = estimates(draws, None, prob)[["mean", "lower", "upper"]].to_numpy()
        table = np.where(grid.is_near_data[:, None], table, np.nan)
        found.append(Contribution(prefixes[output] + term.name, grid, table))
    return found


def _draw_panels(panels: list[Contribution], label: str, exp: bool, ax: Axes | None) -> list[Axes]:
    if any(one.grid.is_surface for one in panels):
        raise ModelError("There are several such surfaces. Give one column, for their curves.")
    _, axes = style.panels(len(panels), ax)
    entries: dict[str, Any] = {}
    has_colours = any(one.grid.by for one in panels)
    for panel, (name, grid, tables) in zip(axes, panels, strict=True):
        series = series_names(grid) or [""]
        panel.axhline(1 if exp else 0, color=style.GUIDE, linewidth=0.8, linestyle="--")
        for number, table in enumerate(np.split(tables, len(series))):
            shade = style.DATA if has_colours and not grid.by else style.colour(number, len(series))
            shift = 0.0 if grid.continuous else 0.6 * (number - (len(series) - 1) / 2) / len(series)
            entries[series[number]] = draw_band(panel, grid, table, shade, shift, len(series))
            if grid.continuous:
                own = grid.table.numbers(grid.xs[0])[grid.positions(grid.by) == number]
                _draw_rug(panel, own, shade)
        if len(panels) > 1:
            panel.set_title(style.text(name, 32), fontsize=9)
    if exp:
        axes[0].set_yscale("log")
        ticks.plain_log_ticks(axes[0].yaxis)
    axes[0].margins(y=0.08)
    width = 26 if len(axes) > 1 else 44
    style.label_axes(axes, style.text(" / ".join(grid.xs), 40), style.text(label, width))
    if entries := {name: handle for name, handle in entries.items() if name}:
        style.shared_legend(axes, entries)
    return axes


def _draw_rug(ax: Axes, values: np.ndarray, shade: Any) -> None:
    """A tick for each row, or for evenly ranked ones of many."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), MOST_IN_RUG)).round().astype(int)
    alpha = float(np.clip(8 / np.sqrt(len(ranks) + 1), 0.25, 0.8))
    look: dict[str, Any] = {"color": shade, "alpha": alpha, "markeredgewidth": 0.7}
    places = np.sort(values)[ranks], np.full(len(ranks), 0.015)
    ax.plot(*places, "|", transform=ax.get_xaxis_transform(), **look)
