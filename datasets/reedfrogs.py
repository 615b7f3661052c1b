"""The columns that reedfrogs.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["tank"] = data.index + 1
    return data
