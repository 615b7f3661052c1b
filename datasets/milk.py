"""The columns that milk.toml describes and its file lacks."""

import numpy as np
import pandas as pd

from pymc_glms.catalogue.datasets import z_score

# As simulate.R prints them.
HOUSES = [1, 2, 3, 1, 3, 2, 1, 3, 4, 1, 4, 3, 3, 3, 1, 4, 4, 4, 2, 1, 1, 2, 3, 2, 3, 2, 1, 2, 4]


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["energy"] = z_score(data["kcal.per.g"])
    data["neocortex"] = z_score(data["neocortex.perc"])
    data["size"] = z_score(np.log(data["mass"]))
    data["fat"] = z_score(data["perc.fat"])
    data["lactose"] = z_score(data["perc.lactose"])
    data["house"] = pd.Categorical(HOUSES)
    return data
