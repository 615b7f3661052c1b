"""The columns that unemployment.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["y_lag"] = data["y"].shift()
    return data
