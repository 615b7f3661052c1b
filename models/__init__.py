"""The catalogue: one module for each dataset, as in ``from pymc_glms.models import roaches``."""
