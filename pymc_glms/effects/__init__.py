"""From a fit to an answer: contrasts, averages over rows, R², and sensitivity to the priors."""
