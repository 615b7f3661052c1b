"""Regression and Other Stories, from the raw columns, with rstanarm's rule for its default priors.

The printed figures are those in the HTML pages of github.com/avehtari/ROS-Examples: for each
parameter in order, a median and its MAD_SD.
"""

from functools import partial

import numpy as np
from scipy import stats

from pymc_glms import load_dataset
from references import exact, stan
from references.books import z
from references.priors import (
    as_data,
    exponential,
    flat,
    gamma,
    logistic,
    lognormal,
    normal,
    student_3,
)


def default(y, columns, printed=None, link=None, priors=None):
    """As `stan_glm`: normal, unless there is a link. `priors` replace those of the coefficients."""

    def compute():
        x = np.column_stack([np.ones(len(y)), *columns.values()]).astype(float)
        sds = np.r_[1, x[:, 1:].std(axis=0, ddof=1)]
        unit = {None: np.std(y, ddof=1), "logit": 1, "probit": 4 * stats.norm.pdf(0)}[link]
        given = priors or [
            (0 if link else y.mean(), 2.5 * unit),
            *((0, 2.5 * unit / sd) for sd in sds[1:]),
        ]
        # The columns are centred and scaled, and the results are mapped back.
        to_reported = stan.centring(x) / sds
        names = ["Intercept", *columns]
        terms = {
            name: (column, normal(mean * sd, scale * sd))
            for name, column, (mean, scale), sd in zip(
                names, (x @ to_reported).T, given, sds, strict=True
            )
        }
        stated = {
            name: f"Normal({a:.6g}, {b:.6g})" for name, (a, b) in zip(names, given, strict=True)
        }
        if link:
            found = stan.regression(link, y, terms, to_reported=to_reported)
        else:
            found = exact.independent(y, terms, exponential(1 / unit).law, to_reported)
            stated["sigma"] = f"Exponential({1 / unit:.6g})"
        return with_printed(found | {"priors": stated}, printed)

    return compute


def with_printed(found, printed, keys=("printed_median", "printed_mad_sd")):
    if printed:
        for figures, pair in zip(found["posterior"].values(), printed.split(", "), strict=False):
            figures |= dict(zip(keys, pair.split(), strict=True))
    return found


def on(d, *names):
    """Columns by name, where `a:b` is a product."""
    return {name: np.prod([d[x] for x in name.split(":")], axis=0) for name in names}


def with_logs(d, *names):
    return d.assign(**{f"log({x})": np.log(d[x]) for x in names})


def with_centred(d, *names):
    return d.assign(**{f"center({x})": d[x] - d[x].mean() for x in names})


def heights():
    d = load_dataset("heights")
    yield (
        "mother",
        default(d.daughter_height, on(d, "mother_height"), "29.81 0.79, 0.54 0.01, 2.26 0.02"),
    )


def hibbs():
    d = load_dataset("hibbs")
    yield "growth", default(d.vote, on(d, "growth"), "46.276 1.631, 3.052 0.695, 3.886 0.750")


def sexratio():
    d = load_dataset("sexratio")
    yield "weak", default(d.y, on(d, "x"), "49.4 2.0, 1.4 1.4, 4.6 1.7")
    printed, priors = "48.8 0.5, 0.0 0.2, 4.3 1.3", [(48.8, 0.5), (0, 0.2)]
    yield "informative", default(d.y, on(d, "x"), printed, priors=priors)


