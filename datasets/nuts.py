"""The columns that nuts.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["maturity"] = data["age"] / data["age"].max()
    return data
