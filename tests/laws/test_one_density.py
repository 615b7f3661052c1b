"""Law 1. The rows' likelihoods are SciPy's, and every form of a model has the same density."""

import numpy as np
import pandas as pd
import pytest
from cases import CASES, N_QUICK, SERIES, for_cases
from densities import COUNT, first_draws, log_density, source_of, terms_of
from helpers import assert_typesets, flat
from internals import baseline_of, kinds_of_part, parts_of
from numpy.testing import assert_allclose
from reference import RowLaws, category_shares
from scipy import special, stats


def is_number(case):
    support = case.family.support
    return not (support.categories or support.joint)


def known(exact):
    """Where SciPy's tails have not underflowed, which must be nearly everywhere."""
    assert np.isfinite(exact).mean() > 0.9
    return np.isfinite(exact)


def assert_close_where_known(ours, exact, error):
    assert_allclose(ours[known(exact)], exact[known(exact)], rtol=error, atol=error / 10)


def row_laws(case, draws, rows):
    """For each outcome column, its values in some rows, and their distributions at some draws."""
    fit, table = case.fit, case.table[rows]
    names = [
        x.name for x in case.family.parameters if x.name != "sigma" or not case.has("se(error)")
    ]
    parameters = {name: flat(fit.parameter(name, table))[draws] for name in names}
    if case.has("ar(") and "sigma" in parameters:
        parameters["sigma"] /= np.sqrt(1 - fit.draws()[["ar"]].to_numpy()[draws] ** 2)
    if case.has("cox"):
        parameters |= {name: x[draws] for name, x in baseline_of(fit, table).items()}
    if case.has("se("):
        parameters["sigma"] = np.hypot(parameters.get("sigma", 0), table["error"].to_numpy())
    if not case.has("c(y, v)"):
        return [(table["y"].to_numpy(), RowLaws.of(case, parameters, table))]
    return [
        (table[name].to_numpy(), RowLaws.of(case, {"mu": parameters["mu"][..., at]}, table))
        for at, name in enumerate("yv")
    ]


def test_the_cases_have_every_kind_of_part():
    assert set().union(*(parts_of(case.model) for case in CASES[:N_QUICK])) == kinds_of_part()


@for_cases(lambda case: is_number(case) and not case.has(*SERIES))
def test_the_likelihood_of_a_number_is_scipys(case):
    rows, ours = case.is_certain, flat(case.fit.log_likelihood())
    kind, until = case.censoring[rows], np.asarray(case.table[rows].get("until", np.inf))
    with np.errstate(all="ignore"):
        laws = row_laws(case, slice(COUNT), rows)
        exact = sum(x.log_likelihood(y, kind, until) for y, x in laws)
        if case.has("cox") and case.has("weights"):  # The copies of an event are tied.
            ((y, x),) = laws
            ends = np.append(0, np.sort(case.table["y"][case.censoring == "none"]))
            since = np.maximum(ends[np.searchsorted(ends, y) - 1], x.floor)
            is_tied = (kind == "none") & (case.weights[rows] > 1)
            exact = np.where(is_tied, np.log(x.chance(since, y) / (y - since)), exact)
    assert np.isfinite(ours).all()
    is_denormal = (kind != "none") & (exact < -700)  # Such a tail has few digits.
    exact = np.where(is_denormal, -np.inf, exact)
    assert_close_where_known(ours[:COUNT, rows], case.weights[rows] * exact, 1e-7)


@for_cases(is_number, quick=12)
def test_means_and_survival_are_those_of_the_same_distribution(case):
    fit, rows = case.fit, case.is_certain
    with np.errstate(all="ignore"):
        laws = [x for _, x in row_laws(case, 0, rows)]
        means = np.column_stack([x.mean() for x in laws]).squeeze()
    if case.has_mean:
        assert_close_where_known(flat(fit.expected(case.table[rows]))[0], means, 1e-4)
    if len(laws) == 1 and not case.family.support.labels:
        first, plain = case.table[rows][:1], laws[0].unbounded()
        time = 2 if case.family.support.upper > 1 else 0.5
        with np.errstate(all="ignore"):
            exact = {"survival": plain.chance(time, np.inf), "restricted_mean": plain.mean(time)}
        for name, values in exact.items():
            ours = getattr(fit, name)(time, first, summary=False)
            assert_allclose(ours.to_numpy().flat[0], values[0], rtol=1e-4, err_msg=name)


