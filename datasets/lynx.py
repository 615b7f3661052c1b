"""The columns that lynx.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    names = {"Year": "year", "Lynx": "lynx", "Hare": "hare"}
    return data.rename(columns=names).melt("year", var_name="species", value_name="pelts")
