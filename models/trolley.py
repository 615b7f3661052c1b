"""Moral judgements on a scale of 1 to 7 (Statistical Rethinking, second edition, chapter 12)."""

from pymc_glms import GLM, families, register
from pymc_glms.priors import Dirichlet, Normal

ordered = register(
    "trolley.ordered",
    GLM(
        "response ~ action + contact + intention + action:intention + contact:intention",
        family="cumulative",
        priors={"cutpoints": Normal(0, 1.5), "slopes": Normal(0, 0.5)},
        data="trolley",
    ),
    title="Action, contact and intention",
    teaches="One coefficient moves probability across all seven categories at once.",
)


education = register(
    "trolley.education",
    ordered.update(
        "response ~ action + contact + intention + mo(edu)",
        priors={"slopes": Normal(0, 1), "mo(edu)": Normal(0, 0.143), "mo(edu)_share": Dirichlet(2)},
    ),
    title="An ordered predictor",
    teaches="A monotonic effect keeps the order of the levels without assuming equal steps.",
)


sequential = register(
    "trolley.sequential",
    ordered.update(
        "response ~ action + contact + cs(intention)",
        family=families.built_in("sratio"),
        priors={"slopes": Normal(0, 0.5)},
    ),
    title="An effect for each threshold",
    teaches="Where the odds are not proportional, a predictor can act differently at each step.",
)