@for_cases(is_number, quick=12, most=60)
def test_predictions_come_from_the_same_distribution(case):
    rng, rows = np.random.default_rng(1), case.is_certain
    predicted = np.atleast_3d(flat(case.fit.predict(seed=1)))[:, rows]
    for at, (_, laws) in enumerate(row_laws(case, slice(None), rows)):
        y = predicted[..., at]
        before = y - 1 if case.family.support.discrete else np.nextafter(y, -np.inf)
        with np.errstate(all="ignore"):
            least, most = laws.chance(-np.inf, before), laws.chance(-np.inf, y)
            if not case.has_mean:  # A wait beyond the follow-up is infinite.
                end = case.fit.record.outcome.span[1]
                least = np.where(np.isinf(y), laws.chance(-np.inf, end), least)
                y = np.minimum(y, np.maximum(end, laws.floor + 1e-9)).clip(max=laws.ceiling)
        assert np.all((y > laws.floor) & (y <= laws.ceiling))
        ranks = least + rng.uniform(size=y.shape) * (most - least)
        assert stats.kstest(ranks[known(ranks)], "uniform").pvalue > 1e-6


@for_cases(lambda case: not is_number(case))
def test_categories_have_one_set_of_chances_in_every_method(case):
    case = case.without("mi(")
    fit, table = case.fit, case.table
    expected, predicted = flat(fit.expected()), flat(fit.predict(seed=1))
    if case.family.support.joint:
        counts = table[[*"yvw"]].to_numpy()
    else:
        labels = fit.expected()["category"].to_numpy()
        counts = 1 * (table["y"].to_numpy()[:, None] == labels)
        predicted = predicted[..., None] == labels
    trials = counts.sum(axis=1)
    shares = expected / trials[:, None]
    assert_allclose(shares.sum(axis=-1), 1)
    phi = flat(fit.parameter("phi"))[..., None] if "phi" in case.family.arguments else None
    inflation = 1 if phi is None else (trials[:, None] + phi) / (1 + phi)
    if phi is None:
        exact = stats.multinomial.logpmf(counts, trials, shares)
    elif case.family.support.discrete:
        exact = stats.dirichlet_multinomial.logpmf(counts, shares * phi, trials)
    else:
        exact = np.vectorize(stats.dirichlet.logpdf, signature="(k),(k)->()")(counts, shares * phi)
        inflation = 1 / (1 + phi)
    assert_allclose(flat(fit.log_likelihood()), case.weights * exact, rtol=1e-7)
    sd = np.sqrt(np.sum(expected * (1 - shares) * inflation, axis=(0, 1)))
    assert np.all(abs(np.sum(predicted - expected, axis=(0, 1))) < 5 * sd)

    mu, draws = flat(fit.parameter("mu")), fit.draws()
    if not case.family.has_cutpoints:
        assert_allclose(shares, mu)
        return
    cutpoints = draws.filter(regex=r"^cutpoint\[").to_numpy()[:, None]
    if case.has("cs("):
        slopes = draws.filter(regex=r"^cs_number\[").to_numpy()[:, None]
        cutpoints = cutpoints - slopes * table[["cs_number"]].to_numpy()
    if (exact := category_shares(case.family.name, fit.model.link, mu, cutpoints)) is not None:
        assert_allclose(shares, exact, atol=1e-12)


