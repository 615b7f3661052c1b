"""Statistical Rethinking, second edition, from the raw columns.

The printed modes are those that the author's own tests expect of `quap`, in tests/book_chapters of
github.com/rmcelreath/rethinking.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import interpolate, stats

from pymc_glms import load_dataset
from references import exact, stan
from references.books import levels, z
from references.priors import as_data, exponential, lognormal, normal, uniform

UNIT = exponential(1)


def linear(y, terms, sigma=UNIT, printed=None):
    """Exact, if every coefficient's prior is normal."""

    def compute():
        if all(prior.law.dist.name == "norm" for _, prior in terms.values()):
            found = exact.independent(y, terms, sigma.law)
        else:
            found = stan.regression("normal", y, terms, {"sigma": sigma})
        if printed:
            modes = exact.mode(y, terms, sigma.law, found["posterior"])
            for (name, mode), theirs in zip(modes.items(), printed.split(), strict=True):
                found["posterior"][name] |= {"mode": mode, "printed_mode": theirs}
        return found

    return compute


def line(a, b, **columns):
    """An intercept, and slopes that share a prior."""
    return {"Intercept": (1, normal(*a))} | {x: (columns[x], normal(*b)) for x in columns}


weak = partial(line, (0, 0.2), (0, 0.5))


def glm(*arguments, **keywords):
    return partial(stan.regression, *arguments, **keywords)


def program(*arguments, **keywords):
    return partial(stan.run, *arguments, **keywords)


def howell():
    d = load_dataset("howell")
    adults, wide, a = d[d.age >= 18], uniform(0, 50), {"Intercept": (1, normal(178, 20))}
    yield "mean", linear(adults.height, a, wide, "154.61 7.73")
    narrow = {"Intercept": (1, normal(178, 0.1))}
    yield "narrow_prior", linear(adults.height, narrow, wide, "177.86 24.52")
    slope = {"center(weight)": (adults.weight - adults.weight.mean(), lognormal(0, 1))}
    yield "line", linear(adults.height, a | slope, wide, "154.60 0.90 5.07")
    w = z(d.weight)
    rising = a | {"scale(weight)": (w, lognormal(0, 1))}
    square = {"I(scale(weight)^2)": (w**2, normal(0, 1))}
    yield "quadratic", linear(d.height, rising | square, wide, "146.06 21.73 -7.80 5.77")
    powers = {f"I(scale(weight)^{k})": (w**k, normal(0, 10)) for k in (2, 3)}
    yield "cubic", linear(d.height, rising | powers, wide, "146.74 15.00 -6.54 3.60 4.82")
    sexes = levels("sex[{}]", np.where(d.male, "male", "female"), normal(178, 20))
    yield "sex", linear(d.height, sexes, wide, "134.91 142.58 27.31")
    names = {"k": "k_Intercept", "p": "p_Intercept", "sigma": "sigma"}
    data = {"w": d.weight / d.weight.mean(), "h": d.height / d.height.mean()}
    yield "cylinder", program("cylinder", 544, names, data, adapt_delta=0.95)


def blossoms():
    d = load_dataset("blossoms").dropna(subset="doy")
    knots = np.pad(np.quantile(d.year, np.linspace(0, 1, 15)), 3, mode="edge")
    basis = interpolate.BSpline.design_matrix(d.year.to_numpy(float), knots, 3).toarray()
    names = ["b_I((year < 1036) * ((1036 - year) / 224)^3)"]
    names += [f"b_bs(year)[{k}]" for k in range(1, 17)]
    weights = {name: (x, normal(0, 10)) for name, x in zip(names, basis.T, strict=True)}
    yield "knots", linear(d.doy, {"a_Intercept": (1, normal(100, 10))} | weights)


def divorce():
    d = load_dataset("divorce")
    D, M, A = z(d.Divorce), z(d.Marriage), z(d.MedianAgeMarriage)
    yield "age", linear(D, weak(age=A), printed="0.00 -0.57 0.79")
    yield "marriage", linear(D, weak(marriage=M), printed="0.00 0.35 0.91")
    yield "both", linear(D, weak(marriage=M, age=A), printed="0.00 -0.07 -0.61 0.79")
    yield "marriage_on_age", linear(M, weak(age=A), printed="0.00 -0.69 0.68")
    yield "robust", glm("student_2", D, weak(marriage=M, age=A), {"sigma": UNIT})
    names = {"a": "Intercept", "bA": "age", "bM": "mi(marriage)", "sigma": "sigma"}
    errors = {f"{x[0]}_sd": d[f"{x} SE"] / d[x].std() for x in ("Divorce", "Marriage")}
    data = {"D": D, "M": M, "A": A} | errors
    yield "true_rates", program("errors", 50, names, data, metric="diag_e")


