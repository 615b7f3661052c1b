"""Parameters that several families have in common."""

from pymc_glms.distributions import InverseGamma
from pymc_glms.families.base import Parameter
from pymc_glms.families.links import LOG, PROBABILITY_LINKS

RATE = Parameter("mu", (LOG,))
PROBABILITY = Parameter("mu", PROBABILITY_LINKS)
SIGMA = Parameter("sigma", (LOG,))
# The long right tail lets data with no overdispersion say so.
SHAPE = Parameter("shape", (LOG,), InverseGamma(0.4, 0.3))
PHI = Parameter("phi", (LOG,), InverseGamma(0.4, 0.3), typical=2.0)
