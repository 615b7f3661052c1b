"""Outcomes and their moments as plain numbers: an ordered category counts as its score."""

import numpy as np

from pymc_glms.design.response import Response


def as_scores(response: Response, outcomes: np.ndarray) -> np.ndarray:
    """Outcomes, observed or drawn."""
    if response.family.has_cutpoints:
        return response.scores[outcomes.astype(np.int64)]
    return outcomes


def score_moments(
    response: Response, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of `as_scores`, from the family's own."""
    if not response.family.has_cutpoints:
        return mean, variance
    expected = mean @ response.scores
    return expected, (mean * np.square(response.scores - expected[..., None])).sum(axis=-1)
