"""A bound model in other forms: plain PyMC source, LaTeX, and a Bambi model."""
