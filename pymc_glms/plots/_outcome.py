"""What the predictive plots share: replicates, and the scale to show an outcome on."""

import numpy as np
from matplotlib.axes import Axes

from pymc_glms import seeds
from pymc_glms._lazy import stats
from pymc_glms.checks.scores import as_scores
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.errors import ModelError
from pymc_glms.fit import Fit
from pymc_glms.graph.problem import Problem
from pymc_glms.plots._style import text
from pymc_glms.posterior.predict import Posterior

MOST_CELLS = 20_000_000


def posterior_of(fit: Fit, draws: int | None = None) -> Posterior:
    """A fit's draws, or at most this many."""
    if not isinstance(fit, Fit):
        raise ModelError(f"This plot takes one fit, not a {type(fit).__name__}.")
    posterior = fit._posterior
    return posterior.thinned(draws and min(draws, len(posterior.flat)))


def replicates(fit: Fit, draws: int, seed: seeds.Seed) -> np.ndarray:
    """Replicated outcomes, as (draw, row, ...): fewer of them for a very large table."""
    affordable = max(20, MOST_CELLS // posterior_of(fit).problem.rows.size)
    posterior = posterior_of(fit, min(draws, affordable))
    return posterior.array(posterior.problem.rows, "random", fit._seed_or_own(seed))


def is_skewed(problem: Problem) -> bool:
    """Whether the outcome is better seen as ``log10(y + 1)``."""
    support, outcomes = problem.family.support, problem.rows["y"].ravel()
    return bool(
        support.amounts
        and outcomes.max() > 20
        and np.ptp(outcomes) > 0
        and stats.skew(outcomes) > 1.5
    )


def fit_outcome_axis(ax: Axes, problem: Problem) -> None:
    """Make the y axis logarithmic for a skewed outcome, and name ordered categories on it."""
    response = problem.design.response
    if is_skewed(problem):
        ax.set_yscale("symlog", linthresh=1, linscale=0.4)
        ax.set_ylim(bottom=max(ax.get_ylim()[0], -0.2))
    elif problem.family.has_cutpoints:
        ax.set_yticks(response.scores, [text(label) for label in response.labels])


def per_trial(response: Response, rows: Rows, outcomes: np.ndarray) -> np.ndarray:
    """Outcomes as numbers: scores for ordered categories, and proportions of any trials."""
    if not response.family.support.trials:
        return as_scores(response, outcomes)
    trials = np.where(rows["trials"] > 0, rows["trials"], np.nan)
    return outcomes / (trials[:, None] if response.several else trials)


def outcome_label(response: Response) -> str:
    """What `per_trial` gives, in the data's names."""
    if response.family.support.trials:
        trials = response.left.trials
        return f"{response.name} / {getattr(trials, 'text', trials or 'total')}"
    if response.family.support.labels == "two":
        return f"share with {response.name} = {response.labels[1]}"
    return response.name
