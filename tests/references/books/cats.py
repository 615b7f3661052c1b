"""Cox's model of the cats, from the partial likelihood, which needs no baseline hazard."""

import numpy as np
from scipy import special

from pymc_glms import load_dataset
from references.exact import on_grid


def partial_likelihood():
    """With Efron's rule for ties, as in R's `coxph`."""
    d = load_dataset("cats")
    black, adopted = (d.color == "Black").to_numpy(), (d.out_event == "Adoption").to_numpy()
    slopes = np.linspace(-0.4, 0.1, 501)
    log_posterior = slopes * (black & adopted).sum() - slopes**2 / 2
    for day in np.unique(d.days_to_event[adopted]):
        waiting, leaving = d.days_to_event >= day, adopted & (d.days_to_event == day)
        at_risk, tied = (
            (x & black).sum() * np.exp(slopes) + (x & ~black).sum() for x in (waiting, leaving)
        )
        gone = np.arange(leaving.sum()) / leaving.sum()
        log_posterior -= np.log(at_risk - np.outer(gone, tied)).sum(axis=0)
    posterior = {"black": on_grid(slopes, special.softmax(log_posterior))}
    return {"fitted_with": "partial likelihood", "n": len(d), "posterior": posterior}


def cats():
    yield "cox", partial_likelihood
