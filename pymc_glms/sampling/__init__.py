"""A bound model to posterior draws: compile or load, find good coordinates, run NUTS, diagnose."""
