"""Young chimpanzees learning to crack nuts (Statistical Rethinking, second edition, chapter 16)."""

from pymc_glms import GLM
from pymc_glms.priors import LogNormal

from . import register

growth = register(
    "nuts.growth",
    GLM(
        "nuts_opened ~ seconds * phi * (1 - exp(-k * maturity))^theta",
        "phi + k + theta ~ 1",
        nonlinear=True,
        family="poisson",
        link="identity",
        priors={
            "phi_Intercept": LogNormal(0, 0.1),
            "k_Intercept": LogNormal(0.693147, 0.25),
            "theta_Intercept": LogNormal(1.609438, 0.25),
        },
        data="nuts",
    ),
    label="2e:m16.4",
    title="Skill that follows the body's growth",
    teaches="A curve from biology starts at zero and levels off, whatever ages were observed.",
    book="rethinking",
    chapter=16,
    topics=["scientific models", "counts"],
)
