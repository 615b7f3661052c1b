"""R's ``poly``, ``bs`` and ``ns``: one variable as several columns, fixed by the fitted rows.

The functions that make the columns use NumPy alone, because ``GLM.code()`` copies them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pymc_glms._support import weighted
from pymc_glms.errors import DataError, ModelError
from pymc_glms.formulas.expressions import Expression

MOST_COLUMNS = 200


def poly(x: np.ndarray, shifts: Any, norms: Any) -> np.ndarray:
    """Polynomials that are orthogonal on the fitted rows, by their three-term recurrence."""
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for shift, before, norm in zip(shifts, norms[:-1], norms[1:], strict=True):
        columns.append(((x - shift) * columns[-1] - before * columns[-2]) / norm)
    return np.column_stack(columns[2:])


def powers(x: np.ndarray, degree: int) -> np.ndarray:
    """x, its square, and so on."""
    return x[:, None] ** np.arange(1, degree + 1)


def bs(x: np.ndarray, knots: Any, degree: int) -> np.ndarray:
    """All the B-splines but the first, by de Boor's recurrence. The end knots are the bounds."""
    interval = np.searchsorted(knots[1:-1], x, side="right")
    columns = 1.0 * (interval[:, None] == np.arange(len(knots) - 1))
    for order in range(1, degree + 1):
        padded = np.pad(knots, order - 1, mode="edge")
        starts, ends = padded[:-order], padded[order:]
        rising = columns * (x[:, None] - starts) / (ends - starts)
        columns = np.pad(rising, ((0, 0), (1, 0))) + np.pad(columns - rising, ((0, 0), (0, 1)))
    return columns[:, 1:]


def ns(x: np.ndarray, knots: Any) -> np.ndarray:
    """Cubic B-splines, combined so that the curve is straight at and beyond the end knots."""
    inside = np.clip(x, knots[0], knots[-1])
    columns, beyond = bs(inside, knots, 3), x - inside
    padded = np.pad(knots, 1, mode="edge")
    left, right = 1 / (padded[2:4] - knots[0]), 1 / (knots[-1] - padded[[-3, -4]])
    columns[:, 0] += 3 * left[0] * np.minimum(beyond, 0)
    columns[:, -2:] += 3 * right[0] * np.maximum(beyond, 0)[:, None] * [-1, 1]
    curvatures = np.zeros((columns.shape[1], 2))
    curvatures[:2, 0] = -left.sum(), left[1]
    curvatures[-3:, 1] = right[1], -right.sum(), right[0]
    return columns @ np.linalg.qr(curvatures, mode="complete")[0][:, 2:]


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {f.__name__: f for f in (poly, powers, bs, ns)}


def is_basis(expression: Expression) -> bool:
    """Whether a variable stands for several columns."""
    return expression.wrapper in ("poly", "bs", "ns")


def learn_basis(x: Expression, values: np.ndarray, weights: np.ndarray) -> tuple[str, dict]:
    """The name of the function that makes the columns, and its arguments."""
    options: dict[str, Any] = dict(x.options)
    degree = whole_option(x.text, "degree", options.get("degree", 1 if x.wrapper == "poly" else 3))
    if x.wrapper == "poly":
        require_distinct(x.text, values, degree + 1)
        if options.get("raw"):
            return "powers", {"degree": degree}
        return "poly", _recurrence(values, weights, degree)
    fewest = degree if x.wrapper == "bs" else 1
    if "knots" in options:
        if "df" in options or isinstance(options["knots"], str):
            raise ModelError(f"{x.text} takes either df, or knots such as c(10, 20).")
        inner = np.sort(np.atleast_1d(options["knots"]))
        if len(inner) + fewest > MOST_COLUMNS:
            raise ModelError(
                f"The {len(inner):,} knots of {x.text} give {len(inner) + fewest:,} columns, and "
                f"the limit is {MOST_COLUMNS}. Give fewer knots, or use s()."
            )
    else:
        count = whole_option(x.text, "df", options.get("df", fewest), fewest) - fewest
        inner = weighted.quantiles(values, weights, np.arange(1, count + 1) / (count + 1))
    require_distinct(x.text, values, len(inner) + fewest + 1)
    knots = np.array([values.min(), *inner, values.max()])
    if np.any(np.diff(knots) <= 0):
        raise DataError(
            f"The knots of {x.text} must differ, and lie inside the data's range, but they are "
            f"{inner.tolist()}. Lower df, choose others with knots = c(...), or use s()."
        )
    if x.wrapper == "ns":
        return "ns", {"knots": tuple(knots.tolist())}
    return "bs", {"knots": tuple(knots.tolist()), "degree": degree}


def whole_option(term: str, name: str, value: Any, least: int = 1) -> int:
    """A term's option that counts columns."""
    if not isinstance(value, int | float) or value % 1 or not least <= value <= MOST_COLUMNS:
        raise ModelError(
            f"In {term}, {name} must be a whole number from {least} to {MOST_COLUMNS}, "
            f"not {value!r}."
        )
    return int(value)


def require_distinct(term: str, values: np.ndarray, needed: int) -> None:
    """Refuse a curve with more freedom than its variable has values."""
    if (found := len(np.unique(values))) < needed:
        raise DataError(
            f"{term} needs at least {needed} distinct values, and the data has {found}. "
            "Ask for fewer columns, or treat the values as labels with C()."
        )


def _recurrence(values: np.ndarray, weights: np.ndarray, degree: int) -> dict[str, Any]:
    shifts, norms = [], [float(np.sqrt(weights.sum()))]
    before, current = np.zeros_like(values), np.full_like(values, 1 / norms[0])
    for _ in range(degree):
        shifts.append(float(weights @ (values * current**2)))
        following = (values - shifts[-1]) * current - norms[-1] * before
        norms.append(float(np.sqrt(weights @ following**2)))
        before, current = current, following / norms[-1]
    return {"shifts": tuple(shifts), "norms": tuple(norms)}
