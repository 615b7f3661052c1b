"""What a refit that gives some rows no weight still knows about them."""

import numpy as np

from pymc_glms.design.rows import Rows
from pymc_glms.problem.problem import Problem


def with_lost_groups_as_new(problem: Problem, rows: Rows) -> Rows:
    """A group with no row left in the refit counts as new, so its effect is integrated over."""
    if problem.weights is None:
        return rows
    arrays, new_levels = dict(rows.arrays), {}
    for term in problem.design.outcome_groups:
        is_new = ~np.isin(rows[term.level_key], problem.rows[term.level_key][problem.weights > 0])
        arrays[term.level_key] = rows[term.level_key] + is_new * len(term.cells)
        new_levels[term.key] = term.labels
    return Rows(rows.size, arrays, new_levels)


def uninformed_levels(problem: Problem, kept: np.ndarray) -> list[str]:
    """The levels of factors that none of the `kept` rows has."""
    absent = []
    for predictor in problem.design.predictors.values() if kept.any() else ():
        columns = problem.rows[predictor.design_key][kept]
        for column, values in zip(predictor.columns, columns.T, strict=True):
            if column.pieces and np.ptp(values) == 0:
                absent.append(column.name)
        for expression, levels in problem.design.learned.levels.items():
            own = [at for at, x in enumerate(predictor.columns) if x.variables == (expression,)]
            if len(own) == len(levels) - 1 and columns[:, own].any(axis=1).all():
                absent.append(f"{expression.text}[{levels[0]}]")
    return list(dict.fromkeys(absent))
