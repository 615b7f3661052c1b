"""The columns that bangladesh.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    names = {"use.contraception": "contraception", "living.children": "children"}
    return data.rename(columns=names | {"age.centered": "age"})
