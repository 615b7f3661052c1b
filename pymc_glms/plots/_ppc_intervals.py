"""Each row's predictive interval, against its observed value."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms import seeds
from pymc_glms.design.table import Table
from pymc_glms.errors import ModelError
from pymc_glms.fit import Fit
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import fit_outcome_axis, outcome_label, per_trial, posterior_of

MOST_ROWS = 300
MOST_LABELLED = 30


def ppc_intervals(
    fit: Fit, by: str | None = None, *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot each row's 50% and 95% predictive intervals, with its observed value.

    The binomial families are shown as proportions. Past 30 rows they are sorted by their
    prediction, and past 300 an evenly spaced 300 are shown.

    Parameters
    ----------
    fit
        The fit.
    by
        A column. The rows of each of its values stand together, joined and labelled.
    seed, ax
        The seed for the replicates, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> admissions = pg.get_model("m10.6").fit(seed=1)
    >>> pg.plots.ppc_intervals(admissions, by="dept").axes[0].get_ylabel()
    'admit / applications'
    """
    posterior = posterior_of(fit, 2000)
    problem, table = posterior.problem, Table(fit._frame)
    response = problem.design.response
    if problem.family.support.labels in ("two", "unordered"):
        raise ModelError(
            f"{response.name} is a category, and has no interval. Use pg.plots.ppc_bars."
        )
    usable = np.flatnonzero(problem.rows.arrays.get("trials", np.ones(len(table))))
    shown = usable[np.unique(np.linspace(0, len(usable) - 1, MOST_ROWS).round().astype(int))]
    rows = problem.rows.take(shown)
    drawn = np.atleast_3d(
        per_trial(response, rows, posterior.array(rows, "random", fit._seed_or_own(seed)))
    )
    observed = per_trial(response, rows, rows["y"]).reshape(rows.size, -1)
    few = rows.size <= MOST_LABELLED
    codes = np.zeros(rows.size, dtype=int)
    levels: tuple[object, ...] = ()
    if by is not None:
        table.require_complete([by], "Every row needs a value to be placed.")
        codes, levels = table.factor(by).codes[shown], table.factor(by).levels
    order = np.lexsort([np.arange(rows.size) if few else drawn[..., 0].mean(axis=0), codes])

    figure, ax = style.panel(ax, (7.5, 3.9))
    entries, n_series = {}, observed.shape[1]
    for series in range(n_series):
        at = np.argsort(order) + 0.6 * (series - (n_series - 1) / 2) / n_series
        shade = style.colour(series) if response.several else style.DATA
        marks = style.draw_intervals(ax, at, drawn[..., series], style.colour(series))
        (data,) = ax.plot(at, observed[:, series], "D", color=shade, markersize=5 if few else 1.8)
        entries[f"observed {response.labels[series]}" if response.several else "observed"] = data
        for code in set(codes.tolist() if levels else []):
            members = order[codes[order] == code]
            ax.plot(
                at[members], observed[members, series], color=shade, linewidth=1 if few else 0.4
            )
            if not series:
                top = at[members].mean(), observed[members].max()
                ax.annotate(
                    style.text(levels[code]), top, (0, 7), textcoords="offset points", ha="center"
                )
    telling = [name for name in problem.design.predictor_columns if name != by]
    if few and len(telling) == 1:
        values = table.series(telling[0]).iloc[shown[order]]
        ax.set_xticks(
            range(rows.size),
            [style.text(f"{x:.3g}" if isinstance(x, float) else x) for x in values],
        )
        xlabel = telling[0]
    elif few:
        ax.set_xticks(range(rows.size), [style.text(x) for x in fit._frame.index[shown[order]]])
        xlabel = "row"
    else:
        ax.set_xticks([])
        xlabel = f"{rows.size:,} of " * (rows.size < len(table))
        xlabel += f"{len(table):,} rows, sorted by prediction"
    ax.margins(y=0.09)
    fit_outcome_axis(ax, problem)
    ax.set(
        xlabel=style.text(xlabel + f", within {by}" * bool(by)),
        ylabel=style.text(outcome_label(response)),
    )
    style.legend(ax, entries | {"predicted, 50% and 95%": marks})
    return figure
