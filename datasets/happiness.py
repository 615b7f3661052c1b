"""The columns that happiness.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["status"] = data["married"].map({0: "single", 1: "married"})
    data["adulthood"] = (data["age"] - 18) / (65 - 18)
    return data
