"""The columns that kline.toml describes and its file lacks."""

import numpy as np
import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["log_pop"] = np.log(data["population"])
    data["log_pop_c"] = data["log_pop"] - data["log_pop"].mean()
    data["contact_high"] = (data["contact"] == "high").astype(int)
    return data
