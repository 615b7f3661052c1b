"""Six polynomials through seven species (Statistical Rethinking, second edition, chapter 7)."""

from pymc_glms import GLM
from pymc_glms.priors import Constant, LogNormal, Normal

from . import register

linear = register(
    "brains.linear",
    GLM(
        "brain_std ~ mass_std",
        family="gaussian",
        priors={"Intercept": Normal(0.5, 1), "slopes": Normal(0, 10), "sigma": LogNormal(0, 1)},
        data="brains",
        center=False,
    ),
    label="2e:m7.1",
    title="A straight line",
    teaches="The simplest curve leaves half of the variance unexplained.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)


def _polynomial(degree: int) -> GLM:
    return linear.update(
        f"brain_std ~ poly(mass_std, {degree}, raw = TRUE)", priors={"slopes": Normal(0, 10)}
    )


quadratic = register(
    "brains.quadratic",
    _polynomial(2),
    label="2e:m7.2",
    title="A parabola",
    teaches="A further parameter can only bring the best curve closer to the sample.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)

cubic = register(
    "brains.cubic",
    _polynomial(3),
    label="2e:m7.3",
    title="A cubic",
    teaches="The curve begins to follow single species.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)

quartic = register(
    "brains.quartic",
    _polynomial(4),
    label="2e:m7.4",
    title="A polynomial of degree four",
    teaches="The fit to the sample improves, and the band between the species widens.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)

quintic = register(
    "brains.quintic",
    _polynomial(5),
    label="2e:m7.5",
    title="A polynomial of degree five",
    teaches="The best curve is nearly perfect for these seven, and would be far off for an eighth.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)

sextic = register(
    "brains.sextic",
    _polynomial(6).update(priors={"sigma": Constant(0.001)}),
    label="2e:m7.6",
    title="A parameter for each species",
    teaches="The curve passes through every point, and gives negative "
    "brains between them. Sigma must be fixed.",
    book="rethinking",
    chapter=7,
    topics="overfitting",
)
