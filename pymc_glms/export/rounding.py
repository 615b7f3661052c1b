"""Priors with no more digits than draws could show."""

import math
from typing import Any

import numpy as np

from pymc_glms.distributions import Call

# The arguments that are a distribution's location and its scale or rate. Bounds and shapes are
# never rounded.
_LOCATION_AND_SCALE = {
    "Cauchy": ("alpha", "beta"),
    "Exponential": ("", "lam"),
    "Gamma": ("", "beta"),
    "HalfCauchy": ("", "beta"),
    "InverseGamma": ("", "beta"),
}
# Rounding the scale of these hardly changes the log density, even far in the tail. Under a normal
# prior the change grows with the square of the distance, so it keeps more digits.
_LONG_TAILED = ("Cauchy", "Exponential", "HalfCauchy", "HalfStudentT", "StudentT")
_MOST_DIGITS = 6


def rounded(call: Call) -> Call:
    """With a computed scale rounded, and a computed location rounded to the same decimal place."""
    arguments: dict[str, Any] = {
        key: rounded(x) if isinstance(x, Call) else x for key, x in call.arguments.items()
    }
    location, scale = _LOCATION_AND_SCALE.get(call.name, ("mu", "sigma"))
    if isinstance(arguments.get(scale), int | float | list):
        digits = 3 if call.name in _LONG_TAILED else _MOST_DIGITS
        if isinstance(arguments.get(location), float | list):
            arguments[location] = _round(arguments[location], digits, np.min(arguments[scale]))
        arguments[scale] = _round(arguments[scale], digits)
    return Call(call.name, arguments)


def _round(value: Any, digits: int, unit: float | None = None) -> Any:
    """To the place of the unit's last significant digit. A number that is short stays as typed."""
    if isinstance(value, list):
        return [_round(entry, digits, unit) for entry in value]
    if float(f"{value:.{_MOST_DIGITS}g}") == value:
        return value
    return round(float(value), digits - 1 - math.floor(math.log10(unit or value)))