def milk():
    d = load_dataset("milk")
    K, N, M = z(d["kcal.per.g"]), z(d["neocortex.perc"]), z(np.log(d.mass))
    k, n, m = (x[N.notna()] for x in (K, N, M))
    yield "vague", linear(k, line((0, 1), (0, 1), neocortex=n), printed="0.09 0.16 1.00")
    yield "neocortex", linear(k, weak(neocortex=n), printed="0.04 0.13 1.00")
    yield "size", linear(k, weak(size=m), printed="0.05 -0.28 0.95")
    yield "masked", linear(k, weak(neocortex=n, size=m), printed="0.07 0.68 -0.70 0.74")
    half = normal(0, 0.5)
    clades = levels("clade[{}]", d.clade, half)
    yield "clade", linear(K, clades, printed="-0.48 0.37 0.68 -0.59 0.72")
    both = levels("a_clade[{}]", d.clade, half) | levels("b_house[{}]", d.house, half)
    yield "house", linear(K, both, printed="-0.42 0.38 0.57 -0.51 -0.10 -0.20 -0.16 0.49 0.66")
    F, L = z(d["perc.fat"]), z(d["perc.lactose"])
    yield "fat", linear(K, weak(fat=F), printed="0.00 0.86 0.45")
    yield "lactose", linear(K, weak(lactose=L), printed="0.00 -0.90 0.38")
    yield "collinear", linear(K, weak(fat=F, lactose=L), printed="0.00 0.24 -0.68 0.38")

    def imputation(K, B, M, names):
        missing = np.flatnonzero(B.isna()) + 1
        data = {"N": len(K), "K": K, "B": B.fillna(0), "M": M, "missing": missing}
        data |= {"N_missing": len(missing), "is_correlated": int("rho" in names)}
        return program("imputation", len(K), names, data, metric="diag_e", adapt_delta=0.9)

    names = {"a": "Intercept", "bB": "mi(neocortex)", "bM": "size", "sigma": "sigma"}
    names |= {"mean_B": "neocortex_Intercept", "sd_B": "neocortex_sigma"}
    yield "missing", imputation(K, N, M, names)
    yield "complete", imputation(k, n, m, names)
    names = {"a": "a", "sigma": "sigma", "rho": "rho"}
    names["imputed"] = [f"imputed[{x}]" for x in d.species[N.isna()]]
    for letter, column in {"B": "neocortex", "M": "size"}.items():
        names |= {x + letter: f"{x.strip('_')}[{column}]" for x in ("b", "mean_", "sd_")}
    yield "correlated", imputation(K, N, M, names)


def legs():
    d = load_dataset("legs")
    left = line((10, 100), (2, 10), leg_left=d.leg_left)
    right = {"leg_right": (d.leg_right, normal(2, 10))}
    yield "both", linear(d.height, left | right, printed="0.98 0.21 1.78 0.62")
    yield "left", linear(d.height, left, printed="1.00 1.99 0.62")
    grids = {
        "leg_right": (np.linspace(-7, 2.8, 300), normal(2, 10, lower=0).law),
        "sigma": (np.linspace(-0.8, -0.05, 75), UNIT.law),
    }
    known = {
        "covariance": lambda slope, sigma: sigma**2 * np.eye(100),
        "offset": lambda slope, sigma: slope * d.leg_right.to_numpy(),
    }
    yield "constrained", partial(exact.correlated, d.height, left, grids=grids, **known)


def fungus():
    d = load_dataset("fungus")
    yield "growth", linear(d.h1, {"h0": (d.h0, lognormal(0, 0.25))}, printed="1.43 1.79")
    terms = {"h0": (d.h0, lognormal(0, 0.2)), "h0:treatment": (d.h0 * d.treatment, normal(0, 0.5))}
    yield "treatment", linear(d.h1, terms, printed="1.38 0.08 1.75")
    terms = terms | {"h0:fungus": (d.h0 * d.fungus, normal(0, 0.5))}
    yield "post_treatment", linear(d.h1, terms, printed="1.48 0.00 -0.27 1.41")