@for_cases(lambda case: case.has(*SERIES))
def test_correlated_rows_have_scipys_multivariate_normal(case):
    fit, table = case.fit, case.table
    draw, errors = fit.draws().iloc[0], table["error"].to_numpy()
    sd = errors if case.has("se(error)") else flat(fit.parameter("sigma"))[0]
    if case.has("ar("):
        times = table["ar_step"].to_numpy()
        series = table["h"].to_numpy(str) if case.has("ar(ar_step, h)") else np.zeros(len(table))
        step = table["ar_step"].sort_values().groupby(pd.Series(series)).diff().median()
        correlations = draw["ar"] ** (abs(times[:, None] - times) / step)
        sd = sd if case.has("se(error)") else sd / np.sqrt(1 - draw["ar"] ** 2)
    else:
        visits, series = table["visit"].to_numpy(), table["patient"].to_numpy()
        matrix = np.eye(3)
        for a, b in ((0, 1), (0, 2), (1, 2)):
            matrix[a, b] = matrix[b, a] = draw[f"cortime[{a}, {b}]"]
        correlations = matrix[visits[:, None], visits]
    covariance = (series[:, None] == series) * correlations * np.outer(sd, sd)
    covariance += np.diag(errors**2) * case.has("se(error, sigma")
    residuals = table["y"].to_numpy() - flat(fit.expected())[0]
    joint = stats.multivariate_normal(cov=covariance)
    built = terms_of(case.built, first_draws(fit))["y"][0].sum()
    assert built == pytest.approx(joint.logpdf(residuals))
    for row in (0, 7):
        others = np.arange(len(table)) != row
        rest = stats.multivariate_normal.logpdf(
            residuals[others], cov=covariance[others][:, others]
        )
        assert flat(fit.log_likelihood())[0, row] == pytest.approx(built - rest)


@for_cases(lambda case: case.has("mi(measured)"), quick=4)
def test_an_uncertain_predictor_is_integrated_out(case):
    fit, table, draw = case.fit, case.table, case.fit.draws().iloc[0]
    scores, weights = np.polynomial.hermite_e.hermegauss(40)
    for at in np.flatnonzero(~case.is_certain)[:2]:  # The first has a gap, the second an error.
        row = table.iloc[at]
        mean, sd = draw["gappy_Intercept"] + draw["gappy_z"] * row["z"], draw["gappy_sigma"]
        if error := row["gappy_error"]:
            share = sd**2 / (sd**2 + error**2)
            mean, sd = mean + share * (row["gappy"] - mean), np.sqrt(share) * error
        known = table.iloc[[at] * 40].assign(gappy=mean + sd * scores, gappy_error=0, copies=1)
        exact = special.logsumexp(flat(fit.log_likelihood(known))[0], b=weights / weights.sum())
        assert flat(fit.log_likelihood())[0, at] / case.weights[at] == pytest.approx(
            exact, abs=1e-3
        )


@for_cases(lambda case: not case.has(*SERIES), quick=12, most=50)
def test_new_rows_get_what_the_same_fitted_rows_do(case):
    fit, positions = case.fit, [9, 3]
    new = case.table.iloc[positions]
    for method in (fit.log_likelihood, fit.expected)[: 1 + case.has_mean]:
        assert_allclose(method(new), method()[:, :, positions])
    if not case.family.support.joint:
        unseen = new.drop(columns=["y", "v", "right", "kind", "until", "copies"], errors="ignore")
        assert fit.predict(unseen, seed=1).equals(fit.predict(new, seed=1))


@for_cases(quick=12, most=60)
def test_the_built_model_and_the_source_have_the_fits_density(case):
    fit, built = case.fit, case.built
    terms = terms_of(built, first_draws(fit))
    by_row = terms.pop(built.observed_RVs[0].name).reshape(COUNT, len(fit.data), -1).sum(axis=-1)
    if not case.has(*SERIES):
        ours = flat(fit.log_likelihood())[:COUNT]
        assert_allclose(by_row[:, case.is_certain], ours[:, case.is_certain], rtol=1e-8)

    log_prior = sum(x.reshape(COUNT, -1).sum(axis=1) for x in terms.values())
    written = source_of(case.model)(case.table)
    found, expected = log_density(written, first_draws(fit)), log_prior + by_row.sum(axis=1)
    # The source uses PyMC's own tails, and some are 1 - cdf, which loses its digits far out.
    is_far = (by_row.min(axis=1) < -20) & case.has("cens", "trunc")
    is_lost = is_far & ~np.isclose(found, expected, rtol=1e-7)
    assert not is_lost.all()
    assert_allclose(found[~is_lost], expected[~is_lost], rtol=1e-7)
    assert_typesets(case.model.latex())
