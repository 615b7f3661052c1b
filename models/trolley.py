"""Moral judgements on a scale of 1 to 7 (Statistical Rethinking, second edition, chapter 12)."""

from pymc_glms import GLM, families
from pymc_glms.priors import Dirichlet, Normal

from . import register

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
    book="rethinking",
    chapter=12,
    topics="categories",
)


education = register(
    "trolley.education",
    ordered.update(
        "response ~ action + contact + intention + mo(edu)",
        priors={"slopes": Normal(0, 1), "mo(edu)": Normal(0, 0.143), "mo(edu)_share": Dirichlet(2)},
    ),
    title="An ordered predictor",
    teaches="A monotonic effect keeps the order of the levels without assuming equal steps.",
    book="rethinking",
    chapter=12,
    topics="categories",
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
    book="rethinking",
    chapter=12,
    topics="categories",
)

cutpoints = register(
    "trolley.cutpoints",
    GLM("response ~ 1", family="cumulative", priors={"cutpoints": Normal(0, 1.5)}, data="trolley"),
    label=["2e:m12.4", "2e:m12.4q"],
    title="Cutpoints alone",
    teaches="Six cutpoints restate the shares of seven ratings, as cumulative log odds.",
    book="rethinking",
    chapter=12,
    topics="categories",
)

interaction = register(
    "trolley.interaction",
    ordered.update(center=False),
    label="2e:m12.5",
    title="Intention with action and with contact",
    teaches="Intention and contact together lower the ratings far more than the sum of each alone.",
    book="rethinking",
    chapter=12,
    topics=["categories", "interactions"],
)

monotonic = register(
    "trolley.monotonic",
    education.update(priors={"mo(edu)": Normal(0, 1 / 7)}, center=False),
    label="2e:m12.6",
    title="Education in unequal steps",
    teaches="The whole effect of education is seven times the average "
    "step, and a simplex shares it out.",
    book="rethinking",
    chapter=12,
    topics="categories",
)

equal_steps = register(
    "trolley.equal_steps",
    GLM(
        "response ~ action + contact + intention + edu_norm",
        family="cumulative",
        priors={"slopes": Normal(0, 1), "cutpoints": Normal(0, 1.5)},
        data="trolley",
        center=False,
    ),
    label="2e:m12.7",
    title="Education in equal steps",
    teaches="Treating ordered levels as numbers weakens an effect whose steps are unequal.",
    book="rethinking",
    chapter=12,
    topics="categories",
)
