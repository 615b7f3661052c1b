"""Graduate admissions at Berkeley in 1973 (Statistical Rethinking, chapters 11 and 12)."""

from pymc_glms import GLM
from pymc_glms.priors import LKJ, Exponential, Normal, Truncated

from . import register

_ADMITTED = "p(admit, applications)"

gender = register(
    "ucbadmit.gender",
    GLM(
        f"{_ADMITTED} ~ male",
        family="binomial",
        priors={"Intercept": Normal(0, 10), "slopes": Normal(0, 10)},
        data="ucbadmit",
    ),
    label="m10.6",
    title="Admission by gender",
    teaches="A clear overall difference can come from a model that fits almost no row.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

intercept = register(
    "ucbadmit.intercept",
    gender.update(f"{_ADMITTED} ~ 1"),
    label="m10.7",
    title="One admission rate",
    teaches="The baseline for comparing the other admission models.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

department = register(
    "ucbadmit.department",
    gender.update(f"{_ADMITTED} ~ 0 + dept", priors={"slopes": Normal(0, 10)}),
    label="m10.8",
    title="A rate for each department",
    teaches="Departments differ far more than genders do.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

department_gender = register(
    "ucbadmit.department_gender",
    department.update(f"{_ADMITTED} ~ 0 + dept + male", priors={"slopes": Normal(0, 10)}),
    label="m10.9",
    title="Gender within departments",
    teaches="Within departments, the overall difference between the genders reverses.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "causal inference"],
)

overall = register(
    "ucbadmit.overall",
    intercept.update(priors={"Intercept": Normal(0, 100)}),
    label="m_binom",
    title="The overall rate as a binomial",
    teaches="One half of the equivalence between a binomial and two Poissons.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

poisson_pair = register(
    "ucbadmit.poisson_pair",
    overall.update("c(admit, reject) ~ 1", family="poisson", priors=overall.priors),
    label="m_pois",
    title="The overall rate as two Poissons",
    teaches="One Poisson rate's share of their sum is the binomial probability.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

beta_binomial = register(
    "ucbadmit.beta_binomial",
    gender.update(family="beta_binomial", priors={"phi": Exponential(0.1)}),
    title="Rows that differ for unknown reasons",
    teaches="Allowing for overdispersion removes the false certainty, even without the department.",
    book="rethinking",
    chapter=12,
    topics="overdispersion",
)

multilevel = register(
    "ucbadmit.multilevel",
    gender.update(
        f"{_ADMITTED} ~ male + (1 + male | dept)",
        priors={"slopes": Normal(0, 1), "sd": Exponential(1), "cor": LKJ(2)},
    ),
    title="A gender difference for each department",
    teaches="Varying intercepts and slopes are pooled together, through their correlation.",
    book="rethinking",
    chapter=14,
    topics=["multilevel models", "covariance"],
)

index = register(
    "ucbadmit.index",
    GLM(
        "admit | trials(applications) ~ a + d",
        "a ~ 0 + applicant_gender",
        "d ~ 0 + dept",
        nonlinear=True,
        family="binomial",
        priors={"a_slopes": Normal(0, 1.5), "d_slopes": Normal(0, 1.5)},
        data="ucbadmit",
    ),
    label="2e:m11.8",
    title="An intercept for each gender and for each department",
    teaches="Two full sets of intercepts are each uncertain, while their differences are sharp.",
    book="rethinking",
    chapter=11,
    topics=["logistic regression", "causal inference"],
)

gender_index = register(
    "ucbadmit.gender_index",
    GLM(
        "admit | trials(applications) ~ 0 + applicant_gender",
        family="binomial",
        priors={"slopes": Normal(0, 1.5)},
        data="ucbadmit",
    ),
    label="2e:m11.7",
    title="An intercept for each gender",
    teaches="The total difference between the genders is a contrast of two intercepts.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

one_rate = register(
    "ucbadmit.one_rate",
    overall.update(priors={"Intercept": Normal(0, 1.5)}),
    label="2e:m_binom",
    title="The overall rate, with a weak prior",
    teaches="With thousands of applications, a weak prior and a vague one give the same rate.",
    book="rethinking",
    chapter=11,
    topics="logistic regression",
)

two_rates = register(
    "ucbadmit.two_rates",
    poisson_pair.update(priors={"Intercept": Normal(0, 1.5)}),
    label="2e:m_pois",
    title="Two Poisson rates, with weak priors",
    teaches="Counts of admissions and of rejections imply the binomial's probability.",
    book="rethinking",
    chapter=11,
    topics="counts",
)

overdispersed = register(
    "ucbadmit.overdispersed",
    gender_index.update(
        # The book's theta is 2 plus an exponential, which is an exponential cut off at 2.
        family="beta_binomial",
        priors={"phi": Truncated(Exponential(1), lower=2)},
    ),
    label="2e:m12.1",
    title="A beta-binomial for each gender",
    teaches="Each row has its own chance of admission, and the genders no longer clearly differ.",
    book="rethinking",
    chapter=12,
    topics="overdispersion",
)
