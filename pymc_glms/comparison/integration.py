"""Repair LOO without refits, by integrating out the effects of each row's own groups.

In a small group, a row's influence is mostly on that group's effects. With those integrated out,
the importance weights depend only on parameters that many rows inform, and PSIS can smooth them
(Vehtari, Mononen, Tolvanen, Sivula and Winther 2016).
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_glms.comparison import psis
from pymc_glms.comparison.by_unit import ByUnit
from pymc_glms.comparison.joint_effects import integrable
from pymc_glms.comparison.pointwise import Pointwise, is_doubtful
from pymc_glms.comparison.results import portions_of
from pymc_glms.posterior.draws import at_most, count_of
from pymc_glms.posterior.own_effects import OwnEffects
from pymc_glms.posterior.predict import Posterior

# Where groups of some size have this mean Pareto k, or this many rows in doubt, a row that passes
# may only have been lucky. Its score is then too high, and such errors add up.
SUSPECT_MEAN_K, SUSPECT_COUNT, SUSPECT_VARIANCE = 0.4, 20, 0.1
# The weights that are left vary little, so many rows are first tried with fewer draws.
FEWEST_DRAWS, CELLS_AT_FIRST = 1000, 200_000
# A row's work is the rows in its group, tripled for each further effect. A thousand is about a
# second, so past the first limit a refit is no slower.
WORK_IF_FAILED, WORK_IF_DOUBTFUL = 2500, 300
# Pareto k is ignored where the log importance weights vary less than this.
NEGLIGIBLE_VARIANCE = 0.005
ROWS_AT_ONCE = 500
COLUMNS = ["elpd", "pareto_k", "variance", "mcse"]


def integrate_out_groups(pointwise: Pointwise) -> pd.DataFrame:
    """`COLUMNS` for the distinct rows whose plain PSIS is in doubt, by position.

    The finest grouping goes first, and the next joins it for the rows that are still in doubt.
    """
    draws, found = pointwise.draws, pd.DataFrame(columns=COLUMNS, dtype=float)
    posterior = draws.by_row if isinstance(draws, ByUnit) else draws
    if not isinstance(posterior, Posterior):
        return found
    kind, groupings = integrable(posterior)
    if not groupings:
        return found
    rows = _rows_in_doubt(pointwise, kind(posterior, groupings).group_sizes().min(axis=0))
    failed = pointwise.table["pareto_k"].to_numpy() > pointwise.good_k
    for count in range(1, len(groupings) + 1):
        effects = kind(posterior, groupings[:count])
        sizes = effects.group_sizes().max(axis=0)
        work = sizes * 3 ** (min(effects.count, 6) - 1)
        for most_cells in (CELLS_AT_FIRST, np.inf):
            rows = rows[work[rows] <= np.where(failed[rows], WORK_IF_FAILED, WORK_IF_DOUBTFUL)]
            if not rows.size:
                return found
            some = at_most(posterior, max(FEWEST_DRAWS, most_cells / work[rows].sum()))
            table = _smooth(replace(effects, posterior=some), rows)
            found = table.combine_first(found)
            failed[rows] &= table["pareto_k"].to_numpy() > pointwise.good_k
            rows = rows[is_doubtful(table) | (table["pareto_k"] > pointwise.good_k)]
            if count_of(some) == count_of(posterior):
                break
    return found


def _rows_in_doubt(pointwise: Pointwise, group_sizes: np.ndarray) -> np.ndarray:
    table = pointwise.table
    k = table["pareto_k"]
    in_doubt = (k > pointwise.good_k) | is_doubtful(table)
    is_suspect = k.clip(upper=1).groupby(group_sizes).transform("mean") > SUSPECT_MEAN_K
    is_suspect |= in_doubt.groupby(group_sizes).transform("sum") > SUSPECT_COUNT
    return np.unique(table["first"][in_doubt | is_suspect & (table["variance"] > SUSPECT_VARIANCE)])


def _smooth(effects: OwnEffects, rows: np.ndarray) -> pd.DataFrame:
    portions, tables = portions_of(effects.posterior.outcome), []
    for some in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)):
        logp = np.ascontiguousarray(effects.logp(some, portions[some]).T)
        elpd, k = psis.leave_one_out(logp, efficiency=1.0)
        # The weights have a mean of one, and mix at about half the rate of the draws.
        mcse = np.sqrt(2 * np.exp(elpd[:, None] - logp).var(axis=1) / logp.shape[1])
        variance = logp.var(axis=1)
        k = np.where(variance < NEGLIGIBLE_VARIANCE, 0.0, k)
        tables.append(np.column_stack([elpd, k, variance, mcse]))
    return pd.DataFrame(np.vstack(tables), rows, COLUMNS)
