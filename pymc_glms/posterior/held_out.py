"""What a refit that gives some rows no weight still knows about them."""

from collections.abc import Mapping

import numpy as np

from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.rows import Rows
from pymc_glms.problem.problem import Problem


def with_lost_groups_as_new(problem: Problem, rows: Rows) -> Rows:
    """A group with no row left in the refit counts as new, so its effect is integrated over."""
    if problem.weights is None:
        return rows
    kept, lost = problem.weights > 0, {}
    for term in problem.design.outcome_groups:
        lost[term] = ~np.isin(rows[term.level_key], problem.rows[term.level_key][kept])
    return as_new_groups(rows, lost)


def as_new_groups(rows: Rows, flags: Mapping[GroupTerm, np.ndarray | bool]) -> Rows:
    """Fitted rows, with the groups of those that each term flags numbered as new ones."""
    levels = {x.level_key: rows[x.level_key] + is_new * len(x.cells) for x, is_new in flags.items()}
    return Rows(rows.size, rows.arrays | levels, {term.key: term.labels for term in flags})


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
