"""Other forms: a bound model as plain PyMC, LaTeX or a Bambi model, and lessons as notebooks."""