def kidiq():
    d = with_centred(load_dataset("kidiq"), "mom_hs", "mom_iq")
    score = partial(default, d.kid_score)
    yield "school", score(on(d, "mom_hs"), "77.6 2.0, 11.8 2.3, 19.9 0.7")
    yield "iq", score(on(d, "mom_iq"), "25.6 5.9, 0.6 0.1, 18.3 0.6")
    yield "additive", score(on(d, "mom_hs", "mom_iq"), "25.6 6.0, 5.9 2.2, 0.6 0.1, 18.1 0.6")
    columns = on(d, "mom_hs", "mom_iq", "mom_hs:mom_iq")
    yield "interaction", score(columns, "-9.7 13.5, 49.2 15.2, 1.0 0.1, -0.5 0.2, 18.0 0.6")
    columns = on(d, "center(mom_hs)", "center(mom_iq)", "center(mom_hs):center(mom_iq)")
    yield "centered", score(columns, "87.6 0.9, 2.9 2.4, 0.6 0.1, -0.5 0.2, 18.0 0.6")
    columns = {f"C(mom_work)[{k}]": d.mom_work == k for k in (2, 3, 4)}
    yield "work", score(columns, "81.9 2.3, 4.0 3.1, 11.5 3.6, 5.3 2.8, 20.3 0.7")


def congress():
    d = load_dataset("congress")
    printed = "0.24 0.02, 0.52 0.03, 0.10 0.01, 0.07 0.00"
    yield "forecast", default(d.v88_adj, on(d, "v86_adj", "inc88"), printed)


def beauty():
    d = load_dataset("beauty")
    printed = "4.09 0.03, 0.15 0.03, -0.20 0.05, 0.54 0.02"
    yield "additive", default(d["eval"], on(d, "beauty", "female"), printed)
    printed = "4.11 0.03, 0.20 0.04, -0.21 0.05, -0.11 0.06, 0.54 0.02"
    yield "interaction", default(d["eval"], on(d, "beauty", "female", "beauty:female"), printed)


def newcomb():
    yield "normal", default(load_dataset("newcomb").y, {})


def unemployment():
    y = load_dataset("unemployment").y.to_numpy()
    yield "lagged", default(y[1:], {"y_lag": y[:-1]}, "1.35 0.45, 0.77 0.08, 1.03 0.09")


def mesquite():
    d = load_dataset("mesquite")
    sizes = ["diam1", "diam2", "canopy_height", "total_height", "density"]
    y, group = np.log(d.weight), {"group[MCD]": d.group == "MCD"}
    printed = (
        "-1087.1 177.1, 186.9 114.4, 370.4 124.6, 349.3 211.1, -99.9 188.7, 131.4 34.7, "
        "363.5 99.6, 273.9 30.8"
    )
    yield "raw", default(d.weight, on(d, *sizes) | group, printed)
    yield "logs", default(y, {f"log({x})": np.log(d[x]) for x in sizes} | group)
    volume = {"log(canopy_volume)": np.log(d.diam1 * d.diam2 * d.canopy_height)}
    yield "volume", default(y, volume, "5.2 0.1, 0.7 0.1, 0.4 0.0")
    others = {"canopy_area": d.diam1 * d.diam2, "canopy_shape": d.diam1 / d.diam2}
    logs = {f"log({name})": np.log(x) for name, x in (others | on(d, *sizes[3:])).items()}
    printed = "4.8 0.2, 0.4 0.3, 0.4 0.3, -0.4 0.2, 0.4 0.3, 0.1 0.1, 0.6 0.1, 0.3 0.0"
    yield "derived", default(y, volume | logs | group, printed)


def earnings():
    d = with_logs(load_dataset("earnings"), "height")
    d["z_height"] = z(d.height)
    weighed = d.dropna(subset="weight")
    printed = "-173.1 11.8, 4.9 0.2, 29.0 0.5"
    yield "weight", default(weighed.weight, on(weighed, "height"), printed)
    thousands = partial(default, d.earn / 1000)
    yield "height", thousands(on(d, "height"), "-85.1 8.9, 1.6 0.1, 21.7 0.4")
    yield "additive", thousands(on(d, "height", "male"), "-25.7 12.0, 0.6 0.2, 10.7 1.5, 21.4 0.4")
    printed = "-9.3 15.2, 0.4 0.2, -29.3 24.3, 0.6 0.4, 21.4 0.3"
    yield "interaction", thousands(on(d, "height", "male", "height:male"), printed)
    printed = "-2.95 1.92, 0.07 0.03, 1.67 0.32"
    yield "any_earnings", default(1 * (d.earn > 0), on(d, "height", "male"), printed, "logit")
    d = d[d.earn > 0]
    logs = partial(default, np.log(d.earn))
    yield "log_height", logs(on(d, "height"), "5.90 0.37, 0.06 0.01, 0.88 0.01")
    printed = "2.83 2.20, 1.60 0.53, 0.37 0.06, 0.87 0.02"
    yield "log_log", logs(on(d, "log(height)", "male"), printed)
    printed = "9.54 0.04, 0.06 0.04, 0.35 0.06, 0.08 0.06, 0.87 0.02"
    yield "log_interaction", logs(on(d, "z_height", "male", "z_height:male"), printed)


