"""Arguments that take one value or a list of them."""

from typing import Any

import pandas as pd


def is_one_value(value: Any) -> bool:
    """Text counts as one value."""
    return not pd.api.types.is_list_like(value)


def as_list(given: Any) -> list[Any]:
    """One value, several or None, as a list."""
    if given is None:
        return []
    return [given] if is_one_value(given) else list(given)
