"""The outcome's density over those of replicated datasets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms._support import seeds
from pymc_glms.api.scores import Fits, by_name
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import is_skewed, observed_data, plain_rows, replicates, require_exact


def ppc_density(
    fit: Fits,
    *,
    log: bool | None = None,
    draws: int = 100,
    seed: seeds.Seed = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the outcome's density over the densities of replicated datasets.

    Parameters
    ----------
    fit
        A fit, or a dict of fits of one outcome, for panels on shared axes. Several response columns
        are pooled.
    log
        Whether to show ``log10(y + 1)``. The default does so for a skewed outcome.
    draws, seed, ax
        The number of replicates, their seed, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.plots.ppc_density(fit).axes[0].get_xlabel()
    'log10(y + 1)'
    """
    records = {name: each.record for name, each in by_name(fit).items()}
    outcomes = [record.outcome for record in records.values()]
    name = outcomes[0].name
    for outcome in outcomes:
        require_exact(outcome)
        if outcome.support.labels:
            raise ModelError(f"{name} is a category, and has no density. Use pg.plots.ppc_bars.")
        if outcome.name != name and not np.array_equal(outcome.y, outcomes[0].y):
            raise ModelError("Panels on shared axes need fits of one outcome.")
        if log and outcome.support.lower < 0:
            raise ModelError(f"Replicates of {name} can be negative, so log must be False.")
    log = all(map(is_skewed, outcomes)) if log is None else log

    def scale(y: np.ndarray) -> np.ndarray:
        return np.log10(y + 1.0) if log else 1.0 * y

    datasets = [replicates(record, draws, seed) for record in records.values()]
    observed = np.concatenate([scale(outcome.y).ravel() for outcome in outcomes])
    reach = [scale(drawn.quantiles([0.002, 0.995])) for drawn in datasets]
    low, high = observed.min(), observed.max()
    span = high - low or 1.0
    limits = (
        max(min(low, np.min(reach)), low - span / 2),
        min(max(high, np.max(reach)), high + span / 2),
    )
    # Narrower than this, a kernel would show the gaps between whole numbers.
    least = (0.12 if log else 0.6) * outcomes[0].support.discrete
    sample = outcomes[0].y[plain_rows(outcomes[0])]
    width = max(style.bandwidth(scale(sample).ravel()), least, span / 200)
    figure, axes = style.panels(len(records), ax)
    for panel, title, outcome, drawn in zip(axes, records, outcomes, datasets, strict=True):
        bounds = outcome.support.lower, outcome.support.upper
        *curves, own = (
            style.kernel_density(scale(values), limits, width, bounds, counts)
            for values, counts in (*drawn.datasets(), *observed_data(outcome).datasets())
        )
        for curve in curves:
            panel.plot(*curve, color=style.MODEL, alpha=0.15, linewidth=0.7)
        (line,) = panel.plot(*own, color=style.DATA, linewidth=2)
        if len(records) > 1:
            panel.set_title(style.text(title, 36), fontsize=10)
    axes[0].set_ylim(bottom=0)
    style.shared_legend(
        axes, {"observed": line, "replicates": Line2D([], [], color=style.MODEL, alpha=0.6)}
    )
    xlabel = style.text(f"log10({name} + 1)" if log else name, 34 if len(axes) > 1 else 70)
    style.label_axes(axes, xlabel, "density")
    return figure
