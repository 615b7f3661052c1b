"""Roaches trapped in city apartments (Regression and Other Stories, chapter 15)."""

from pymc_glms import GLM
from pymc_glms.priors import Exponential, Flat, Gamma, InverseGamma, Logistic, Normal, StudentT

from . import register

_PREDICTORS = "roach100 + treatment + senior"
_EXPOSURE = "offset(log(exposure2))"

poisson = register(
    "roaches.poisson",
    GLM(
        f"y ~ {_PREDICTORS} + {_EXPOSURE}",
        family="poisson",
        priors={
            "Intercept": Normal(0, 2.5),
            "roach100": Normal(0, 3.32),
            "treatment": Normal(0, 5.1),
            "senior": Normal(0, 5.42),
        },
        data="roaches",
    ),
    title="Poisson counts with an exposure",
    teaches="An offset turns counts into rates, and a Poisson model can be precise but wrong.",
    book="ros",
    chapter=15,
    topics="counts",
)

negbinomial = register(
    "roaches.negbinomial",
    poisson.update(family="negbinomial", priors={"shape": Exponential(1)}),
    title="Negative binomial counts",
    teaches="One more parameter allows for overdispersion, and the intervals widen about tenfold.",
    book="ros",
    chapter=15,
    topics=["overdispersion", "counts"],
)

_brms_style = poisson.update(priors=None).update(
    priors={"Intercept": StudentT(3, 1.11, 4.4), "slopes": Flat()}
)

negbinomial_shape = register(
    "roaches.negbinomial_shape",
    _brms_style.update(
        f"y ~ treatment + senior + {_EXPOSURE}",
        parameter_formulas=["shape ~ treatment + senior"],
        family="negbinomial",
        priors={"shape_Intercept": StudentT(3, 0, 2.5), "shape_slopes": Flat()},
    ),
    title="A shape that varies",
    teaches="The amount of overdispersion can have predictors of its own.",
    book="ros",
    chapter=15,
    topics=["overdispersion", "counts"],
)

zero_inflated_poisson = register(
    "roaches.zero_inflated_poisson",
    _brms_style.update(
        parameter_formulas=[f"zi ~ {_PREDICTORS}"],
        family="zero_inflated_poisson",
        priors={"zi_Intercept": Logistic(0, 1), "zi_slopes": Flat()},
    ),
    title="Zero-inflated Poisson",
    teaches="Extra zeros mend the share of zeros, but not the spread of the other counts.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "counts"],
)

zero_inflated_negbinomial = register(
    "roaches.zero_inflated_negbinomial",
    zero_inflated_poisson.update(
        parameter_formulas=[f"zi ~ {_PREDICTORS} + {_EXPOSURE}"],
        family="zero_inflated_negbinomial",
        priors={"shape": Gamma(0.01, 0.01)},
    ),
    title="Zero-inflated negative binomial",
    teaches="Apartments that are free of roaches and overdispersion are two separate things.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "counts", "overdispersion"],
)

hurdle_poisson = register(
    "roaches.hurdle_poisson",
    _brms_style.update(
        parameter_formulas=[f"hu ~ {_PREDICTORS}"],
        family="hurdle_poisson",
        priors={"hu_Intercept": Logistic(0, 1), "hu_slopes": Flat()},
    ),
    title="Hurdle Poisson",
    teaches="A hurdle asks first whether any roach is caught, and then how many.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "counts"],
)

hurdle_negbinomial = register(
    "roaches.hurdle_negbinomial",
    hurdle_poisson.update(family="hurdle_negbinomial", priors={"shape": InverseGamma(0.4, 0.3)}),
    title="Hurdle negative binomial",
    teaches="The two parts of a hurdle are separate: changing the counts leaves the zeros alone.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "counts", "overdispersion"],
)

zero_inflated_log = register(
    "roaches.zero_inflated_log",
    GLM(
        f"y ~ log1p(roach1) + treatment + senior + {_EXPOSURE}",
        f"zi ~ log1p(roach1) + treatment + senior + {_EXPOSURE}",
        family="zero_inflated_negbinomial",
        priors={
            "Intercept": StudentT(3, 1.1, 4.4),
            "slopes": Normal(0, 1),
            "zi_Intercept": Logistic(0, 1),
            "zi_slopes": Flat(),
            "shape": Gamma(0.01, 0.01),
        },
        data="roaches",
    ),
    title="Extra zeros, with the earlier count in logs",
    teaches="On the log scale, the earlier count no longer predicts absurdly many roaches.",
    book="ros",
    chapter=15,
    topics=["extra zeros", "counts", "overdispersion"],
)
