"""The columns that primates.toml describes and its file lacks."""

import numpy as np
import pandas as pd

from pymc_glms.catalogue.datasets import z_score


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data = data.dropna(subset=["brain", "body", "group_size"]).copy()
    data["brain_z"] = z_score(np.log(data["brain"]))
    data["body_z"] = z_score(np.log(data["body"]))
    data["group_z"] = z_score(np.log(data["group_size"]))
    return data
