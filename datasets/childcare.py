"""The columns that childcare.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    return data.rename(columns={"ppvtr.36": "iq", "b.marr": "married", "work.dur": "worked"})
