"""The columns that chimpanzees.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["actor"] = data["actor"].astype("category")
    data["treatment"] = pd.Categorical(1 + data["prosoc_left"] + 2 * data["condition"])
    return data
