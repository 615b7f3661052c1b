"""The columns that mesquite.toml describes and its file lacks."""

import pandas as pd


def derive(data: pd.DataFrame) -> pd.DataFrame:
    data["canopy_area"] = data["diam1"] * data["diam2"]
    data["canopy_volume"] = data["canopy_area"] * data["canopy_height"]
    data["canopy_shape"] = data["diam1"] / data["diam2"]
    return data
