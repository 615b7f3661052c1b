"""What the fitted table says of its follow-up as a whole: whose rows they are."""

import numpy as np

from pymc_glms.design import by_row
from pymc_glms.design.response import Response
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Learned, Variables
from pymc_glms.formulas.left import LeftSide

# One row may end at 0.1 + 0.2, and the next start at 0.3.
ROUNDING = 1e-10


def units_of(left: LeftSide, table: Table) -> np.ndarray | None:
    """A number from 0 for each row's unit, if the formula has ``id()`` and the table its column."""
    if left.unit is None or left.unit.column not in table.names:
        return None
    table.require_complete(left.unit.columns, "Every row needs its unit.")
    factor = table.factor(left.unit.columns[0]).seen()
    factor.refuse_respellings()
    return factor.codes


def learn(response: Response, table: Table, learned: Learned) -> None:
    """Refuse a unit that is at risk twice at once."""
    left = response.left
    if not left.unit:
        return
    table.require(left.unit.columns)
    table, units = Table(table.frame, left.interval_starts), units_of(left, table)
    if "lb" not in left.by_row or not set(left.columns) <= set(table.names):
        return
    variables = Variables(table, Learned(), fitting=True)
    arrays = response.encode(variables, "likelihood")
    order = np.lexsort([arrays["y"], arrays["floor"], units])
    owners, starts, stops = (x[order] for x in (units, arrays["floor"], arrays["y"]))
    overlaps = np.zeros(len(table), dtype=bool)
    overlaps[order[1:]] = (owners[1:] == owners[:-1]) & (
        starts[1:] < stops[:-1] - ROUNDING * np.abs(stops[:-1])
    )
    rule = (
        "Such a row starts before another row of its unit has stopped, and one unit's rows cannot "
        "overlap. Correct the times, or name in id() the column that tells the units apart"
    )
    labels = table.series(left.unit.columns[0]).to_numpy()
    by_row.refuse(overlaps, labels, left.unit.text, rule, variables)