def happiness():
    d = load_dataset("happiness").query("age > 17")
    age = {"adulthood": ((d.age - 18) / 47, normal(0, 2))}
    status = {"status[single]": (1 - d.married, normal(0, 1))}
    status["status[married]"] = d.married, normal(0, 1)
    yield "collider", linear(d.happiness, status | age, printed="-0.24 1.26 -0.75 0.99")
    yield "age", linear(d.happiness, line((0, 1), ()) | age, printed="0.00 0.00 1.21")


def grandparents():
    d = load_dataset("grandparents")
    terms = line((0, 1), (0, 1), parent=d.parent, grandparent=d.grandparent)
    yield "collider", linear(d.child, terms, printed="-0.12 1.79 -0.84 1.41")
    terms = terms | {"neighbourhood": (d.neighbourhood, normal(0, 1))}
    yield "neighbourhood", linear(d.child, terms, printed="-0.12 1.01 -0.04 2.00 1.02")


def brains():
    d = load_dataset("brains")
    y, x, terms = d.brain / d.brain.max(), z(d.mass), partial(line, (0.5, 1), (0, 10))
    yield "linear", linear(y, terms(mass_std=x), lognormal(0, 1))
    for degree, name in enumerate(["quadratic", "cubic", "quartic", "quintic", "sextic"], 2):
        powers = terms(**{f"poly(mass_std)[{k}]": x**k for k in range(1, degree + 1)})
        sigma = lognormal(0, 1).law if degree < 6 else 0.001
        yield name, partial(exact.independent, y, powers, sigma)


def rugged():
    d = load_dataset("rugged")
    y = np.log(d.rgdppc_2000) / np.log(d.rgdppc_2000).mean()
    x, region = d.rugged / d.rugged.max() - 0.215, np.where(d.cont_africa, "Africa", "other")
    yield "pooled", linear(y, line((1, 0.1), (0, 0.3), rugged_c=x))
    a = levels("region[{}]", region, normal(1, 0.1))
    yield "intercepts", linear(y, a | {"rugged_c": (x, normal(0, 0.3))})
    yield "interaction", linear(y, a | levels("region[{}]:rugged_c", region, normal(0, 0.3), x))


def tulips():
    d = load_dataset("tulips")
    y, water, shade = d.blooms / d.blooms.max(), d.water - d.water.mean(), d.shade - d.shade.mean()
    terms = line((0.5, 0.25), (0, 0.25), water_cent=water, shade_cent=shade)
    yield "additive", linear(y, terms)
    product = {"water_cent:shade_cent": (water * shade, normal(0, 0.25))}
    yield "interaction", linear(y, terms | product)


def two_points():
    y = np.array([-1, 1])
    yield "vague", linear(y, line((0, 1000), ()), exponential(0.0001))
    yield "weak", linear(y, line((1, 10), ()))


def noise():
    y = load_dataset("noise").y
    for name, sd in {"vague": 1000, "weak": 10}.items():
        yield name, linear(y, {f"{x}_Intercept": (1, normal(0, sd)) for x in "ab"})


def chimpanzees():
    pulls = load_dataset("chimpanzees").astype({"actor": int})
    cells = pulls.groupby(["actor", "block", "condition", "prosoc_left"]).pulled_left
    d = cells.agg(left="sum", n="size").reset_index()
    treatment = 1 + d.prosoc_left + 2 * d.condition
    pulled = partial(glm, "binomial", d.left, trials=d.n, rows=504)
    a = {"a_Intercept": (1, normal(0, 1.5))}
    actors = levels("a_actor[{}]", d.actor, normal(0, 1.5))
    b = levels("b_treatment[{}]", treatment, normal(0, 0.5))
    yield "vague_treatments", pulled(a | levels("b_treatment[{}]", treatment, normal(0, 10)))
    yield "treatments", pulled(a | b)
    side = levels("side_C(prosoc_left)[{}]", d.prosoc_left, normal(0, 0.5))
    partner = levels("partner_C(condition)[{}]", d.condition, normal(0, 0.5))
    yield "no_interaction", pulled(actors | side | partner)
    yield "index_aggregated", pulled(actors | b, rows=28)
    by_actor = {"a_sd_actor_Intercept": d.actor}
    yield "crossed", pulled(a | b, groups=by_actor | {"a_sd_block_Intercept": d.block})
    yield "no_blocks", pulled(a | b, groups=by_actor)
    groups = {"actor": d.actor, "block": d.block}
    sds = {f"sd_{name}_Intercept": x for name, x in (groups | {"treatment": treatment}).items()}
    yield "pooled_treatments", pulled(line((0, 1.5), ()), groups=sds)
    g = levels("treatment[{}]", treatment, normal(0, 1))
    for name, lkj in {"varying_slopes": 4, "varying_slopes_wide": 2}.items():
        yield name, partial(stan.varying_slopes, d.left, g, groups, lkj, d.n, rows=504)


