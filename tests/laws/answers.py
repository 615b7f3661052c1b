"""What a fit says through each of its public methods, so that two fits can be held together."""

import warnings
from functools import cache

import numpy as np
from numpy.testing import assert_allclose
from pandas.api.types import is_numeric_dtype

import pymc_glms as pg


def _estimates(table):
    return table[["mean", "sd"]]


def _row(fit, end):
    """The same row, whatever the order of the table."""
    rows = fit.data.dropna(subset="gappy") if _imputes(fit) else fit.data
    return rows.sort_values("x", ascending=end == "smallest")[:1]


def _imputes(fit):
    return "mi(" in " ".join(fit.model.formulas)


def _rows(fit):
    """Averages draw each uncertain predictor at random, so they keep to the other rows."""
    if not _imputes(fit):  # Truncated rows are averaged over only if they are given.
        return fit.data if "trunc(" in fit.model.formula else None
    rows = fit.data.dropna(subset="gappy")
    return rows[rows["gappy_error"] == 0] if "mi(gappy_error)" in str(fit.model) else rows


def _middle(fit):
    y = fit.data["y"].drop_duplicates()
    return y.median() if is_numeric_dtype(y) else 1


def _observed_statistics(fit):
    """Those that rest on the data alone, and not on random numbers."""
    if "cens(" in fit.model.formula:
        return 0
    names = "mean|sd|zeros|max|share" + ("" if _imputes(fit) else "|dispersion")
    return fit.check(seed=1)["observed"].filter(regex=f"^({names})")


# The last axis of each is the row.
BY_ROW = {
    "expected": lambda fit: fit.expected().transpose(..., "obs"),
    "log_likelihood": lambda fit: fit.log_likelihood(),
    "residuals": lambda fit: fit.residuals("pearson"),
}
OVERALL = {
    "draws": lambda fit: fit.draws(),
    "waic": lambda fit: [(x := fit.waic()).elpd, x.se, x.p],
    "loo": lambda fit: [(x := fit.loo(repair=False)).elpd, x.se, x.p],
    "r2": lambda fit: fit.r2(),
    "sensitivity": lambda fit: fit.sensitivity()[["prior", "likelihood"]],
    "average_prediction": lambda fit: _estimates(fit.average_prediction(_rows(fit))),
    "average_effect": lambda fit: _estimates(fit.average_effect("x", data=_rows(fit))),
    "contrast": lambda fit: fit.contrast(_row(fit, "largest"), _row(fit, "smallest"), draws=4),
    "population": lambda fit: fit.expected(_row(fit, "largest"), draws=4, groups="population"),
    "survival": lambda fit: _estimates(fit.survival(_middle(fit), _rows(fit))),
    "observed statistics": _observed_statistics,
}
# These use random numbers, so only fits with the same rows in the same order give the same values.
SEEDED = {
    "predict": lambda fit: np.unique(fit.predict(seed=1), return_inverse=True)[1],
    "check": lambda fit: fit.check(seed=1).drop(columns="ok"),
    "quantile residuals": lambda fit: fit.residuals("quantile", seed=1),
}
QUESTIONS = BY_ROW | OVERALL | SEEDED
# These have no meaning for some outcomes, and may then be refused.
MAY_BE_REFUSED = {"residuals", "quantile residuals", "r2", "survival"}
MEANS = {"expected", "average_prediction", "average_effect", "contrast", "population"}


@cache
def answer(fit, name):
    """An array; or None, if the method refuses as it may. Made-up draws earn many warnings."""
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        try:
            return np.asarray(QUESTIONS[name](fit), dtype=float)
        except (pg.DataError, pg.ModelError):
            if name in MAY_BE_REFUSED or (name in MEANS and not fit.record.outcome.has_mean):
                return None
            raise


def assert_same_answers(ours, theirs, names, convert=lambda name, value: value, rtol=1e-6):
    """`convert` turns an answer of the first fit into what the second should say."""
    for name in names:
        one, other = answer(ours, name), answer(theirs, name)
        assert (one is None) == (other is None), f"Only one fit refuses {name}."
        if one is not None:
            wanted = convert(name, one)
            assert not np.isnan(wanted).all(), name
            size = np.max(abs(wanted), where=np.isfinite(wanted), initial=0)
            is_integral = name == "population" or _imputes(ours)
            error = max(rtol, 1e-3) if is_integral else rtol
            assert_allclose(other, wanted, rtol=error, atol=1e-3 * error * size, err_msg=name)
