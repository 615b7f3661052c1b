"""From the description in an older file to the current one, a format at a time.

A step is needed only where a stored value changes its shape or its meaning. A new field with a
default needs none.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pymc_glms.families import Family
from pymc_glms.storage import format_1
from pymc_glms.storage.schema import encode_design

FORMAT = 4

type Json = dict[str, Any]


def upgrade(described: Json, version: int, frame: pd.DataFrame, family: Family) -> None:
    """Change a description, in place, to what `FORMAT` would hold for the same fit."""
    if version < 2:
        _to_format_2(described, frame, family)
    if version < 3:
        _to_format_3(described)
    if version < 4:
        _to_format_4(described)


def _to_format_2(described: Json, frame: pd.DataFrame, family: Family) -> None:
    described["design"] = encode_design(format_1.recover_design(described, frame, family))
    absent: Json = {
        "priors_scopes": {},
        "left_out": [],
        "findings": [],
        "log_likelihood_sample": [],
    }
    described |= absent | described


def _to_format_3(described: Json) -> None:
    described["settings"]["kind"] = "settings"
    # A prior on a group's correlations alone used to apply to its columns as given.
    for group in _records(described["design"], "group"):
        name = ":".join(factor["text"] for factor in group["factors"])
        if {"cor", f"cor_{name}"} & described["priors_given"].keys():
            group["centring"] = []


def _to_format_4(described: Json) -> None:
    roles = {"mu.": "nonlinear", "mi.": "measured"}
    for predictor in _records(described["design"], "predictor"):
        predictor["role"] = roles.get(predictor["parameter"][:3], "family")


def _records(stored: Any, kind: str) -> Iterator[Json]:
    """Every record of one kind, however deep it lies."""
    if isinstance(stored, dict):
        if stored.get("kind") == kind:
            yield stored
        stored = list(stored.values())
    for item in stored if isinstance(stored, list) else ():
        yield from _records(item, kind)