def ucbadmit():
    d = load_dataset("ucbadmit")
    genders = levels("applicant_gender[{}]", d.applicant_gender, normal(0, 1.5))
    yield "gender_index", glm("binomial", d.admit, genders, trials=d.applications)
    yield "one_rate", glm("binomial", d.admit, line((0, 1.5), ()), trials=d.applications)
    rates = levels("{}_Intercept", np.repeat(["admit", "reject"], 12), normal(0, 1.5))
    yield "two_rates", glm("poisson", np.r_[d.admit, d.reject], rates, rows=12)
    theta = {"phi": exponential(1, lower=2)}
    yield "overdispersed", glm("beta_binomial", d.admit, genders, theta, trials=d.applications)


def kline():
    d = load_dataset("kline")
    yield "one_rate", glm("poisson", d.total_tools, line((3, 0.5), ()))
    a = levels("contact[{}]", d.contact, normal(3, 0.5))
    b = levels("contact[{}]:scale(log_pop)", d.contact, normal(0, 0.2), z(np.log(d.population)))
    yield "by_contact", glm("poisson", d.total_tools, a | b)
    names = {x: [f"{x}_contact[low]", f"{x}_contact[high]"] for x in "ab"}
    names |= {"g": "g_Intercept", "phi": "shape"}
    data = {"tools": d.total_tools, "contact": 1 + (d.contact == "high")}
    data["population"] = d.population
    yield "overdispersed", program("tools", 10, names, data, adapt_delta=0.98, iter_sampling=5000)

    # Chords of the globe, by the haversine formula.
    lat, lon = np.radians(load_dataset("islands")[["lat", "lon"]].to_numpy().T)
    north, east = (np.sin((x[:, None] - x) / 2) ** 2 for x in (lat, lon))
    chords = 2 * 6.371 * np.sqrt(north + np.outer(np.cos(lat), np.cos(lat)) * east)
    yield "spatial", neighbours(chords, "variance", "decay")


def neighbours(distance, etasq, rhosq):
    d, names = load_dataset("islands"), {x: x for x in "abg"} | {"etasq": etasq, "rhosq": rhosq}
    data = {"tools": d.total_tools, "population": d.population, "distance": distance}
    settings = {"adapt_delta": 0.99, "iter_warmup": 1000, "iter_sampling": 5000}
    return program("islands", 10, names, data, **settings)


def islands():
    yield "distances", neighbours(load_dataset("islands", matrix="distance"), "etasq", "rhosq")

    def process():
        d, distance = load_dataset("islands"), load_dataset("islands", matrix="distance")
        data = {"tools": d.total_tools, "population": d.population, "distance": distance}
        names = {"a": "Intercept", "b": "logpop"} | {
            x: f"{x}_gp(culture)" for x in ("sdgp", "lscale")
        }
        return stan.run("islands_process", 10, names, data, adapt_delta=0.999, iter_warmup=2000)

    yield "process", process


def boxes():
    d, names = load_dataset("boxes"), {"p": [f"share[{k}]" for k in range(1, 6)]}
    yield "strategies", program("boxes", 629, names, {"counts": pd.crosstab(d.majority_first, d.y)})


def monastery():
    d = load_dataset("monastery")
    terms = line((0, 1), (0, 1), monastery=d.monastery)
    yield "weak_prior", glm("poisson", d.y, terms, exposure=d.days)


