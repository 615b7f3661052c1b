"""What a distribution says of each row in each draw: its log likelihood, moments and outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pymc_glms.errors import DataError, first_few
from pymc_glms.posterior import series
from pymc_glms.posterior.draws import Quantity
from pymc_glms.posterior.unseen import Mixture
from pymc_glms.problem.bounded import draw_within
from pymc_glms.problem.likelihood import Arguments, Likelihood

# Where the effects of an unseen group are drawn, each draw averages a row's likelihood over these.
EFFECTS_AVERAGED = 32


def evaluate(
    mixture: Mixture, quantities: Sequence[Quantity], seed: int, batch: int
) -> list[np.ndarray]:
    """Each as (draw, row, ...). The number of the `batch` of rows chooses the random stream."""
    likelihood, arguments = mixture.likelihood, mixture.arguments
    found: dict[Quantity, np.ndarray] = {}
    if "logp" in arguments:  # In a series, it comes from the other rows.
        found["logp"] = found["held_out_logp"] = arguments["logp"]
    if "variance" in quantities:
        found["mean"], found["variance"] = _moments(mixture)
    for quantity in (x for x in quantities if x not in found):
        if quantity == "held_out_logp" and mixture.in_curve and len(mixture.variances) > 1:
            found[quantity] = _sampled_logp(mixture, [seed, batch, 4])
        elif quantity in ("logp", "held_out_logp"):
            found[quantity] = mixture.logp()
        elif quantity == "random":
            found[quantity] = _random(likelihood, mixture.drawn([seed, batch, 1]), seed, batch)
        elif quantity == "completed":
            found[quantity] = _completed(likelihood, arguments, [seed, batch, 3])
        else:
            found[quantity] = mixture.average(_as_function(likelihood, quantity))
    return [found[quantity] for quantity in quantities]


def refuse_impossible_means(
    mixture: Mixture, quantities: Sequence[Quantity], positions: np.ndarray
) -> None:
    """Refuse rows for which some draw gives a mean outside the family's range."""
    others = [x for x in quantities if str(x).startswith("parameter:") and x != "parameter:mu"]
    if others == list(quantities) or not mixture.likelihood.can_escape:
        return
    outside = mixture.likelihood.out_of_range(mixture.arguments)
    if outside.any():
        family, rows = mixture.likelihood.family, outside.any(axis=0)
        raise DataError(
            f"The model cannot predict the rows at positions {first_few(positions[rows])}: in up "
            f"to {max(outside.mean(axis=0).max(), 0.001):.1%} of the draws, its formula gives a "
            f"mean there that {family.name} cannot have. Keep nearer to the fitted data, or use a "
            "link that holds the mean in range."
        )


def _moments(mixture: Mixture) -> list[np.ndarray]:
    """Given each row's group effects, but with what is unknown of its predictors mixed in."""
    likelihood = mixture.likelihood
    unknown = {key: x for key, x in mixture.variances.items() if key[0] not in likelihood.links}
    if not unknown:
        return likelihood.moments(mixture.arguments)
    mixture = replace(mixture, variances=unknown)
    mean = mixture.average(_as_function(likelihood, "mean"))

    def square(arguments: Arguments) -> np.ndarray:
        own_mean, variance = likelihood.moments(arguments)
        return variance + np.square(own_mean - arguments["centre"])

    # About the mean, or else a distant origin would swamp the variance with quadrature's error.
    return [mean, replace(mixture, arguments=mixture.arguments | {"centre": mean}).average(square)]


def _as_function(likelihood: Likelihood, quantity: Quantity) -> Callable[[Arguments], np.ndarray]:
    if callable(quantity):
        return quantity
    if quantity == "mean":
        return lambda arguments: likelihood.moments(arguments, variance=False)[0]
    return lambda arguments: likelihood.evaluate(quantity, arguments)[0]


def _sampled_logp(mixture: Mixture, seed: list[int]) -> np.ndarray:
    """A curved ridge needs thousands of nodes, and a fold needs only the mean over the draws."""
    total = np.full((), -np.inf)
    for stream in range(EFFECTS_AVERAGED):
        with np.errstate(all="ignore"):
            logp = mixture.likelihood.logp(mixture.drawn([*seed, stream]))
        total = np.logaddexp(total, np.fmax(logp, -np.inf))
    return total - np.log(EFFECTS_AVERAGED)


def _random(likelihood: Likelihood, arguments: Arguments, seed: int, batch: int) -> np.ndarray:
    if "se" in arguments and np.isnan(arguments["se"]).any():
        raise DataError(
            "A new outcome needs its standard error. Add that column, or use expected()."
        )
    if "residual" in arguments:
        return series.outcomes(likelihood, arguments, [seed, batch, 6])
    drawn = likelihood.random(arguments, seed, batch)
    if "floor" not in arguments:
        return drawn
    bounds = arguments["floor"], arguments["ceiling"]
    return draw_within(likelihood, arguments, drawn, *bounds, [seed, batch, 2])


def _completed(likelihood: Likelihood, arguments: Arguments, seed: list[int]) -> np.ndarray:
    y, censored = arguments["y"], arguments.get("censored", np.zeros(1)) > 0
    if "tied_since" in arguments:  # The density is nearly uniform between tied times.
        since = np.where(np.isfinite(arguments["tied_since"]), arguments["tied_since"], y)
        y = y - (y - since) * np.random.default_rng(seed).uniform(size=arguments["mu"].shape)
    if not censored.any():
        return y
    drawn = likelihood.random(arguments, [*seed, 1])
    low = np.where(censored, arguments["low"], -np.inf)
    high = np.where(censored, arguments["high"], np.inf)
    return np.where(censored, draw_within(likelihood, arguments, drawn, low, high, seed), y)
