"""The columns that cats.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["censored"] = (data["out_event"] != "Adoption").astype(int)
    data["black"] = (data["color"] == "Black").astype(int)
    return data
