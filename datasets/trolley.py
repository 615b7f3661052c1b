"""The columns that trolley.toml describes and its file lacks."""

import pandas as pd

SCHOOLING = [
    "Elementary School",
    "Middle School",
    "Some High School",
    "High School Graduate",
    "Some College",
    "Bachelor's Degree",
    "Master's Degree",
    "Graduate Degree",
]


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["response"] = pd.Categorical(data["response"], range(1, 8), ordered=True)
    data["edu"] = pd.Categorical(data["edu"], SCHOOLING, ordered=True)
    data["edu_norm"] = data["edu"].cat.codes / 7
    return data
