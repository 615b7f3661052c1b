"""The columns that tulips.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["blooms_std"] = data["blooms"] / data["blooms"].max()
    data["water_cent"] = data["water"] - 2
    data["shade_cent"] = data["shade"] - 2
    return data
