"""``(1 | gr(species, cov = A))``, held to exact normal computations."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from exact_normal import ExactNormal, assert_draws_match, assert_parameters_match
from made_up import made_up
from scipy import special, stats
from scipy.cluster import hierarchy
from scipy.spatial import distance

import pymc_glms as pg
from pymc_glms.effects.coefficients import group_draws
from pymc_glms.priors import Gamma, Normal

FORMULA, FITTED = "y ~ 0 + Intercept + x + (1 | gr(species, cov = A))", 30
PRIORS = {"Intercept": Normal(0, 2), "x": Normal(0, 1), "sd": Gamma(3, 6), "sigma": Gamma(3, 6)}


def tree(count, seed=0):
    """The length of the branches that each pair of tips shares, on a tree of depth 4."""
    points = np.random.default_rng(seed).normal(size=(count, 3))
    apart = distance.squareform(hierarchy.cophenet(hierarchy.linkage(points, "complete")))
    names = [f"species {at}" for at in range(count)]
    return pd.DataFrame(4 * (1 - apart / apart.max()), names, names)


@cache
def study():
    """A row for each species. The last few are left for prediction."""
    rng, matrix = np.random.default_rng(1), tree(FITTED + 6)
    x, effects = rng.normal(size=len(matrix)), rng.multivariate_normal(0 * matrix.iloc[0], matrix)
    y = 1 + 0.5 * x + 0.5 * effects + rng.normal(0, 0.3, len(x))
    table = pd.DataFrame({"species": matrix.index, "x": x, "y": y})
    model = pg.GLM(FORMULA, family="gaussian", priors=PRIORS, matrices={"A": matrix})

    def covariance(sd, sigma):
        return 4 + np.outer(x, x) + sd**2 * matrix.to_numpy() + sigma**2 * np.eye(len(x))

    law = stats.gamma(3, scale=1 / 6), 0.01, 3
    exact = ExactNormal(y[:FITTED], covariance, 40, sd=law, sigma=law)
    return model.fit(table[:FITTED], seed=1), exact, table[FITTED:]


def test_the_posterior():
    fit, exact, _ = study()
    assert fit.diagnostics().ok
    assert_parameters_match(fit, exact, {"sd_species_Intercept": "sd", "sigma": "sigma"})


def test_new_species_are_drawn_given_their_relatives():
    fit, exact, new = study()
    assert_draws_match(fit.predict(new, seed=1), *exact.others())
    logps = fit.log_likelihood(new).to_numpy().reshape(-1, len(new))
    ours = special.logsumexp(logps, axis=0) - np.log(len(logps))
    np.testing.assert_allclose(ours, exact.log_density_of_others(new["y"]), atol=0.1)


def test_a_new_species_has_the_same_effects_whichever_others_are_asked_for():
    fit, _, new = study()
    together, alone = fit.expected(new, seed=2), fit.expected(new[2:3], seed=2)
    np.testing.assert_allclose(together[..., 2], alone[..., 0])


def test_loo_and_folds_are_the_exact_conditionals():
    fit, exact, _ = study()
    loo = fit.loo(progress=False)
    assert loo.elpd == pytest.approx(exact.held_out(np.arange(FITTED)).sum(), abs=0.4)
    folds = np.arange(FITTED) % 3
    found = fit.kfold(folds=folds, seed=1, progress=False)
    assert found.elpd == pytest.approx(exact.held_out(folds).sum(), abs=0.4)


def test_the_matrix_is_saved(tmp_path):
    fit, _, new = study()
    fit.save(tmp_path / "fit.nc")
    loaded = pg.load_fit(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded.predict(new, seed=1), fit.predict(new, seed=1))
    pd.testing.assert_frame_equal(loaded.model.matrices["A"], fit.model.matrices["A"])
    assert "sd_species_Intercept" in loaded.model.update(family="student").prior_summary().index


def with_slopes(matrix, term="gr(species, cov = A)"):
    rng = np.random.default_rng(2)
    table = {"species": np.repeat(tree(8).index, 4), "x": rng.normal(3, 1, 32)}
    table["y"] = rng.poisson(3, 32)
    model = pg.GLM(FORMULA, family="poisson", data=table, matrices={"A": matrix})
    return model.update(f"y ~ x + (1 + x | {term})")


def assert_are_one_model(one, other):
    pd.testing.assert_frame_equal(one.prior_summary(), other.prior_summary())
    built = [model.build() for model in (one, other)]
    rng = np.random.default_rng(0)
    point = {k: x + rng.normal(0, 0.1, np.shape(x)) for k, x in built[0].initial_point().items()}
    logps = [model.compile_logp(mode="FAST_COMPILE")(point) for model in built]
    assert logps[0] == pytest.approx(logps[1])
    new = {"species": ["species 1", "species 9", "species 8"], "x": [1, 2, 3], "y": [2, 3, 4]}
    fits = [made_up(model, {"x": 0.1}) for model in (one, other)]
    xr.testing.assert_allclose(*(fit.expected(new, seed=1) for fit in fits))
    xr.testing.assert_allclose(*(fit.log_likelihood(new) for fit in fits))


def test_an_identity_matrix_gives_the_plain_group_term():
    identity = 0 * tree(10) + np.eye(10)
    assert_are_one_model(with_slopes(identity), with_slopes(identity, "species"))


def test_the_order_of_the_labels_changes_nothing():
    shuffled = tree(10).sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    assert_are_one_model(with_slopes(tree(10)), with_slopes(shuffled))


def test_slopes_have_the_kronecker_covariance():
    priors = {
        "sd_species_Intercept": pg.priors.Constant(0.5),
        "sd_species_x": pg.priors.Constant(0.1),
    }
    model = with_slopes(tree(8)).update(priors=priors | {"cor": pg.priors.LKJ(1e6)})
    draws = group_draws(model.fit(prior_only=True, seed=1).record, "species")
    wanted = np.kron(tree(8), np.diag([0.25, 0.01]))
    assert_draws_match(draws, np.zeros(16), wanted, effective=len(draws))


def test_the_scale_of_the_matrix_changes_only_the_unit_of_the_sds():
    plain, scaled = (with_slopes(k * tree(8)).prior_summary()["prior"] for k in (1, 100))
    assert plain["sd_species_x"].sigma == pytest.approx(10 * scaled["sd_species_x"].sigma)


def changed(row, column, value, both=True):
    matrix = tree(8)
    matrix.iloc[row, column] = value
    matrix.iloc[column, row] = value if both else matrix.iloc[column, row]
    return matrix


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (tree(8).to_numpy(), "labelled"),
        (pd.DataFrame(tree(8).to_numpy()), "not labelled"),
        (tree(8).reset_index(), "not square.*set_index"),
        (changed(1, 2, 0.123, both=False), "not symmetric.*species 1.*species 2"),
        (changed(1, 2, np.nan), "gaps.*species 1.*species 2"),
        (changed(1, 2, 9), "not positive semi-definite"),
        (4 - tree(8), "distance"),
        (tree(8).rename({"species 1": "species 2"}), "repeated.*species 2"),
        (tree(8).rename({"species 1": "ape"}), "'ape'.*not both"),
        (tree(7), "lacks 'species 7'"),
        (pd.DataFrame(np.zeros((2001, 2001))), "limit is 2,000"),
    ],
)
def test_bad_matrices(matrix, words, no_compiling):
    with pytest.raises(pg.DataError, match=f"(?s)'A'.*{words}"):
        with_slopes(matrix).fit()


def test_a_singular_matrix_is_accepted():
    twins = tree(8).iloc[[0, 0, 2, 3, 4, 5, 6, 7], [0, 0, 2, 3, 4, 5, 6, 7]].to_numpy()
    model = with_slopes(pd.DataFrame(twins, tree(8).index, tree(8).index))
    draws = group_draws(model.fit(prior_only=True, draws=50, seed=1).record, "species")
    assert np.corrcoef(draws.iloc[:, 0], draws.iloc[:, 2])[0, 1] > 0.9999


def test_what_the_model_lacks_is_named():
    with pytest.raises(pg.DataError, match="'A' lacks 'dodo'"):
        study()[0].expected({"species": ["dodo"], "x": [0]})
    with pytest.raises(pg.ModelError, match="needs the matrix 'A'"):
        pg.GLM(FORMULA, family="gaussian")
    with pytest.raises(pg.ModelError, match=r"needs a matrix.*\(1 \| g\)"):
        pg.GLM("y ~ (1 | gr(g))", family="gaussian")


def test_a_matrix_that_no_formula_uses_is_named():
    matrices, words = {"A": tree(8)}, r"No formula uses the matrix 'A'.*gr\(g, cov = A\)"
    with pytest.warns(pg.GLMWarning, match=words):
        pg.GLM("y ~ (1 | species)", family="gaussian", matrices=matrices)
    plain = pg.GLM(FORMULA, family="gaussian", matrices=matrices).update("y ~ (1 | species)")
    with pytest.warns(pg.GLMWarning, match=words):
        plain.update(matrices=matrices)
