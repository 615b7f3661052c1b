"""The columns that earnings.toml describes and its file lacks."""

import pandas as pd

from pymc_glms.catalogue.datasets import z_score


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["no_earnings"] = (data["earn"] == 0).astype(int)
    data["any_earnings"] = 1 - data["no_earnings"]
    data["z_height"] = z_score(data["height"])
    return data
