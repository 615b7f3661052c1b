"""The catalogue's entries. Each module registers those of one dataset, and is found by itself.

An entry with a label is that model of Statistical Rethinking, with the book's rows, scales and
priors. Those of Regression and Other Stories have rstanarm's default priors, written as numbers.
"""

# The numbered models that have no entry, and why.
LEFT_OUT = {
    "2e:m13.7": (
        "The funnel is a prior with no outcome, so there is nothing to fit. "
        "Sample it with PyMC alone."
    ),
}
