"""Draws and rows to the arguments of a family."""

from collections.abc import Callable

import numpy as np

from pymc_glms.design.rows import Rows
from pymc_glms.graph.layout import GroupBlock, Layout

type NewEffects = Callable[[GroupBlock, str], np.ndarray]


def group_contribution(
    block: GroupBlock, values: np.ndarray, rows: Rows, new_effects: NewEffects | None = None
) -> np.ndarray:
    """What one group term adds to the linear predictor. By default a new group adds nothing."""
    levels, known = rows[block.term.level_key], len(block.term.cells)
    effects = block.effects_of(values)[:, :, np.minimum(levels, known - 1)]
    for level in np.unique(levels[levels >= known]):
        label = rows.new_levels[block.term.key][level - known]
        effects[:, :, levels == level] = new_effects(block, label)[..., None] if new_effects else 0
    return np.einsum("der,re->dr", effects, rows[block.term.design_key])


def family_arguments(
    layout: Layout, values: np.ndarray, rows: Rows, new_effects: NewEffects | None = None
) -> dict[str, np.ndarray]:
    """Linear predictors and the rest, as (draw, row), for `values` of shape (draw, parameter)."""
    arguments = {}
    for name, predictor in layout.predictors.items():
        if predictor.design_key not in rows.arrays:
            continue
        coefficients = layout.coefficients_of(name, values).swapaxes(0, 1)
        eta = coefficients @ rows[predictor.design_key].T + rows[predictor.offset_key]
        for block in layout.blocks:
            if block.predictor.parameter == name:
                eta[block.output] += group_contribution(block, values, rows, new_effects)
        arguments[name] = np.moveaxis(eta, 0, -1) if predictor.several else eta[0]
    for name, position in layout.constants.items():
        arguments[name] = values[:, position, None]
    if layout.names[layout.cutpoints]:
        arguments["cutpoints"] = values[:, None, layout.cutpoints]
    return arguments | {key: rows[key][None] for key in ("trials", "y") if key in rows.arrays}
