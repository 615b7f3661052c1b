"""From draws of the parameters to tables, predictions and simulations."""
