"""``s(x)``: a curve that bends only as much as the data support, and its relatives.

Every kind is some straight lines, whose slopes have ordinary priors, and a penalised basis, whose
coefficients are ``Normal(0, sds)``. The basis is scaled so that the sum of their squares is the
integral of the squared second derivative, which makes the prior the penalty of a smoothing spline
(Wood 2017, section 5.4).
"""

from pymc_glms.parts.smooth.part import Smooth
from pymc_glms.parts.smooth.term import SmoothTerm

__all__ = ["Smooth", "SmoothTerm"]
