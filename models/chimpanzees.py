"""Do chimpanzees choose to feed a partner? (Statistical Rethinking, chapters 11, 13 and 14)."""

import pandas as pd

from pymc_glms import GLM, load_dataset
from pymc_glms.priors import LKJ, Exponential, Normal

from . import register

_TREATMENTS = "prosoc_left + prosoc_left:condition"


def _left_pulls_by_treatment() -> pd.DataFrame:
    cells = load_dataset("chimpanzees").groupby(
        ["actor", "condition", "prosoc_left"], observed=True
    )
    return cells["pulled_left"].agg(x="sum", n="size").reset_index()


intercept = register(
    "chimpanzees.intercept",
    GLM(
        "pulled_left ~ 1",
        family="bernoulli",
        priors={"Intercept": Normal(0, 10)},
        data="chimpanzees",
    ),
    label=["m10.1", "2e:m11.1"],
    title="One probability",
    teaches="An intercept is a log odds; transform its draws to get a probability.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

prosocial = register(
    "chimpanzees.prosocial",
    intercept.update("pulled_left ~ prosoc_left", priors={"slopes": Normal(0, 10)}),
    label="m10.2",
    title="The side with more food",
    teaches="A slope is a log odds ratio, which is a relative effect and not an absolute one.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

partner = register(
    "chimpanzees.partner",
    prosocial.update(f"pulled_left ~ {_TREATMENTS}", priors={"slopes": Normal(0, 10)}),
    label="m10.3",
    title="Does a partner matter?",
    teaches="The experiment's question is an interaction, and the data find little of it.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "interactions"],
)

actors = register(
    "chimpanzees.actors",
    partner.update(f"pulled_left ~ 0 + actor + {_TREATMENTS}", priors={"slopes": Normal(0, 10)}),
    label="m10.4",
    title="An intercept for each actor",
    teaches="Handedness is the largest effect, and only the prior bounds one actor's intercept.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

aggregated = register(
    "chimpanzees.aggregated",
    partner.update(
        f"p(x, n) ~ {_TREATMENTS}",
        family="binomial",
        priors=partner.priors,
        data=_left_pulls_by_treatment,
    ),
    label="m10.5",
    title="The same trials as counts",
    teaches="Aggregating leaves the posterior alone, but changes what WAIC and LOO leave out.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

multilevel = register(
    "chimpanzees.multilevel",
    partner.update(
        f"pulled_left ~ {_TREATMENTS} + (1 | actor) + (1 | block)", priors={"sd": Exponential(1)}
    ),
    title="Partial pooling over actors and blocks",
    teaches="Crossed groups learn their own priors: actors vary a lot, and blocks hardly at all.",
    book="rethinking",
    chapter=13,
    topics=["multilevel models", "logistic regression"],
)

index = register(
    "chimpanzees.index",
    GLM(
        "pulled_left ~ a + b",
        "a ~ 0 + actor",
        "b ~ 0 + treatment",
        nonlinear=True,
        family="bernoulli",
        priors={"a_slopes": Normal(0, 1.5), "b_slopes": Normal(0, 0.5)},
        data="chimpanzees",
    ),
    label="2e:m11.4",
    title="An intercept for each actor and for each treatment",
    teaches="With no baseline, every level has the same prior, and the answer is a contrast.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

vague_treatments = register(
    "chimpanzees.vague_treatments",
    GLM(
        "pulled_left ~ a + b",
        "a ~ 1",
        "b ~ 0 + treatment",
        nonlinear=True,
        family="bernoulli",
        priors={"a_Intercept": Normal(0, 1.5), "b_slopes": Normal(0, 10)},
        data="chimpanzees",
    ),
    label="2e:m11.2",
    title="Treatments with a vague prior",
    teaches="A wide prior on the log odds says that the treatments "
    "differ either not at all or completely.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "priors"],
)

treatments = register(
    "chimpanzees.treatments",
    vague_treatments.update(priors={"b_slopes": Normal(0, 0.5)}),
    label="2e:m11.3",
    title="Treatments with a sceptical prior",
    teaches="A narrower prior on the log odds expects differences of about ten percentage points.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "priors"],
)

no_interaction = register(
    "chimpanzees.no_interaction",
    GLM(
        "pulled_left ~ a + side + partner",
        "a ~ 0 + actor",
        "side ~ 0 + C(prosoc_left)",
        "partner ~ 0 + C(condition)",
        nonlinear=True,
        family="bernoulli",
        priors={
            "a_slopes": Normal(0, 1.5),
            "side_slopes": Normal(0, 0.5),
            "partner_slopes": Normal(0, 0.5),
        },
        data="chimpanzees",
    ),
    label="2e:m11.5",
    title="Side and partner with no interaction",
    teaches="The model without the experiment's interaction predicts just as well.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "interactions"],
)


def _left_pulls() -> pd.DataFrame:
    cells = load_dataset("chimpanzees").groupby(["actor", "treatment"], observed=True)
    return cells["pulled_left"].agg(left_pulls="sum").reset_index()


index_aggregated = register(
    "chimpanzees.index_aggregated",
    GLM(
        "left_pulls | trials(18) ~ a + b",
        "a ~ 0 + actor",
        "b ~ 0 + treatment",
        nonlinear=True,
        family="binomial",
        priors={"a_slopes": Normal(0, 1.5), "b_slopes": Normal(0, 0.5)},
        data=_left_pulls,
    ),
    label="2e:m11.6",
    title="Actors and treatments, as counts",
    teaches="Counts out of 18 give the posterior of the 504 single pulls, and another elpd.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

crossed = register(
    "chimpanzees.crossed",
    GLM(
        "pulled_left ~ a + b",
        "a ~ 1 + (1 | actor) + (1 | block)",
        "b ~ 0 + treatment",
        nonlinear=True,
        family="bernoulli",
        priors={"a_Intercept": Normal(0, 1.5), "sd": Exponential(1), "b_slopes": Normal(0, 0.5)},
        data="chimpanzees",
    ),
    label=["2e:m13.4", "2e:m13.4b", "2e:m13.4nc"],
    title="Actors and blocks, crossed",
    teaches="Each kind of cluster has its own sd. The book rewrites this model "
    "for the sampler, as the fit does by itself.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)

no_blocks = register(
    "chimpanzees.no_blocks",
    crossed.update(parameter_formulas=["a ~ 1 + (1 | actor)", "b ~ 0 + treatment"]),
    label="2e:m13.5",
    title="Actors alone",
    teaches="Clusters that hardly vary cost almost nothing, and "
    "dropping them gains almost nothing.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)

pooled_treatments = register(
    "chimpanzees.pooled_treatments",
    GLM(
        "pulled_left ~ 1 + (1 | actor) + (1 | block) + (1 | treatment)",
        family="bernoulli",
        priors={"Intercept": Normal(0, 1.5), "sd": Exponential(1)},
        data="chimpanzees",
    ),
    label="2e:m13.6",
    title="The treatments pooled too",
    teaches="Partial pooling suits any batch of similar parameters, "
    "even those that an experimenter set.",
    book="rethinking",
    chapter=13,
    topics="multilevel models",
)

varying_slopes = register(
    "chimpanzees.varying_slopes",
    GLM(
        "pulled_left ~ 0 + treatment + (0 + treatment | actor) + (0 + treatment | block)",
        family="bernoulli",
        priors={"slopes": Normal(0, 1), "sd": Exponential(1), "cor": LKJ(4)},
        data="chimpanzees",
    ),
    label="2e:m14.2",
    title="Treatment effects for each actor and block",
    teaches="An actor's four effects are correlated, since handedness shows in all of them.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "multilevel models"],
)

varying_slopes_wide = register(
    "chimpanzees.varying_slopes_wide",
    varying_slopes.update(priors={"cor": LKJ(2)}),
    label="2e:m14.3",
    title="The same, with more room for correlation",
    teaches="With seven actors, the estimated correlations depend much on their prior.",
    book="rethinking",
    chapter=14,
    topics=["covariance", "multilevel models"],
)
