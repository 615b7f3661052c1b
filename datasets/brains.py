"""The columns that brains.toml describes and its file lacks."""

import pandas as pd

from pymc_glms.catalogue.datasets import z_score


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["brain_std"] = data["brain"] / data["brain"].max()
    data["mass_std"] = z_score(data["mass"])
    return data
