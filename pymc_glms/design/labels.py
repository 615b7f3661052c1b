"""Columns of labels: their levels, and how a label is recognised in another table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.errors import DataError

type Label = int | float | str


def plain_label(value: Any) -> Label:
    """A label as a plain number or text: 2.0, ``np.int8(2)`` and 2 are the same label."""
    if isinstance(value, np.timedelta64):  # NumPy counts it among the integers.
        return str(pd.Timedelta(value))
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, Real | Decimal):
        # Through its shortest text, so that a float32 0.1 is the label 0.1.
        number = float(str(value)) if isinstance(value, np.floating) else float(value)
        return int(number) if number.is_integer() else number
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _as_number(label: Label) -> Decimal | None:
    # Decimal would also read identifiers such as "1_11" and "3E2" as numbers.
    if isinstance(label, str) and not re.fullmatch(r"\s*[-+]?[0-9]*\.?[0-9]+\s*", label):
        return None
    return Decimal(str(label))


def label_key(label: Label) -> str:
    """What two labels share when they are equal, though they may be written differently.

    The number 1 is the text "1", the interval (0.0, 20.0] is (0, 20], and a moment is the same in
    any time zone.
    """
    text = str(label)
    if re.fullmatch(r"[(\[].*, .*[)\]]", text):
        return re.sub(r"(?<=\d)\.0(?=[,)\]])", "", text)
    if re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+[-+]\d\d:\d\d", text):
        return str(pd.to_datetime(text, utc=True))
    return text.removesuffix(" 00:00:00")


def _loosely(label: Label) -> object:
    """What two labels share when one is probably a mistyping of the other."""
    number = _as_number(label)
    return label_key(label).strip().casefold() if number is None else number


@dataclass(frozen=True)
class Factor:
    """A column of labels, as positions among its levels."""

    name: str
    codes: np.ndarray
    levels: tuple[Label, ...]
    declared: bool = False
    ordered: bool = False

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Factor":
        """Levels in declared order for a Categorical, and otherwise sorted, ignoring case."""
        declared = isinstance(values.dtype, pd.CategoricalDtype)
        try:
            codes, found = (
                (values.cat.codes, values.cat.categories) if declared else pd.factorize(values)
            )
        except TypeError as error:
            raise DataError(f"Column {name!r} must hold one number or label in a row.") from error
        labels = [plain_label(value) for value in np.asarray(found)]
        levels = list({label_key(label): label for label in labels}.values())
        if not declared:
            numeric = all(_as_number(level) is not None for level in levels)
            levels.sort(key=lambda x: (_as_number(x) if numeric else str(x).casefold(), str(x)))
        recoded = _positions(labels, levels)[np.asarray(codes)]
        return cls(name, recoded, tuple(levels), declared, declared and bool(values.cat.ordered))

    @property
    def is_numeric(self) -> bool:
        """Whether every level is a number."""
        return not any(isinstance(level, str) for level in self.levels)

    def seen(self) -> "Factor":
        """Without the levels that no row has."""
        kept, codes = np.unique(self.codes, return_inverse=True)
        levels = tuple(self.levels[position] for position in kept)
        return Factor(self.name, codes, levels, self.declared, self.ordered)

    def positions_in(self, known: Sequence[Label]) -> np.ndarray:
        """Each row's position among levels from another table, or -1."""
        return _positions(self.levels, known)[self.codes]

    def refuse_respellings(self, known: Sequence[Label] = ()) -> None:
        """Refuse a level that differs from another only by case, outer spaces or leading zeros."""
        if self.declared and not known:
            return
        exact = set(map(label_key, known))
        spellings = {_loosely(level): level for level in known}
        for level in self.seen().levels:
            other = spellings.setdefault(_loosely(level), level)
            if label_key(level) not in exact and label_key(other) != label_key(level):
                raise DataError(
                    f"Column {self.name!r} has both {other!r} and {level!r}. Spell them alike or, "
                    "if they do differ, declare them in a pandas Categorical when fitting."
                )


def _positions(labels: Sequence[Label], levels: Sequence[Label]) -> np.ndarray:
    position = {label_key(level): at for at, level in enumerate(levels)}
    return np.array([position.get(label_key(label), -1) for label in labels], dtype=np.int64)
