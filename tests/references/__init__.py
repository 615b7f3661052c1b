"""Posteriors that the package's own code did not make, and the script that makes them."""
