"""What the priors alone predict."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_glms._support import seeds
from pymc_glms.api.glm import GLM
from pymc_glms.api.pymc_model import PyMCModel, prior_of
from pymc_glms.errors import ModelError
from pymc_glms.plots import _style as style
from pymc_glms.plots._outcome import plain_rows
from pymc_glms.posterior.draws import Draws, array_of
from pymc_glms.posterior.from_priors import prior_as_posterior

DATASETS, DATASETS_OF_LABELS = 60, 500


def prior_predictive(
    model: GLM | PyMCModel, data: Any = None, *, seed: seeds.Seed = None, ax: Axes | None = None
) -> Figure:
    """Plot datasets that are simulated from the priors alone.

    For numbers, each vertical line is the spread of one dataset. For categories, a histogram shows
    each one's share over the datasets.

    Parameters
    ----------
    model
        With proper priors.
    data
        The default is the model's own rows.
    seed, ax
        The seed, and the axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.plots.prior_predictive(pg.get_model("roaches.poisson"), seed=1).axes[0].get_ylabel()
    'log10(y + 1)'
    """
    rng = np.random.default_rng(seeds.settle(seed))
    prior = _prior_of(model, data, rng)
    outcome, support, shown = prior.outcome, prior.outcome.support, plain_rows(prior.outcome)
    prior = prior.thinned(DATASETS_OF_LABELS if support.labels else DATASETS)
    drawn = array_of(prior, "random", shown, seeds.settle(rng))
    figure, ax = style.panel(ax)
    entries: dict[str, Any] = {}
    if support.labels:
        # Few rows allow few shares. Bins that ignored that would show gaps and spikes.
        half = 0.5 / len(shown)
        edges = np.linspace(-half, 1 + half, (len(shown) + 1 if len(shown) < 60 else 20) + 1)
        for position in range(len(outcome.labels))[support.labels == "two" :]:
            counts, _ = np.histogram((drawn == position).mean(axis=1), edges)
            shade = style.colour(len(entries), len(outcome.labels))
            steps = ax.stairs(counts, edges, color=shade, linewidth=1.8)
            entries[f"{outcome.name} = {outcome.labels[position]}"] = steps
        ax.set(xlabel="share of the rows in one simulated dataset", ylabel="simulated datasets")
        style.legend(ax, entries)
        return figure
    log = support.amounts

    def on_scale(outcomes: np.ndarray) -> np.ndarray:
        values = outcome.per_trial(outcomes, shown).reshape(len(outcomes), -1)
        values = values[:, ~np.isnan(values[0])]
        return np.log10(np.minimum(values, 1e300) + 1.0) if log else values

    values = on_scale(drawn)
    order = np.lexsort([values.mean(axis=1), np.median(values, axis=1)])
    entries = {
        "median, 50% and 95% of a dataset": style.draw_intervals(
            ax, range(len(values)), values[order].T
        )
    }
    if outcome.y.size:
        observed = on_scale(outcome.y[None, shown])
        entries["observed range"] = ax.axhspan(
            observed.min(), observed.max(), color="#DDDDDD", zorder=0
        )
    label = f"log10({outcome.name} + 1)" if log else outcome.axis_label
    ax.set(
        xticks=[],
        xlabel=f"{len(values)} datasets simulated from the priors",
        ylabel=style.text(label, 44),
    )
    style.legend(ax, entries)
    return figure


def _prior_of(model: Any, data: Any, rng: np.random.Generator) -> Draws:
    if isinstance(model, PyMCModel):
        return prior_of(model, data, DATASETS_OF_LABELS, rng)
    if not isinstance(model, GLM):
        raise ModelError(
            f"This plot takes a model, such as fit.model, not a {type(model).__name__}."
        )
    problem, selection = model.description.bind_for_simulation(data)
    return replace(prior_as_posterior(problem, DATASETS_OF_LABELS, rng), frame=selection.frame)
