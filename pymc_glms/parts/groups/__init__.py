"""Group terms such as ``(1 + x | g)``: the part, its correlations, and the sampler's loops."""

from pymc_glms.parts.groups.effects import GroupEffects

__all__ = ["GroupEffects"]
