"""The catalogue's entries. Each module registers those of one dataset, and is found by itself.

An entry with a label is that model of Statistical Rethinking, with the book's rows, scales and
priors. One that Regression and Other Stories fits with rstanarm has its priors, written as numbers.
"""

from functools import partial

import pymc_glms as pg

register = partial(pg.register, built_in=True)

_AGAIN = "It is {} fitted to a second simulation, whose wage is the column 'wage_masked'."

# The names in the code of Statistical Rethinking that have no entry, and why. All but the funnel
# are other forms of a model that has one.
LEFT_OUT = {
    "2e:m4.7alt": "It is m4.7 with its sum written out, and with Normal(100, 1) for the mean.",
    "2e:m5.3_A": "It is m5.3 beside m5.4. Their posteriors are independent, so fit each alone.",
    "2e:m7.1_OLS": "It is m7.1 by least squares, with no priors.",
    "2e:m11.4_stan": "It is m11.4, run from its Stan code.",
    "2e:m13.3new": "It is m13.3 fitted to a new simulation, which you can pass to fit.",
    "2e:m13.7": (
        "The funnel is a prior with no outcome, so there is nothing to fit. "
        "Sample it with PyMC alone."
    ),
    "2e:m13.7nc": "It is the funnel of m13.7 again, which has no outcome to fit.",
    "2e:m14.4x": _AGAIN.format("m14.4"),
    "2e:m14.6x": _AGAIN.format("m14.6"),
}