def careers():
    def choice(chosen, scores, priors):
        """`scores` is (option, row, parameter), with one row if all have the same."""
        counts = np.eye(3)[np.asarray(chosen, int) - 1].reshape(len(scores[0]), -1, 3).sum(axis=1)
        data = {"N": len(counts), "X": scores, "counts": counts} | as_data(priors.values())
        return program("choice", len(chosen), {"theta": list(priors)}, data, adapt_delta=0.995)

    yield (
        "income",
        choice(load_dataset("careers").career, [[[1]], [[2]], [[3]]], {"income": normal(0, 5)}),
    )
    priors = {"a[1]": normal(0, 1), "a[2]": normal(0, 1), "b": normal(0, 0.5, lower=0)}
    scores = [[[1, 0, 1]], [[0, 1, 2]], [[0, 0, 0]]]
    yield "pay", choice(load_dataset("careers_pay").career, scores, priors)
    d = load_dataset("careers_family")
    x = np.column_stack([np.ones(500), d.family_income])
    scores = [np.hstack([x, 0 * x]), np.hstack([0 * x, x]), np.zeros((500, 4))]
    each = {"Intercept": normal(0, 1.5), "family_income": normal(0, 1)}
    priors = {f"mu_{k}_{name}": prior for k in (1, 2) for name, prior in each.items()}
    yield "family", choice(d.career, scores, priors)


def monks():
    data = {"N": 365, "K": 1, "X": np.ones((365, 1)), "log_exposure": np.zeros(365)}
    data |= {"count": load_dataset("monks").manuscripts}
    data |= as_data([normal(1, 0.5), normal(-1.5, 1)])
    names = {"theta": ["Intercept", "zi_Intercept"]}
    yield "zero_inflated", program("zero_inflated", 365, names, data, adapt_delta=0.9)


def trolley():
    d = load_dataset("trolley")
    schooling = ["Elem", "Midd", "Some High", "High", "Some College", "Bach", "Mast", "Grad"]
    d["education"] = sum(k * d.edu.str.startswith(x) for k, x in enumerate(schooling, 1))
    d["edu_norm"] = (d.education - 1) / 7
    for name in ("action", "contact"):
        d[f"{name}:intention"] = d[name] * d.intention

    def ordinal(names, scale, is_monotonic=False):
        education = d.education if is_monotonic else 0 * d.education + 1
        counts = pd.crosstab([education, *(d[x] for x in names)], d.response)
        cells = counts.index.to_frame().to_numpy()
        data = {"N": len(counts), "K": len(names), "X": cells[:, 1:], "counts": counts}
        data |= {"education": cells[:, 0].astype(int), "is_monotonic": int(is_monotonic)}
        draws = stan.sample("ordinal", data | {"scale": scale}, adapt_delta=0.9)
        found = stan.named([f"cutpoint[{k}|{k + 1}]" for k in range(1, 7)], draws["cutpoints"])
        if names:
            found |= stan.named(names, draws["beta"])
        if is_monotonic:
            found["mo(edu)"] = draws["bE"][..., 0] / 7
            found |= stan.named([f"mo(edu)_share[{k}]" for k in range(1, 8)], draws["delta"])
        return stan.summarise(len(d), found)

    main = ["action", "contact", "intention"]
    yield "cutpoints", partial(ordinal, [], 1)
    yield "interaction", partial(ordinal, [*main, "action:intention", "contact:intention"], 0.5)
    yield "monotonic", partial(ordinal, main, 1, is_monotonic=True)
    yield "equal_steps", partial(ordinal, [*main, "edu_norm"], 1)


def reedfrogs():
    d = load_dataset("reedfrogs")
    tanks = levels("C(tank)[{}]", np.arange(1, 49), normal(0, 1.5))
    yield "no_pooling", glm("binomial", d.surv, tanks, trials=d.density)


def ponds():
    d = load_dataset("ponds")
    terms, groups = line((0, 1.5), ()), {"sd_pond_Intercept": d.pond}
    yield "multilevel", glm("binomial", d.survivors, terms, trials=d.tadpoles, groups=groups)


def bangladesh():
    cells = load_dataset("bangladesh").groupby(["district", "urban"]).contraception
    d = cells.agg(y="sum", n="size").reset_index()
    terms, groups = line((0, 1.5), ()), {"sd_district_Intercept": d.district}
    yield "districts", glm("binomial", d.y, terms, trials=d.n, groups=groups, rows=1934)
    terms, groups = line((0, 1.5), (0, 0.5), urban=d.urban), {"district": d.district}
    yield "urban", partial(stan.varying_slopes, d.y, terms, groups, 2, d.n, rows=1934)


def cafes():
    d = load_dataset("cafes")
    terms = line((5, 2), (-1, 0.5), afternoon=d.afternoon)
    yield "varying_slopes", partial(stan.varying_slopes, d.wait, terms, {"cafe": d.cafe}, 2)


