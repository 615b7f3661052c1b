"""The rules by which a hand-written model's prediction for new rows is right, or is refused.

The model is built on the fitted rows and the new together. Three invariants must then hold:

1. The fitted rows, and the priors of their levels, are as they were. So the draws still apply.
2. Shuffling the table shuffles the rows. So no row is read from its neighbours.
3. A row's distribution does not depend on which other rows are asked for.

A function can meet them and still take a new value for another, so two lists say what is allowed:
`_require_known_values` for a row's values, and ``new_levels.py`` for the variables that may grow.
"""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.design import Purpose
from pymc_glms.design.table import Table
from pymc_glms.errors import DataError, ModelError, first_few, nearest
from pymc_glms.handwritten.columns import (
    data_if_built,
    holds_text,
    is_constant_within,
    reordered,
)
from pymc_glms.handwritten.extension import Extension
from pymc_glms.handwritten.joint_table import joint_table, unseen_values
from pymc_glms.handwritten.model_data import ModelData
from pymc_glms.handwritten.recipe import Recipe, require_table_order
from pymc_glms.handwritten.tensors import NamedArrays, same_numbers

# The third invariant is tested on this many of the new rows, and on those with the extreme values.
ROWS_TESTED = 5
# In place of indices that a build no longer has, as when a row of a one-hot matrix is all zeros.
LOST = np.array([-np.inf])
_CHANGES_THE_FIT = (
    "Adding these rows changes what the model says of the fitted ones, so they cannot be "
    "predicted. build probably works out something from all its rows, such as knots, ranks, bands "
    "or a group's mean: make that column before build, or write the numbers into it. If it squares "
    "or multiplies centred columns in NumPy, wrap each in pm.Data first. If it numbers levels in "
    "sorted order, give their variable dims."
)
_READS_OTHER_ROWS = (
    "build reads a row by its place or from other rows, as a lag, a rank, a running total or the "
    "code of a sorted value does, so these rows cannot be predicted. Make such a column before "
    "build, or count from a fixed start, as in year - 2000."
)


