"""Terms that the outcome's formulas have and the formula of ``mi(x)`` lacks.

If such a term predicts x, it takes the credit for the part of x that was not seen.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pymc_glms._support.lazy import stats
from pymc_glms.design.design import Design
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.errors import first_few
from pymc_glms.formulas.nonlinear import input_key, plain_name

# How often a formula that omits nothing of use is found at fault.
FALSE_ALARMS = 0.005
# Crossed groupings are taken out of a column by subtracting their means in turn.
SWEEPS = 20

type _Term = tuple[str, list[np.ndarray], list[np.ndarray]]  # A name, columns and groupings.


def omitted_predictors(design: Design, rows: Rows) -> list[str]:
    """In words, the omitted terms that an F test shows to matter, in the rows where x was seen."""
    found = []
    for predictor in (x for x in design.measured if x.n_uncertain):
        key, name = predictor.parameter, plain_name(predictor.parameter)
        seen = rows.take(np.flatnonzero(rows[f"{key}.seen"]))
        own, values = list(_terms(predictor, seen)), seen[f"{key}.value"]
        others = [x for x in design.predictors.values() if x.role != "measured"]
        known = {f"mi({name})", *(term[0] for term in own)}
        lacking = {x[0]: x for other in others for x in _terms(other, seen) if x[0] not in known}
        if not lacking:
            continue
        squares, df = _residual_squares(values, own, seen.weights)
        errors = np.minimum(rows[f"{key}.error"] ** 2 * df / max(squares, 1e-300), 1)
        unseen = np.average(np.where(rows[f"{key}.seen"], errors, 1), weights=rows.weights)
        omitted = []
        for term in lacking.values():
            squares_with, df_with = _residual_squares(values, [*own, term], seen.weights)
            if not (0 < df_with < df and squares_with > 0):
                continue
            chi_square, count = (squares - squares_with) / squares_with * df_with, df - df_with
            p_value = stats.f.sf(chi_square / count, count, df_with)
            # The term's bias, in standard errors, is at most the root of this product.
            if p_value < FALSE_ALARMS / len(lacking) and chi_square * unseen > 1:
                omitted.append(term[0])
        if omitted:
            errors_text = "".join(x.text for x in predictor.inputs[1:])
            found.append(
                f"The formula for {name!r} lacks {first_few(omitted)}, which predicts it, and so "
                f"takes some of the slope of mi({name}). Write '{name} | mi({errors_text}) ~ .' "
                "for all of the outcome's predictors."
            )
    return found


def _terms(predictor: Predictor, rows: Rows) -> Iterator[_Term]:
    matrix = rows[predictor.design_key]
    for term in dict.fromkeys(column.term for column in predictor.columns):
        yield term, [matrix[:, [x.term == term for x in predictor.columns]]], []
    if predictor.offsets:
        yield " + ".join(x.text for x in predictor.offsets), [rows[predictor.offset_key]], []
    for at, variable in enumerate(predictor.inputs if predictor.arithmetic else ()):
        yield variable.text, [rows[input_key(at)]], []
    for special in (x for x in predictor.specials if not x.joins_rows):
        yield special.name, [rows[special.key(predictor.parameter)]], []
    for group in predictor.groups:
        yield f"(1 | {group.name})", [], [pd.factorize(rows[group.level_key])[0]]
        for column, values in zip(group.columns, rows[group.design_key].T, strict=True):
            yield column.name, [values], []


def _residual_squares(
    values: np.ndarray, terms: Sequence[_Term], weights: np.ndarray
) -> tuple[float, float]:
    """Of least squares with an intercept, and their degrees of freedom."""
    columns = np.column_stack([values, *(x for term in terms for x in term[1])])
    columns = columns - np.average(columns, axis=0, weights=weights)
    sizes = np.where(np.ptp(columns, axis=0) > 0, np.abs(columns).max(axis=0), np.inf)
    groupings = [levels for term in terms for levels in term[2]]
    for levels in groupings * (SWEEPS if len(groupings) > 1 else 1):
        sums = pd.DataFrame(columns * weights[:, None]).groupby(levels).sum().to_numpy()
        columns -= (sums / np.bincount(levels, weights)[:, None])[levels]
    columns *= np.sqrt(weights[:, None])
    basis, lengths, _ = np.linalg.svd(columns[:, 1:] / sizes[1:], full_matrices=False)
    basis = basis[:, lengths > 1e-8]
    rest = columns[:, 0] - basis @ (basis.T @ columns[:, 0])
    return rest @ rest, weights.sum() - 1 - basis.shape[1] - sum(x.max() for x in groupings)