def wages():
    d = load_dataset("wages")
    yield "confounded", linear(d.wage, weak(education=d.education))
    yield "amplified", linear(d.wage, weak(education=d.education, quarter=d.quarter))
    names = [f"{x}[{y}]" for x in ("a", "b", "sigma") for y in ("wage", "education")]
    data = {"N": 500, "y": [d.wage, d.education], "x": [d.education, d.quarter], "lkj": 2}
    data |= as_data(2 * [normal(0, 0.2)] + 2 * [normal(0, 0.5)] + 2 * [UNIT])
    yield "instrument", program("two_outcomes", 500, {"theta": names, "rho": "rho"}, data)


def households():
    d = load_dataset("households").sort_values("dyad")
    there, back = d[d.giver < d.receiver], d[d.giver > d.receiver]
    data = {"A": there.giver, "B": there.receiver, "gifts_AB": there.gifts, "gifts_BA": back.gifts}
    names = {x: x for x in ("a", "rho_roles", "sd_ties", "rho_ties")}
    names["sd_roles"] = ["sd_roles[giving]", "sd_roles[receiving]"]
    yield "relations", program("households", 600, names, data, metric="diag_e")


def primates():
    d = load_dataset("primates")
    B, M, G = (z(np.log(d[x])) for x in ("brain", "body", "group_size"))
    # If the variance is Exponential(1), the sd has the density 2 sd exp(-sd^2).
    sd = stats.rayleigh(scale=np.sqrt(0.5))
    terms = line((0, 1), (0, 0.5), body_z=M, group_z=G)
    yield "independent", partial(exact.independent, B, terms, sd)

    distance = load_dataset("primates", matrix="distance").loc[d.name, d.name].to_numpy()
    distance = distance / distance.max()
    grids = {
        "etasq": (np.linspace(-5, -1.8, 120), normal(1, 0.25, lower=0).law),
        "rhosq": (np.linspace(0.4, 1.5, 60), normal(3, 0.25, lower=0).law),
    }

    def decay(etasq, rhosq):
        return etasq * np.exp(-rhosq * distance) + 0.01 * np.eye(151)

    renamed = dict(zip(["a", "b_body", "b_group"], terms.values(), strict=True))
    yield "ornstein_uhlenbeck", partial(exact.correlated, B, renamed, decay, grids)

    def process(sd, length, sigma):
        return sd**2 * np.exp(-distance / length) + sigma**2 * np.eye(151)

    grids = {
        "sdgp_gp(name)": (np.linspace(-1.9, 0.9, 45), UNIT.law),
        "lscale_gp(name)": (np.linspace(-2, 4.5, 45), lognormal(0, 1).law),
        "sigma": (np.linspace(-3.6, -2.3, 45), UNIT.law),
    }
    yield "process", partial(exact.correlated, B, terms, process, grids)

    shared = load_dataset("primates", matrix="covariance").loc[d.name, d.name].to_numpy()
    grids = {"sd_name_Intercept": (np.linspace(-1.3, -0.5, 200), sd)}
    yield (
        "brownian",
        partial(exact.correlated, B, terms, lambda x: x**2 * shared / shared.max(), grids),
    )


def homework():
    everyone = load_dataset("homework")
    for name, d in {"complete": everyone, "spared": everyone[everyone.noise <= 1]}.items():
        yield name, glm("binomial", d.score, line((0, 1), (0, 0.5), study=d.study), trials=10)


def birdsong():
    d = load_dataset("birdsong")
    data = {"notes": d.notes, "cat": d["cat"].fillna(-1).astype(int)}
    yield "cats", program("birdsong", 100, {x: x for x in "abk"}, data)


def lynx():
    pelts = load_dataset("lynx").pivot(index="year", columns="species", values="pelts")
    names = {"theta": ["hare_births", "hare_deaths", "lynx_deaths", "lynx_births"]}
    names |= {x: [f"{x}[lynx]", f"{x}[hare]"] for x in ("start", "trapped", "sigma")}
    # Cycles of the wrong length are local modes, so the chains start near one of ten years.
    inits = {"theta": [0.5, 0.005, 0.8, 0.005], "start": [30, 180], "trapped": [0.17, 0.17]}
    settings = {"inits": inits | {"sigma": [0.3, 0.3]}, "iter_sampling": 1000, "step_size": 0.01}
    yield "cycles", program("lynx", 42, names, {"pelts": pelts[["lynx", "hare"]]}, **settings)
