"""A design with its priors, and the three PyTensor graphs that are made from it.

``build`` is the readable ``pm.Model``, ``density`` is the sampler's log posterior, and
``pointwise`` gives row-by-row results. All three call the same family declaration.
"""
