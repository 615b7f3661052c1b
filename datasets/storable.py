"""The columns that storable.toml describes and its files lack."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["vote"] = pd.Categorical(data["vote"], [1, 2, 3], ordered=True)
    return data
