"""R-hat and ESS against ArviZ, and the limits that they are held to."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

import pymc_glms as pg
from pymc_glms.engine.compiled import nuts
from pymc_glms.sampling.mixing import Mixing


@pytest.mark.parametrize("shape", [(4, 1000), (2, 301), (3, 40)])
def test_figures_are_arvizs(shape):
    rng = np.random.default_rng(1)
    series = [signal.lfilter([1], [1, -x], rng.normal(size=shape)) for x in (-0.6, 0, 0.5, 0.95)]
    series += [np.exp(3 * series[2]), series[1].round(), series[1] + np.arange(shape[0])[:, None]]
    mixing = Mixing.of(np.stack(series, axis=-1), np.zeros(shape))
    np.testing.assert_allclose(mixing.r_hat, [array_stats.rhat(x) for x in series], rtol=1e-6)
    np.testing.assert_allclose(
        mixing.ess_bulk, [array_stats.ess(x, method="bulk") for x in series], rtol=1e-6
    )
    tails = [array_stats.ess(x, method="tail", prob=(0.05, 0.95)) for x in series]
    np.testing.assert_allclose(mixing.ess_tail, tails, rtol=1e-6)


def test_the_limit_on_r_hat_allows_for_the_number_of_parameters():
    def with_worst(count, r_hat):
        figures = np.append(np.full(count - 3, 1.001), [r_hat] * 3)
        return Mixing(figures, np.full(count, 1300), np.full(count, 1300), 0, 4000)

    assert not with_worst(10_003, 1.0107).is_troubled
    assert with_worst(10_003, 1.03).is_troubled
    assert with_worst(50, 1.0107).is_troubled


def test_a_run_that_only_lacks_draws_is_continued(monkeypatch):
    real, lengths = nuts.run, []

    def slow_at_first(runner, target, settings, *rest):
        points, statistics = real(runner, target, settings, *rest)
        if settings.chains == 1:  # The engine's test of itself is no attempt.
            return points, statistics
        lengths.append((settings.draws, settings.target_accept))
        return (
            points if lengths[1:] else np.repeat(points[:, ::11], 11, axis=1)[:, :1000]
        ), statistics

    monkeypatch.setattr(nuts, "run", slow_at_first)
    fit = pg.get_model("m10.11").fit(seed=1)
    thin = fit.diagnostics().attempts[1]["thin"]
    assert thin > 1
    assert lengths[:2] == [(1000, 0.8), (1000 - 1000 // thin, 0.8)]
    assert fit.diagnostics().ok
    assert len(fit.draws()) == 4000
