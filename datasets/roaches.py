"""The columns that roaches.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["roach100"] = data["roach1"] / 100
    return data
