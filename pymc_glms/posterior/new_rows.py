"""What averages and effects plots read: draws that can predict the rows of any table."""

from pymc_glms.posterior.draws import Draws

Predictive = Draws
