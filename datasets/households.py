"""The columns that households.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    pairs = data.rename(columns={"did": "dyad"})
    there = pairs.rename(columns={"hidA": "giver", "hidB": "receiver", "giftsAB": "gifts"})
    back = pairs.rename(columns={"hidB": "giver", "hidA": "receiver", "giftsBA": "gifts"})
    return pd.concat([there.assign(direction=0), back.assign(direction=1)])
