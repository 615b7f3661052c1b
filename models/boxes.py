"""Whom children copy in a choice (Statistical Rethinking, second edition, chapter 16)."""

from typing import Any

import pandas as pd

from pymc_glms import PyMCModel

from . import register


def strategies_model(data: pd.DataFrame) -> Any:
    """Each child follows one of five strategies, and we see only the choice that it leads to."""
    import numpy as np
    import pymc as pm

    # The chance of the unchosen colour, the majority's and the minority's, under each strategy.
    majority, minority, maverick, at_random = [0, 1, 0], [0, 0, 1], [1, 0, 0], [1 / 3] * 3
    # The fifth is to copy whoever was shown first, so it depends on the child's trial.
    if_majority_first = np.array([majority, minority, maverick, at_random, majority])
    if_minority_first = np.array([majority, minority, maverick, at_random, minority])
    majority_first = data["majority_first"].to_numpy()[:, None]

    with pm.Model(coords={"strategy": [1, 2, 3, 4, 5]}) as model:
        share = pm.Dirichlet("share", a=np.full(5, 4), dims="strategy")
        # No child's strategy is seen, so each choice's chance is averaged over the strategies.
        chances = pm.math.where(
            majority_first, share @ if_majority_first, share @ if_minority_first
        )
        pm.Categorical("y", p=chances, observed=data["y"].to_numpy(int) - 1)
    return model


strategies = register(
    "boxes.strategies",
    PyMCModel(strategies_model, data="boxes"),
    label="2e:m16.2",
    title="Five hidden strategies",
    teaches="A theory of how choices are made can be the likelihood, with no regression in it.",
    book="rethinking",
    chapter=16,
    topics=["scientific models", "categories"],
)
