"""The references against what the books' authors printed. The fits are held to the references."""

import numpy as np
import pytest
from references.make import read_posteriors

POSTERIORS = read_posteriors()
# The authors ran 4,000 draws. These are standard errors for an effective 1,000, in posterior sds.
ERRORS = {"mean": 1, "median": 1.25, "sd": 1, "mad_sd": 1.17} | {"mode": 0}
ERRORS = {statistic: x / np.sqrt(1000) for statistic, x in ERRORS.items()}


def printed(name):
    for parameter, figures in POSTERIORS[name]["posterior"].items():
        for statistic in ERRORS:
            if text := figures.get(f"printed_{statistic}"):
                yield parameter, statistic, text


@pytest.mark.parametrize("name", [name for name in POSTERIORS if any(printed(name))])
def test_reference_agrees_with_the_printed_result(name):
    for parameter, statistic, text in printed(name):
        figures = POSTERIORS[name]["posterior"][parameter]
        # For a symmetric posterior, the median absolute deviation is half the interquartile range.
        ours = 1.4826 * figures["iqr"] / 2 if statistic == "mad_sd" else figures[statistic]
        rounding = 0.5 * 10.0 ** -len(text.partition(".")[2])
        # A peak has no Monte Carlo error, but an optimiser stops a little short of it.
        error = 4 * ERRORS[statistic] or 0.05
        assert abs(ours - float(text)) <= rounding + error * figures["sd"], (parameter, statistic)
