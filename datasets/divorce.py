"""The columns that divorce.toml describes and its file lacks."""

import pandas as pd

from pymc_glms.catalogue.datasets import z_score


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["divorce"] = z_score(data["Divorce"])
    data["marriage"] = z_score(data["Marriage"])
    data["age"] = z_score(data["MedianAgeMarriage"])
    data["divorce_se"] = data["Divorce SE"] / data["Divorce"].std()
    data["marriage_se"] = data["Marriage SE"] / data["Marriage"].std()
    return data
