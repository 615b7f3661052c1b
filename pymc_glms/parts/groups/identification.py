"""Group effects that are confounded with a normal model's errors: no data could tell them apart.

The rows of a group have the covariance ``Z C Z' + sigma**2 I``, where ``Z`` has the effects'
columns and ``C`` is their covariance. If some ``Z D Z'`` is ``I`` in every group, variance can move
between sigma and the effects without changing the likelihood.
"""

import numpy as np


def is_confounded_with_errors(
    terms: list[np.ndarray], level: np.ndarray, weights: np.ndarray
) -> bool:
    """By least squares for ``D``, which has a free entry for each pair of one term's columns."""
    columns = np.hstack(terms)
    if np.bincount(level, weights).max() > columns.shape[1]:
        return False
    columns = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    products = np.zeros((level.max() + 1, columns.shape[1], columns.shape[1]))
    np.add.at(products, level, np.einsum("r,ri,rj->rij", weights, columns, columns))
    owners = np.repeat(np.arange(len(terms)), [x.shape[1] for x in terms])
    i, j = np.nonzero(owners[:, None] == owners)
    gram = np.array(
        [(products[:, a, i] * products[:, b, j]).sum(axis=0) for a, b in zip(i, j, strict=True)]
    )
    traces = products[:, i, j].sum(axis=0)
    return bool(traces @ np.linalg.lstsq(gram, traces)[0] > weights.sum() - 1e-3)
