"""Each entry's model, stated afresh from its book.

Every module here is read. Each of its public functions is named for the first part of some entries'
names, and yields the second part with a function that computes the reference. Nothing uses the
package but to load a table.
"""

import numpy as np
import pandas as pd


def z(values):
    return (values - np.nanmean(values)) / np.nanstd(values, ddof=1)


def levels(name, labels, prior, times=1):
    """A term for each level, as the books' `a[index]`. `name` has a place for the level."""
    return {name.format(x): ((labels == x) * times, prior) for x in sorted(pd.unique(labels))}
