"""Figures. Each function returns a Matplotlib ``Figure``, and none calls ``show``."""

from pymc_glms.plots._calibration import calibration
from pymc_glms.plots._comparison import compare, pareto_k
from pymc_glms.plots._density import density
from pymc_glms.plots._effects import effects, effects_table
from pymc_glms.plots._frequencies import ppc_bars, ppc_rootogram
from pymc_glms.plots._meta_analysis import forest, funnel
from pymc_glms.plots._parameters import group_effects, intervals, pairs, trace
from pymc_glms.plots._ppc_density import ppc_density
from pymc_glms.plots._ppc_intervals import ppc_intervals
from pymc_glms.plots._ppc_statistic import ppc_statistic
from pymc_glms.plots._ppc_survival import ppc_survival
from pymc_glms.plots._prior_predictive import prior_predictive
from pymc_glms.plots._residuals import residuals
from pymc_glms.plots._smooth import smooth
from pymc_glms.plots._style import relabel
from pymc_glms.plots._survival import survival

__all__ = [
    "calibration",
    "compare",
    "density",
    "effects",
    "effects_table",
    "forest",
    "funnel",
    "group_effects",
    "intervals",
    "pairs",
    "pareto_k",
    "ppc_bars",
    "ppc_density",
    "ppc_intervals",
    "ppc_rootogram",
    "ppc_statistic",
    "ppc_survival",
    "prior_predictive",
    "relabel",
    "residuals",
    "smooth",
    "survival",
    "trace",
]