class NewRows:
    """Extends one fit to new rows. `draws` are a few, at which the invariants are tested."""

    def __init__(self, recipe: Recipe, draws: NamedArrays) -> None:
        self.recipe, self.draws, self.n_fitted = recipe, draws, len(recipe.frame)
        self._is_by_group: dict[str, bool] = {}

    def extend(self, new: Table, purpose: Purpose) -> Extension:
        """The model with these rows, unless it is not known to be right."""
        recipe, roles = self.recipe, self.recipe.roles
        predicts_itself = not (roles.outcomes or roles.trials)
        if predicts_itself or not recipe.snapshot.observed.rows_are_independent:
            raise ModelError(
                f"The rows of {recipe.snapshot.name!r} depend on each other, so a new one cannot "
                "be predicted alone. Give what they share a variable of its own, or make a lagged "
                "outcome a column before build."
            )
        joint = Table(joint_table(recipe, new, purpose))
        # Where two columns go hand in hand, either may be the one that names the groups.
        broken = [
            f"{name!r} once for each group of {first_few(key)}"
            for name, key in self._groupings
            if not is_constant_within(joint.series(name), list(map(joint.series, key)))
            and self._is_read_by_group(name)
        ]
        if broken:
            raise DataError(
                f"build reads {', or '.join(broken)}, and these rows give a group another value of "
                "it. Keep the group's own value, give each value a new group, or have build use "
                "each row's own."
            )
        extension = self._checked(joint, with_outcome=purpose == "likelihood")
        if purpose == "likelihood":
            require_table_order(extension.joint, joint, roles.outcomes)
        return extension

    @cached_property
    def tied_columns(self) -> set[str]:
        """The predictors that are read once for each group, with the columns that name it."""
        tied = [(name, *key) for name, key in self._groupings if self._is_read_by_group(name)]
        return {name for names in tied for name in names}

    def _checked(self, joint: Table, with_outcome: bool = False) -> Extension:
        try:
            extension = Extension.of(self.recipe, joint.frame, self.draws)
            data = ModelData.of(extension.joint)
            self._require_known_values(joint, data)
            is_kept = extension.keeps_fitted_model(self.draws, with_outcome)
            if not is_kept or not self.recipe.data.keeps_terms(data):
                raise ModelError(_CHANGES_THE_FIT)
            if not self._shuffles(joint, data) or not self._ignores_other_rows(joint, extension):
                raise ModelError(_READS_OTHER_ROWS)
        except (DataError, ModelError):
            raise
        except Exception as error:
            labels = {x: unseen_values(joint, x, self.n_fitted) for x in self.recipe.roles.labels}
            causes = (
                f" {x!r} has {first_few(y)}, which is new." for x, y in labels.items() if len(y)
            )
            raise DataError(
                f"The model cannot be built and evaluated with these rows ({error!r})."
                + "".join(causes)
            ) from error
        return extension

    def _require_known_values(self, joint: Table, data: ModelData) -> None:
        """A new label must pick an entry of its own, and a new number must fall in a known step.

        pandas codes what it does not know as -1, and a set of dummies takes it for the baseline.
        """
        roles, fitted = self.recipe.roles, self.recipe.data
        for name in roles.predictors:
            if (unseen := unseen_values(joint, name, self.n_fitted)).empty:
                continue
            indices = [(fitted.indices[x], data.indices.get(x, LOST)) for x in roles.indices[name]]
            is_known = all(new.min() >= min(old.min(), 0) for old, new in indices)
            steps = ((fitted.vectors[x], data.vectors.get(x)) for x in roles.steps[name])
            is_known &= all(new is not None and _is_within(new, len(old)) for old, new in steps)
            if is_known and name in roles.labels:
                gains = (len(np.unique(new)) - len(np.unique(old)) for old, new in indices)
                is_known = max(gains, default=0) >= len(unseen)
            if not is_known:
                raise self._refusal(name, unseen)

    def _refusal(self, name: str, unseen: pd.Series) -> DataError:
        shown = first_few(int(x) if isinstance(x, float) and x.is_integer() else x for x in unseen)
        remedy = "build puts it in none of the bands or ranks that they fill. Keep within those."
        if holds_text(unseen):
            known = map(str, Table(self.recipe.frame).seen_levels(name))
            remedy = f"build gives it no entry of its own. {nearest(unseen.iloc[0], known)}"
        elif name in self.recipe.roles.labels:
            remedy = (
                "build reads the column as levels. Use the fitted levels or, if it is a quantity, "
                "have build use the number itself, and not its rank or code."
            )
        return DataError(f"Column {name!r} has {shown}, which the fitted rows do not, and {remedy}")

    def _shuffles(self, joint: Table, data: ModelData) -> bool:
        """The reverse order also makes a new row the first of its group."""
        order = np.arange(len(joint))[::-1]
        other = data_if_built(self.recipe.build, reordered(joint.frame, order))
        return other is not None and all(x[0] == "outcome" for x in data.not_shuffled(other, order))

    def _ignores_other_rows(self, joint: Table, extension: Extension) -> bool:
        """Some new rows are asked for alone, and then after decoys.

        Most decoys repeat the first row, which moves any median. One has values that no other row
        has, which take a place among any ranks or codes.
        """
        rows, names = Table(joint.frame.iloc[self.n_fitted :]), self.recipe.roles.predictors
        fresh = {name: _decoy_value(joint, name, self.n_fitted) for name in names}
        fresh = {name: value for name, value in fresh.items() if value is not None}
        tested = {*np.linspace(0, len(rows) - 1, ROWS_TESTED).astype(int)}
        for codes in (rows.factor(name).codes for name in fresh):
            tested |= {codes.argmin(), codes.argmax()}
        alone = joint
        if len(tested) < len(rows):
            alone = self._joint(rows.frame.iloc[sorted(tested)])
            extension = Extension.of(self.recipe, alone.frame, self.draws)
        decoy = Table(alone.frame.tail(1)).assign(fresh)
        copies = [alone.frame.head(1)] * (math.isqrt(self.n_fitted) + 2)
        wanted = extension.moments(self.draws, len(tested))
        for decoys in ([*copies, decoy], copies):
            try:
                padded = self._joint(pd.concat([*decoys, alone.frame.tail(len(tested))]))
                other = Extension.of(self.recipe, padded.frame, self.draws)
                break
            except Exception:  # The function may know its possible values, and refuse the decoy's.
                if decoys is copies:
                    raise
        if not other.keeps_fitted_model(self.draws, with_outcome=False):
            raise ModelError(_CHANGES_THE_FIT)
        found = other.moments(self.draws, len(tested))
        return same_numbers(wanted[0], found[0], 1e-6) and same_numbers(wanted[1], found[1], 1e-2)

    def _joint(self, rows: pd.DataFrame) -> Table:
        return Table(joint_table(self.recipe, Table(rows), "prediction"))

    @cached_property
    def _groupings(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each predictor that has one value in each fitted group, and the columns that name it."""
        table, roles, found = Table(self.recipe.frame), self.recipe.roles, []
        for name in (x for x in roles.predictors if table.series(x).nunique() > 1):
            labels = tuple(x for x in roles.predictors if x in roles.labels and x != name)
            keys = [(x,) for x in labels] + [labels] * (len(labels) > 1)
            if name not in roles.labels:  # Groups that only NumPy looks up may pass for numbers.
                others = (x for x in roles.predictors if x != name and x not in labels)
                keys += [(x,) for x in others if not table.series(x).is_unique]
            series = table.series(name)
            found += [
                (name, x) for x in keys if is_constant_within(series, [*map(table.series, x)])
            ]
        return found

    def _is_read_by_group(self, name: str) -> bool:
        """Two rows in turn get a predictor's other extreme. If each is read alone, that shows."""
        if name in self._is_by_group:
            return self._is_by_group[name]
        table = Table(self.recipe.frame)
        codes, means = table.factor(name).codes, []
        low, high = codes.argmin(), codes.argmax()
        with suppress(DataError, ModelError):
            for sources in ([low, high], [high, high], [low, low]):
                values = table.series(name).array[sources]
                rows = Table(table.frame.iloc[[low, high]]).assign({name: values})
                means.append(self._checked(self._joint(rows)).moments(self.draws, 2)[0])
        # If the rows are refused as they are, then this predictor is not the cause.
        is_ignored = all(same_numbers(means[0], x) for x in means[1:])
        self._is_by_group[name] = bool(means) and (len(means) < 3 or is_ignored)
        return self._is_by_group[name]


def _is_within(vector: np.ndarray, n_fitted: int) -> bool:
    fitted = vector[:n_fitted]
    return bool(fitted.min() == vector.min() and fitted.max() == vector.max())


def _decoy_value(joint: Table, name: str, n_fitted: int) -> Any:
    """A value that no row has: in a gap beside a new one or, if they leave none, one step on."""
    series, unseen = joint.series(name), unseen_values(joint, name, n_fitted)
    if holds_text(series) and len(unseen):
        return f"{max(map(str, series.iloc[:n_fitted]))}!"
    if unseen.empty or series.dtype.kind not in "iufmM":
        return None
    every = pd.Index(series.dropna().unique()).sort_values()
    gaps, is_new = every[1:] - every[:-1], every.isin(unseen)
    step = pd.Series(every[~is_new]).diff().min()
    (odd,) = np.nonzero((is_new[1:] | is_new[:-1]) & ~np.isclose(gaps / step, 1))
    if not odd.size:
        return every[-1] + step
    at = odd[gaps[odd].argmax()]
    return every[at] + (step if gaps[at] > step else gaps[at] / 2)
