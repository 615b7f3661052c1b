"""``gp(x, z)`` and ``gp(place, distance = D)``: effects that are more alike the nearer they lie."""

from pymc_glms.parts.gaussian_process.part import GaussianProcess

__all__ = ["GaussianProcess"]
