"""A model for each feature of the formula language, the priors and the newer families."""

from helpers import example

from pymc_glms.priors import Horseshoe, Normal

FEATURES = {
    "weights": example("negbinomial", after="weights(w)"),
    "censoring": example("weibull", after="cens(c)"),
    "censored counts": example("negbinomial", "x", after="cens(c)"),
    "truncation": example("gaussian", after="trunc(lb = 0)"),
    "all three": example("gamma", after="cens(c) + trunc(ub = 20) + weights(w)"),
    "poly": example("gaussian", "poly(x, 2) + f"),
    "ns and bs": example("gaussian", "ns(x, df = 3)", "sigma ~ bs(u, df = 3)", size=300),
    "smooth": example("negbinomial", "s(x) + f"),
    "monotonic": example("bernoulli", "x + mo(h)"),
    "sratio with cs": example("sratio", "x + cs(u)"),
    "cratio": example("cratio", "x + (1 | g)", link="probit"),
    "acat": example("acat"),
    "by_category": example("categorical", "x + by_category(cost)"),
    "horseshoe": example("gaussian", "x + u + t + f", priors={"slopes": Horseshoe()}),
    "exponential": example("exponential", "x + C(f, ref = 'b')"),
    # The default prior would let a simulation have one positive outcome, which is fitted exactly.
    "hurdle_gamma": example("hurdle_gamma", "x", "hu ~ u", priors={"hu_Intercept": Normal(-1, 1)}),
    "zero_inflated_binomial": example("zero_inflated_binomial"),
    "zero_one_inflated_beta": example("zero_one_inflated_beta", "x", "zoi ~ u"),
}
