"""The columns that sesame.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["watched_hat"] = data.groupby("encouraged")["watched"].transform("mean")
    return data
