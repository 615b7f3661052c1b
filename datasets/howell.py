"""The columns that howell.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["sex"] = data["male"].map({0: "female", 1: "male"})
    data["relative_height"] = data["height"] / data["height"].mean()
    data["relative_weight"] = data["weight"] / data["weight"].mean()
    return data