def nes():
    voters = load_dataset("nes").dropna(subset="rvote")
    d = voters[(voters.year == 1992) & (voters.rvote + voters.dvote == 1)]
    yield "income", default(d.rvote, on(d, "income"), "-1.4 0.2, 0.3 0.1", "logit")
    d = voters[voters.year == 1964]
    yield "separation", default(d.rvote, on(d, "female", "black", "income"), link="logit")


def wells():
    d = with_logs(load_dataset("wells"), "arsenic")
    d = with_centred(d, "dist100", "arsenic", "log(arsenic)", "educ4")

    def switch(names, printed):
        return default(d.switch, on(d, *names.split()), printed, "logit")

    yield "distance", switch("dist100", "0.61 0.06, -0.62 0.09")
    yield "arsenic", switch("dist100 arsenic", "0.01 0.08, -0.90 0.11, 0.46 0.04")
    printed = "-0.15 0.11, -0.58 0.20, 0.55 0.07, -0.18 0.10"
    yield "interaction", switch("dist100 arsenic dist100:arsenic", printed)
    names = "center(dist100) center(arsenic) center(dist100):center(arsenic)"
    yield "centered", switch(names, "0.35 0.04, -0.88 0.10, 0.47 0.04, -0.18 0.10")
    printed = "-0.16 0.10, -0.90 0.10, 0.47 0.04, 0.17 0.04, -0.12 0.08"
    yield "association", switch("dist100 arsenic educ4 assoc", printed)
    names = "center(dist100) center({0}) center(educ4) center(dist100):center(educ4) "
    names += "center({0}):center(educ4)"
    printed = "0.35 0.04, -0.92 0.10, 0.49 0.04, 0.19 0.04, 0.33 0.10, 0.08 0.04"
    yield "education", switch(names.format("arsenic"), printed)
    printed = "0.34 0.04, -1.00 0.11, 0.91 0.07, 0.18 0.04, 0.35 0.11, 0.06 0.07"
    yield "log_arsenic", switch(names.format("log(arsenic)"), printed)
    yield "probit", default(d.switch, on(d, "dist100"), link="probit")


def roaches():
    def compute():
        d = load_dataset("roaches")
        x = np.column_stack([np.ones(262), np.log(d.roach1 + 1), d.treatment, d.senior])
        priors = [student_3(1.1, 4.4), *3 * [normal(0, 1)], logistic(0, 1), *3 * [flat()]]
        data = {"N": 262, "K": 4, "X": x @ stan.centring(x), "count": d.y}
        data |= {"log_exposure": np.log(d.exposure2)} | as_data([*priors, gamma(0.01, 0.01)])
        theta = stan.sample("zero_inflated", data, adapt_delta=0.9)["theta"]
        names, to_reported = ["Intercept", "log1p(roach1)", "treatment", "senior"], stan.centring(x)
        found = stan.named(names, theta[..., :4] @ to_reported.T)
        found |= stan.named([f"zi_{name}" for name in names], theta[..., 4:8] @ to_reported.T)
        printed = (
            "2.11 0.26, 0.52 0.07, -0.79 0.22, 0.19 0.27, "
            "-1.11 0.82, -1.29 0.35, 1.70 0.74, 1.38 0.67, 0.49 0.06"
        )
        found = stan.summarise(262, found | {"shape": theta[..., 8]})
        return with_printed(found, printed, ("printed_mean", "printed_sd"))

    yield "zero_inflated_log", compute


