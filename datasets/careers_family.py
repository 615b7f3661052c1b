"""The columns that careers_family.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["career"] = pd.Categorical(data["career"], [3, 1, 2])
    return data
