"""What a fit loads."""

import numpy as np
import pytest
from helpers import run_python
from scipy import stats

from pymc_glms.priors import (
    Exponential,
    HalfCauchy,
    LogNormal,
    Normal,
    StudentT,
    Truncated,
    Uniform,
)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (Normal(1, 2), stats.norm(1, 2)),
        (StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (Exponential(3), stats.expon(0, 1 / 3)),
        (HalfCauchy(2), stats.halfcauchy(0, 2)),
        (LogNormal(1, 0.5), stats.lognorm(0.5, 0, np.e)),
        (Uniform(-1, 40), stats.uniform(-1, 41)),
    ],
)
def test_the_quantiles_that_need_no_scipy_stats_are_its_own(prior, law):
    shares = np.array([0, 1e-9, 0.3, 0.5, 0.999, 1])
    np.testing.assert_allclose(prior.quantile(shares, "real"), law.ppf(shares))
    far = Truncated(prior, lower=30).quantile(shares[:-1], "real")
    np.testing.assert_allclose(law.sf(far), law.sf(30) * (1 - shares[:-1]))


@pytest.mark.slow
def test_a_fit_leaves_slow_imports_for_later_and_nutpie_can_still_use_arviz():
    code = """
import sys, pymc_glms as pg
for family in ("negbinomial", "gaussian"):
    pg.GLM("y ~ s(roach1)", family=family).fit(pg.load_dataset("roaches"), seed=1).summary()
print([x for x in ("arviz", "matplotlib", "scipy.stats") if x in sys.modules])
from_dict = sys.modules["nutpie.sample"].arviz.from_dict
import arviz
print(from_dict is arviz.from_dict, type(arviz).__name__)
"""
    assert run_python(code).split() == ["[]", "True", "module"]