def poll():
    d = load_dataset("poll").dropna()
    parties = {f"pid[{x}]": d.pid == x for x in ("Independent", "Republican")}
    yield "linear", default(d.vote, parties, "0.05 0.02, 0.43 0.03, 0.85 0.03, 0.34 0.01")
    yield "logistic", default(d.vote, parties, "-2.88 0.28, 2.83 0.31, 5.17 0.37", "logit")


def electric():
    classes = load_dataset("electric")
    yield "treatment", default(classes.post_test, on(classes, "treatment"))
    yield "pretest", default(classes.post_test, on(classes, "treatment", "pre_test"))
    d = classes[classes.grade == 4]
    columns = on(d, "treatment", "pre_test", "treatment:pre_test")
    printed = "38.8 4.7, 14.6 8.3, 0.7 0.0, -0.1 0.1, 2.2 0.2"
    yield "interaction", default(d.post_test, columns, printed)
    d = classes[(classes.grade == 2) & classes.supp.notna()]
    printed = "39.4 6.7, 4.7 1.9, 0.8 0.1, 5.4 0.7"
    yield "supplement", default(d.post_test, on(d, "supp", "pre_test"), printed)

    def by_grade():
        posterior = {}
        for grade, d in classes.groupby("grade"):
            name = f"C(grade)[{grade}]"
            columns = {name: 1, f"{name}:treatment": d.treatment, f"{name}:pre_test": d.pre_test}
            terms = {key: (x, normal(0, 100)) for key, x in columns.items()}
            sigma = {"sigma": lognormal(2, 1).law, "name": f"sigma_{name}", "scale": np.log}
            found = exact.independent(d.post_test, terms, **sigma)
            posterior |= found["posterior"]
        return found | {"n": len(classes), "posterior": posterior}

    yield "by_grade", by_grade


def childcare():
    d = load_dataset("childcare")
    names = "bw bwg hispanic black married lths hs ltcoll worked prenatal sex first preterm momage"
    columns = on(d, *names.split(), "dayskidh", "income")
    yield "propensity", default(d.treat, columns, link="logit")
    yield "adjusted", default(d.iq, on(d, "treat") | columns)


def sesame():
    d = load_dataset("sesame")
    yield "compliance", default(d.watched, on(d, "encouraged"), "0.55 0.04, 0.36 0.05, 0.38 0.02")
    yield "intention", default(d.postlet, on(d, "encouraged"), "24.9 1.4, 2.8 1.8, 13.3 0.6")
    fitted = np.polyval(np.polyfit(d.encouraged, d.watched, 1), d.encouraged)
    yield "two_stage", default(d.postlet, {"watched_hat": fitted}, "20.6 3.9, 7.9 4.9, 13.3 0.6")

    def joint():
        data = {"N": 240, "y": [d.watched, d.postlet], "x": [d.encouraged, d.watched], "lkj": 1}
        draws = stan.sample(
            "two_outcomes", data | as_data(4 * [normal(0, 100)] + 2 * [lognormal(0, 3)])
        )
        names = ["outcome[watched]", "outcome[postlet]", "encouraged", "watched"]
        found = stan.named(names, draws["theta"][..., :4])
        found["cortime[postlet, watched]"] = draws["rho"]
        logs = stan.named([f"sigma_{x}" for x in names[:2]], np.log(draws["theta"][..., 4:]))
        printed = "0.5 0.0, 20.6 3.8, 0.4 0.1, 7.9 4.8, 0.2 0.2"
        return with_printed(
            stan.summarise(480, found | logs), printed, ("printed_mean", "printed_sd")
        )

    yield "joint", joint


def chile():
    d = load_dataset("chile").query("-5 < rule2 < 5")
    yield "discontinuity", default(d.read92, on(d, "eligible", "rule2"))
    yield "adjusted", default(d.read92, on(d, "eligible", "rule2", "read88", "math88"))
