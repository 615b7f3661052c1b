"""Matrices times vectors, as plain loops for Numba. Each adds its result to `target`."""

import numpy as np


def add(source: np.ndarray, target: np.ndarray) -> float:
    for i in range(len(target)):
        target[i] += source[i]
    return 0.0


def restart(source: np.ndarray, target: np.ndarray, gradient: np.ndarray) -> float:
    """Begin a linear predictor at its offset, and its gradient at zero."""
    for i in range(len(target)):
        target[i], gradient[i] = source[i], 0.0
    return 0.0


def combine_columns(columns: np.ndarray, source: np.ndarray, target: np.ndarray) -> float:
    """``source @ columns``. Four columns go in each pass, since the passes are what costs."""
    j = 0
    while j + 4 <= len(columns):
        a, b, c, d = source[j], source[j + 1], source[j + 2], source[j + 3]
        for i in range(len(target)):
            first, second = columns[j, i], columns[j + 1, i]
            target[i] += a * first + b * second + c * columns[j + 2, i] + d * columns[j + 3, i]
        j += 4
    if j + 2 <= len(columns):
        a, b = source[j], source[j + 1]
        for i in range(len(target)):
            target[i] += a * columns[j, i] + b * columns[j + 1, i]
        j += 2
    if j < len(columns):
        a = source[j]
        for i in range(len(target)):
            target[i] += a * columns[j, i]
    return 0.0


def project_on_columns(columns: np.ndarray, source: np.ndarray, target: np.ndarray) -> float:
    """``columns @ source``, also by four columns in each pass."""
    j = 0
    while j + 4 <= len(columns):
        a = b = c = d = 0.0
        for i in range(len(source)):
            a += columns[j, i] * source[i]
            b += columns[j + 1, i] * source[i]
            c += columns[j + 2, i] * source[i]
            d += columns[j + 3, i] * source[i]
        target[j] += a
        target[j + 1] += b
        target[j + 2] += c
        target[j + 3] += d
        j += 4
    for k in range(j, len(columns)):
        total = 0.0
        for i in range(len(source)):
            total += columns[k, i] * source[i]
        target[k] += total
    return 0.0


def sparse_product(
    rows: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
) -> float:
    """With `rows` and `columns` swapped, this is the product with the transpose."""
    for k in range(len(entries)):
        target[rows[k]] += entries[k] * source[columns[k]]
    return 0.0


def combine_runs(
    runs: np.ndarray, entries: np.ndarray, source: np.ndarray, target: np.ndarray
) -> float:
    """For a sparse matrix, as runs down its columns: a column, a first row, a length, a place."""
    for k in range(len(runs)):
        column, row, length, place = runs[k]
        a = source[column]
        for i in range(length):
            target[row + i] += a * entries[place + i]
    return 0.0


def project_on_runs(
    runs: np.ndarray, entries: np.ndarray, source: np.ndarray, target: np.ndarray
) -> float:
    """The product with that matrix's transpose."""
    for k in range(len(runs)):
        column, row, length, place = runs[k]
        total = 0.0
        for i in range(length):
            total += entries[place + i] * source[row + i]
        target[column] += total
    return 0.0
