"""The outcome's density over those of replicated datasets."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pymc_glms import seeds
from pymc_glms.comparison.compare import Fits, by_name
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import is_skewed, replicates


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
    >>> pg.plots.ppc_density(fit).axes[0].get_xlabel()
    'log10(y + 1)'
    """
    fits = by_name(fit)
    problems = [each._posterior.problem for each in fits.values()]
    name = problems[0].design.response.name
    if any(problem.family.support.labels for problem in problems):
        raise ModelError(f"{name} is a category, and has no density. Use pg.plots.ppc_bars.")
    if any(problem.design.response.name != name for problem in problems):
        raise ModelError("Panels on shared axes need fits of one outcome.")
    if log and any(problem.family.support.lower < 0 for problem in problems):
        raise ModelError(f"Replicates of {name} can be negative, so log must be False.")
    log = all(map(is_skewed, problems)) if log is None else log
    scale = (lambda y: np.log10(y + 1.0)) if log else (lambda y: 1.0 * y)
    observed = [scale(problem.rows["y"].ravel()) for problem in problems]
    drawn = [scale(replicates(each, draws, seed)) for each in fits.values()]
    reach = [np.quantile(x, [0.002, 0.995]) for x in drawn]
    low, high = min(x.min() for x in observed), max(x.max() for x in observed)
    span = high - low or 1.0
    limits = (
        max(min(low, np.min(reach)), low - span / 2),
        min(max(high, np.max(reach)), high + span / 2),
    )
    # Narrower than this, a kernel would show the gaps between whole numbers.
    least = (0.12 if log else 0.6) * problems[0].family.support.discrete
    width = max(style.bandwidth(observed[0]), least, span / 200)

    figure, axes = style.panels(len(fits), ax)
    for panel, title, problem, ours, theirs in zip(
        axes, fits, problems, observed, drawn, strict=True
    ):
        bounds = (problem.family.support.lower, problem.family.support.upper)
        for replicate in theirs:
            curve = style.smooth(replicate.ravel(), limits, width, bounds)
            panel.plot(*curve, color=style.MODEL, alpha=0.15, linewidth=0.7)
        (data,) = panel.plot(
            *style.smooth(ours, limits, width, bounds), color=style.DATA, linewidth=2
        )
        if len(fits) > 1:
            panel.set_title(style.text(title, 36), fontsize=10)
    entries = {"observed": data, "replicates": Line2D([], [], color=style.MODEL, alpha=0.6)}
    axes[0].set_ylim(bottom=0)
    if len(fits) > 1:
        axes[0].legend(entries.values(), entries, frameon=False, fontsize=9, loc="upper right")
    else:
        style.legend(axes[0], entries)
    style.label_axes(axes, style.text(f"log10({name} + 1)" if log else name), "density")
    return figure
