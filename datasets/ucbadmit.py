"""The columns that ucbadmit.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["male"] = (data["applicant_gender"] == "male").astype(int)
    return data
