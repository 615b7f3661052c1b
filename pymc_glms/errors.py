"""The package's errors and warnings, and the phrases that their messages share."""

import difflib
import os
import warnings
from collections.abc import Hashable, Iterable
from itertools import islice
from numbers import Integral, Real


class DataError(ValueError):
    """The data cannot be used as it is. The message names the column and the remedy."""


class ModelError(ValueError):
    """The model, or what was asked of it, is not valid. The message names the remedy."""


class UnknownNameError(KeyError):
    """No model or dataset has this name."""

    def __str__(self) -> str:
        return str(self.args[0])


class GLMWarning(UserWarning):
    """A result was returned, but needs care: an unsound fit, dropped rows, an unreliable score."""


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the cause was found."""
    warnings.warn(message, GLMWarning, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))


def first_few(items: Iterable[object], limit: int = 5) -> str:
    """Quote the first items of a collection."""
    first = islice(items, limit + 1)
    shown = [repr(item.item() if hasattr(item, "item") else item) for item in first]
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


def nearest(name: object, valid: Iterable[str]) -> str:
    """Suggest the valid names that are closest to a wrong one."""
    by_lower_case = {str(candidate).lower(): candidate for candidate in valid}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    if close:
        return f"Did you mean {' or '.join(repr(by_lower_case[match]) for match in close)}?"
    return f"Choose from {first_few(by_lower_case.values(), 20)}."


def require_choice(what: str, value: object, valid: Iterable[str]) -> None:
    """Refuse a name that is not among the valid ones."""
    choices = list(valid)
    if not isinstance(value, Hashable) or value not in choices:
        raise ModelError(f"Unknown {what} {value!r}. {nearest(value, choices)}")


def require_count(what: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ModelError(f"{what} must be a whole number of at least {minimum}, not {value!r}.")


def require_share(what: str, value: object) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ModelError(f"{what} must lie between 0 and 1, not {value!r}.")
