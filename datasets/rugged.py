"""The columns that rugged.toml describes and its file lacks."""

import numpy as np
import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data = data.dropna(subset="rgdppc_2000").copy()
    log_gdp = np.log(data["rgdppc_2000"])
    data["region"] = data["cont_africa"].map({1: "Africa", 0: "other"})
    data["log_gdp_std"] = log_gdp / log_gdp.mean()
    data["rugged_std"] = data["rugged"] / data["rugged"].max()
    data["rugged_c"] = data["rugged_std"] - 0.215
    return data
