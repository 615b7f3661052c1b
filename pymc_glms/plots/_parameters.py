"""The parameters' draws: intervals, groups' effects, pairs and chains."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support.listed import as_list
from pymc_glms.api.fit import Fit
from pymc_glms.design.design import Design
from pymc_glms.effects.coefficients import LARGEST_LOG, group_draws, log_ratios
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.plots import _style as style
from pymc_glms.plots import _ticks as ticks
from pymc_glms.plots._outcome import formula_record, record_of

type Chosen = str | Sequence[str] | None

MOST_EFFECTS = 4
INTERCEPTS = r"(?!sd_|cor_)(.*_)?Intercept|cutpoint\[.*"


def intervals(
    fit: Fit, parameters: Chosen = None, *, exp: bool = False, ax: Axes | None = None
) -> Figure:
    """Plot each parameter's median, with its 50% and 95% intervals.

    Parameters
    ----------
    fit
        The fit.
    parameters
        Rows of the summary, group effects included; or terms, such as ``"dept"`` or ``"r_school"``,
        for all their rows. The default is the first 40, less any intercept that would dwarf the
        rest.
    exp
        Show the ratios of ``summary(exp=True)``, on a log axis. Intercepts are baselines and not
        ratios, so by default they are shown only if there is nothing else.
    ax
        The axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> len(pg.plots.intervals(fit, ["treatment", "senior"]).axes[0].get_yticks())
    2
    """
    if exp:
        draws, note = _ratios(fit, parameters)
    else:
        draws, note = _choose(fit, parameters, 40, 20_000)
        if parameters is None and (remote := _remote_intercepts(draws)):
            draws = draws.drop(columns=remote)
            note = f"Off the scale: {', '.join(remote[:4])}\n{note}"
    count = draws.shape[1]
    longest = min(max(map(len, draws)), 40)
    figure, ax = style.panel(ax, (6.4 + 0.06 * longest, ticks.height_for_rows(count)))
    ax.axvline(1 if exp else 0, color=style.GUIDE, linewidth=0.8, linestyle="--")
    style.draw_intervals(ax, range(count), draws.to_numpy(), flip=True)
    if exp:
        ax.set_xscale("log")
        ticks.plain_log_ticks(ax.xaxis)
    ticks.name_rows(ax, list(draws))
    if count <= ticks.MOST_NAMED_ROWS:
        # Beside a large parameter, a small one's interval is too short to see.
        quantiles = draws.quantile([0.5, 0.025, 0.975])
        ticks.write_beside(ax, [style.interval(*quantiles[name]) for name in draws])
    heading = f"{draws.columns.name}: " if exp else ""
    ax.set_xlabel(style.text(f"{heading}median, 50% and 95% intervals\n{note}".strip()))
    return figure


def group_effects(fit: Fit, group: str, *, ax: Axes | None = None) -> Figure:
    """Plot each level's effect with its 50% and 95% intervals, sorted by the first effect.

    Parameters
    ----------
    fit, group
        As for :meth:`Fit.group_effects`. Each of the first four effects gets a panel. Past 50
        levels, only evenly spaced ones are named.
    ax
        The axes to draw on, if there is one effect.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("kline.multilevel").fit(seed=1)
    >>> pg.plots.group_effects(fit, "culture").axes[0].get_ylabel()
    'culture'
    """
    record = formula_record(fit)
    draws = group_draws(record, group)
    levels, effects = (draws.columns.unique(axis) for axis in (0, 1))
    values = draws.to_numpy().reshape(len(draws), len(levels), len(effects))
    order = np.argsort(-np.median(values[..., 0], axis=0))
    shown = effects[:MOST_EFFECTS]
    if ax is None:
        size = (4.5 + 1.8 * len(shown), min(1.2 + 0.22 * len(levels), 9))
        figure, (axes,) = style.grid(1, len(shown), size, sharey=True)
    else:
        figure, axes = style.panels(len(shown), ax)
    for at, panel in enumerate(axes):
        panel.axvline(0, color=style.GUIDE, linewidth=0.8, linestyle="--")
        style.draw_intervals(panel, range(len(levels)), values[:, order, at], flip=True)
        label = _effect_label(record.draws.problem.design, group, shown[at])
        panel.set_xlabel(style.text(label, 28 if len(shown) > 1 else 60))
        panel.locator_params(axis="x", nbins=5)
    ticks.name_rows(axes[0], list(levels[order]))
    axes[0].set_ylabel(style.text(group, 40))
    notes = []
    if len(levels) > ticks.MOST_NAMED_ROWS:
        notes.append(f"{len(levels):,} levels, of which some are named.")
    if len(effects) > len(shown):
        notes.append(f"The first {len(shown)} of {len(effects)} effects.")
    style.caption(list(axes), " ".join(notes))
    return figure


def pairs(fit: Fit, parameters: Chosen = None) -> Figure:
    """Plot each pair of parameters' joint draws, with their correlation.

    Parameters
    ----------
    fit
        The fit. Divergent draws are marked.
    parameters
        As for `intervals`, up to 8. The default is the first 6.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> len(pg.plots.pairs(fit, ["treatment", "senior"]).axes)
    4
    """
    draws, note = _choose(fit, parameters, 6, 8)
    size, values, correlations = draws.shape[1], draws.to_numpy().T, draws.corr().to_numpy()
    diverging = fit.record.samples.statistics["diverging"].ravel()
    figure, axes = style.grid(
        size, size, (min(1.7 * size + 1.2, 12), min(1.6 * size + 0.9, style.TALLEST)), sharex="col"
    )
    for (row, column), ax in np.ndenumerate(axes):
        if row < column:
            ax.axis("off")
            weight = "bold" if abs(correlations[row, column]) > 0.8 else "normal"
            ax.text(
                0.5,
                0.5,
                f"r = {correlations[row, column]:.2f}",
                ha="center",
                weight=weight,
                transform=ax.transAxes,
            )
            continue
        if row == column:
            ax.hist(values[row], 40, color=style.MODEL, alpha=0.6)
            ax.set_yticks([])
        else:
            ax.plot(
                values[column],
                values[row],
                ".",
                color=style.MODEL,
                markersize=2,
                alpha=0.15,
                rasterized=True,
            )
            ax.plot(values[column, diverging], values[row, diverging], "x", color=style.ALERT)
            ax.tick_params(labelleft=not column)
        ax.locator_params(nbins=3, axis="x")
        ax.set_xlabel(
            style.text(draws.columns[column][:66], 22) if row == size - 1 else "", fontsize=9
        )
        ax.set_ylabel("" if column else style.text(draws.columns[row][:66], 22), fontsize=9)
    if note:
        figure.supxlabel(note, fontsize=9)
    return figure


def trace(fit: Fit, parameters: Chosen = None) -> Figure:
    """Plot each chain's density and its draws in order. Sound chains cannot be told apart.

    Parameters
    ----------
    fit
        The fit. Divergent draws are marked.
    parameters
        As for `intervals`, up to 12. The default is the first 10.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> len(pg.plots.trace(fit, "shape").axes)
    2
    """
    draws, note = _choose(fit, parameters, 10, 12)
    diverging = fit.record.samples.statistics["diverging"]
    figure, axes = style.grid(
        draws.shape[1],
        2,
        (8, min(0.5 + 1.25 * draws.shape[1], style.TALLEST)),
        width_ratios=(1, 2.5),
    )
    for (left, right), name in zip(axes, draws, strict=True):
        chains = draws[name].to_numpy().reshape(diverging.shape)
        width, limits = 1.3 * style.bandwidth(chains.ravel()), (chains.min(), chains.max())
        for number, chain in enumerate(chains):
            left.plot(
                *style.kernel_density(chain, limits, width, (-np.inf, np.inf)),
                color=style.colour(number),
                linewidth=1,
            )
            right.plot(chain, color=style.colour(number), linewidth=0.4, alpha=0.7)
        right.plot(np.nonzero(diverging)[1], chains[diverging], "x", color=style.DATA)
        left.set_yticks([])
        left.set_title(style.short(name), fontsize=9, loc="left")
    axes[-1, 0].set_xlabel("value")
    axes[-1, 1].set_xlabel(f"draw, with a colour for each chain\n{note}".strip())
    return figure


def _effect_label(design: Design, group: str, effect: str) -> str:
    """An effect is named for the coefficient that varies or, as for ``gp``, for its own term."""
    coefficients = {
        prefix + column.name
        for predictor in design.predictors.values()
        for prefix, term in product(predictor.prefixes, predictor.groups)
        for column in term.columns
    }
    return f"effect on {effect}" if effect in coefficients else f"effect of {effect}({group})"


def _ratios(fit: Fit, parameters: Chosen) -> tuple[pd.DataFrame, str]:
    """As `_choose`, under a heading that says what they are ratios of."""
    record = formula_record(fit)
    factors, heading = log_ratios(record)
    factor_of = {record.names[at]: factor for at, factor in factors.items()}
    names, note = [x for x in factor_of if not re.fullmatch(INTERCEPTS, x)] or list(factor_of), ""
    if parameters is not None:
        names = list(_choose(fit, parameters, 40, 20_000)[0])
        for name in names:
            require_choice("coefficient that is the log of a ratio", name, factor_of)
    elif len(names) > 40:
        names, note = names[:40], f"The first 40 of {len(names)} ratios"
    logs = fit.draws()[names] * [factor_of[name] for name in names]
    if (huge := logs.abs().max() > LARGEST_LOG).any():
        raise ModelError(
            f"The ratio for {huge.idxmax()!r} is too far from 1 to draw. Rescale its column, or "
            "name the other parameters."
        )
    return logs.apply(np.exp).rename_axis(columns=heading), note


def _remote_intercepts(draws: pd.DataFrame) -> list[str]:
    """Beside a predictor such as a year, an intercept is huge and says little."""
    sizes = draws.abs().quantile(0.95)
    is_intercept = sizes.index.str.fullmatch(INTERCEPTS)
    if is_intercept.all():
        return []
    return list(sizes.index[is_intercept & (sizes > 15 * sizes[~is_intercept].max())])


def _choose(fit: Fit, parameters: Chosen, usual: int, most: int) -> tuple[pd.DataFrame, str]:
    """The draws to show, and a note if some parameters are left out."""
    record_of(fit)
    if parameters is None:
        draws = fit.draws()
        note = f"The first {usual} of {draws.shape[1]} parameters" if draws.shape[1] > usual else ""
        return draws.iloc[:, :usual], note
    draws = fit.draws(group_effects=True)
    terms: dict[str, list[str]] = {}
    for name in draws:
        terms.setdefault(re.sub(r"\[.*?\](?=:|$)", "", str(name)), []).append(str(name))
    chosen = []
    for name in map(str, as_list(parameters)):
        if name not in draws:
            require_choice("parameter or term", name, [*terms, *draws.columns])
        chosen += [name] if name in draws else terms[name]
    if not 0 < len(set(chosen)) <= most:
        raise ModelError(f"This plot shows 1 to {most:,} parameters, not {len(set(chosen)):,}.")
    return draws[list(dict.fromkeys(chosen))], ""
