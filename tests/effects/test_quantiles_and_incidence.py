"""Quantiles of survival curves and risks under competing events, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from helpers import example, flat
from made_up import columns_of, made_up
from scipy import integrate, special, stats

import pymc_glms as pg

LEVELS = np.array([0.99, 0.5, 0.02])


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("lognormal", lambda eta, b: stats.lognorm(b["sigma"], scale=np.exp(eta))),
        ("gaussian", lambda eta, b: stats.norm(eta, b["sigma"])),
        ("poisson", lambda eta, b: stats.poisson(np.exp(eta))),
    ],
)
@pytest.mark.parametrize("u", [-8, 12])
def test_quantiles_invert_the_curve(family, law, u):
    fit = made_up(example(family, "u", size=8))
    b, ours = columns_of(fit), fit.quantiles(LEVELS, {"u": u}, summary=False)
    np.testing.assert_allclose(flat(ours), law(b["Intercept"] + u * b["u"], b).isf(LEVELS), 1e-3)


def test_a_quantile_is_of_the_averaged_curve_in_each_cell():
    fit = made_up(example("exponential", "u", after="weights(w)", size=20), {"u": 1.5})
    b, times = columns_of(fit), flat(fit.quantiles(0.3, by="f", since=0.5, summary=False))
    for at, (_, rows) in enumerate(fit.data.groupby("f")):
        means = np.exp(b["Intercept"] + b["u"] * rows["u"].to_numpy())
        later, start = (np.exp(-x / means) @ rows["w"] for x in (times[:, at], 0.5))
        np.testing.assert_allclose(later / start, 0.3, atol=1e-4)


def patients(size=40):
    rng = np.random.default_rng(1)
    columns = {"t": rng.exponential(size=size), "x": rng.integers(3, size=size)}
    return pd.DataFrame(columns | {"z": rng.normal(size=size), "cause": np.arange(size) % 3})


def fit_of(left, right, family, data=None, **centres):
    model = pg.GLM(f"Surv(t, {left}) ~ {right}", family=family)
    return made_up(model.update(data=patients() if data is None else data), centres, 1e-9)


def test_a_level_that_the_follow_up_does_not_reach():
    table = fit_of("cause == 1", "1", "cox", Intercept=-5.0).quantiles([0.9999, 0.01])
    assert np.isfinite(table.loc[0.9999]).all()
    assert np.isinf(table.loc[0.01]).all()
    with pytest.warns(pg.GLMWarning, match="beyond the follow-up"):
        fit_of("cause == 1", "1", "exponential", Intercept=5.0).quantiles(0.5)


@pytest.mark.parametrize("since", [None, 0.4])
def test_risks_share_out_those_who_are_free_of_every_event(since):
    fits = {
        "early": fit_of("cause == 1", "x", "weibull", shape=0.6),
        "late": fit_of("cause == 2", "z", "weibull", shape=2.5),
    }
    data, times, start = patients(), [0.5, 3], since or 0
    table = pg.cumulative_incidence(fits, times, at={"x": [0, 2]}, since=since)
    assert table.index.names == ["x", "cause", "time"]
    laws = [
        stats.weibull_min(k, scale=np.exp(0.4 + 0.4 * x) / special.gamma(1 + 1 / k))
        for k, x in ((0.6, 2), (2.5, data["z"].to_numpy()))
    ]
    free = (laws[0].sf(start) * laws[1].sf(start)).mean()
    for cause, (own, other) in zip(fits, (laws, laws[::-1]), strict=True):
        for time in times:
            area = integrate.quad(
                lambda t, a, b: np.mean(a.pdf(t) * b.sf(t)), start, time, (own, other)
            )
            assert table.loc[(2, cause, time), "mean"] == pytest.approx(area[0] / free, abs=3e-4)


def test_risks_and_survival_add_up_to_one():
    fits = {at: fit_of(f"cause == {at}", "x", "cox") for at in (1, 2)}
    risks = pg.cumulative_incidence(fits, 1, by="x", summary=False).sum("cause")
    free = np.prod([x.survival(1, by="x", summary=False) for x in fits.values()], axis=0)
    np.testing.assert_allclose(risks + free, 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (("cause > 0", "x", "cox"), "both end rows 1, 4.*do not compete"),
        (("cause == 2", "x", "cox", patients(30)), "different rows"),
        (("x >= 0", "z", "weibull"), "other causes count as censoring"),
        (None, "two or more causes"),
    ],
)
def test_fits_that_do_not_compete_are_refused(other, message):
    fits = {"one": fit_of("cause == 1", "x", "cox")} | ({"other": fit_of(*other)} if other else {})
    with pytest.raises(pg.ModelError, match=message):
        pg.cumulative_incidence(fits, 1)
