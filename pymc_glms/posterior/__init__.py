"""From draws of the parameters to tables, predictions, simulations and files."""
