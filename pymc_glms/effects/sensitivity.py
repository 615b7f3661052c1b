"""Power-scaling sensitivity (Kallioinen, Paananen, Bürkner and Vehtari 2024), from ArviZ."""

import numpy as np
import pandas as pd

from pymc_glms._support.lazy import special, stats
from pymc_glms.errors import ModelError
from pymc_glms.posterior.draws import Draws
from pymc_glms.posterior.record import Record

# The authors' limit, above which a change is worth a look.
NOTICEABLE = 0.05
FAR_APART, VISIBLE_SHIFT, VISIBLE_SHARE = 2.0, 0.5, 0.25
FEWEST_DRAWS = 100
POWERS = (0.99, 1.01)


def sensitivity(record: Record) -> pd.DataFrame:
    """How far each posterior moves when the prior, or the likelihood, counts for more."""
    posterior, (chains, length) = record.draws, record.draws.values.shape[:2]
    if chains * length < FEWEST_DRAWS:
        raise ModelError(f"sensitivity needs a fit with at least {FEWEST_DRAWS} draws.")
    if record.settings.prior_only:
        raise ModelError(record.why_unscored)
    if record.settings.tables > 1:
        raise ModelError(
            "These draws are of several imputed tables. Ask it of a fit to one of them."
        )
    log_densities = {
        "prior": posterior.problem.log_prior(posterior.values),
        "likelihood": _log_likelihood(posterior).reshape(chains, length),
    }
    (free,) = np.nonzero(np.ptp(posterior.flat[:, : record.n_summary], axis=0))
    names = [record.names[at] for at in free]
    draws = np.moveaxis(posterior.values[..., free], -1, 0)
    table = pd.DataFrame(
        {name: _power_scaling_sensitivity(draws, x) for name, x in log_densities.items()},
        index=names,
    )
    shift, share = _shift_and_prior_share(
        draws.reshape(len(names), -1), log_densities["prior"].ravel()
    )
    # Were all normal, the prior's centre would be this many standard errors from the data's.
    distance = shift / np.sqrt(share * (1 - share))
    diagnoses = {
        "ok": table["prior"] < NOTICEABLE,
        # Nor does the likelihood's power move the sd of effects that are already well measured.
        "the prior decides": (table["likelihood"] < NOTICEABLE) & (share >= VISIBLE_SHARE),
        "prior and data disagree": distance >= FAR_APART,
        "the prior matters": (shift >= VISIBLE_SHIFT) | (share >= VISIBLE_SHARE),
    }
    return table.assign(diagnosis=np.select(list(diagnoses.values()), list(diagnoses), "ok"))


def _log_likelihood(posterior: Draws) -> np.ndarray:
    """Of all the rows. In a series, a held-out row's is given the earlier rows, and so adds up."""
    rows, inverse = posterior.rows(None).distinct()
    weights = np.bincount(inverse, posterior.outcome.weights)
    totals = posterior.map_rows(rows, lambda where, logp: logp @ weights[where], ["held_out_logp"])
    return sum(totals, np.zeros(len(posterior.flat))) + posterior.logp_of_predictors()


def _shift_and_prior_share(
    draws: np.ndarray, log_prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many sds a refit with the priors squared would move each parameter, and their share of
    its precision, both to first order.

    Normal scores keep a long tail from deciding. The share is too noisy to use near 0 or 1.
    """
    scores = special.ndtri((stats.rankdata(draws, axis=1) - 0.5) / draws.shape[1])
    change = (log_prior - log_prior.mean()) / len(log_prior)
    return np.abs(scores @ change), np.clip(-np.square(scores) @ change, 0.1, 0.9)


def _power_scaling_sensitivity(draws: np.ndarray, log_density: np.ndarray) -> np.ndarray:
    """How far draws as (parameter, chain, draw) move as a density's power moves about 1."""
    from arviz_stats.base import array_stats

    if not np.ptp(log_density):  # Flat priors are the same at any power.
        return np.zeros(len(draws))
    weights = []
    for power in POWERS:
        relative = np.exp(array_stats.power_scale_lw(log_density.ravel(), power))
        shares = (relative / relative.sum()).reshape(log_density.shape)
        weights.append(np.broadcast_to(shares, draws.shape))
    return array_stats.power_scale_sense(draws, *weights, *POWERS)
