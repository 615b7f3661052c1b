"""Law 1, for a family alone. It needs no counterpart in SciPy, so it holds for any new family.

The density has a total of one. The tails, moments and random draws are those of the density.
"""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from internals import Evaluator
from numpy.testing import assert_allclose
from reference import LAWS, Declared
from scipy import special

import pymc_glms as pg
from pymc_glms.families import Family, Value

TRIALS, SIZE = 7, 40_000
TYPICAL = {"real": 0.6, "positive": 4.5, "unit": 0.45}
FAMILIES = {name: pg.families.get(name) for name in pg.families.names()}
every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def evaluated(*tensors):
    with np.errstate(all="ignore"):
        return Evaluator([], [pt.as_tensor(x) for x in tensors])()


def arguments_of(family):
    """A spread in the outcome's units is small, and degrees of freedom are many."""
    given = {x.name: TYPICAL[x.domain] for x in family.parameters}
    given |= {"sigma": 0.5, "nu": 9.0, "trials": TRIALS, "cutpoints": np.array([-0.5, 0.4, 2])}
    given |= {"baseline": np.array([-2.0, -0.5, -2.5]), "knots": np.array([0, 0.6, 2])}
    if family.has_baseline:
        given |= {"mu": np.array([0.2, 0.5, 0.3]), "phi": 10.0}
    return {name: given[name] for name in family.arguments}


def masses_of(family, cuts=()):
    """Outcomes, with the mass that the density gives each. A quadrature's panels end at `cuts`."""
    support, widths = family.support, 1.0
    if support.joint and not support.trials:
        shares, lengths = _panel(0, 1)
        first, split = (x.ravel() for x in np.meshgrid(shares, shares))
        outcomes = np.column_stack([first, (1 - first) * split, (1 - first) * (1 - split)])
        widths = np.outer(lengths, lengths).ravel() * (1 - first)
    elif support.joint:
        counts = itertools.product(range(TRIALS + 1), repeat=3)
        outcomes = np.array([x for x in counts if sum(x) == TRIALS])
    elif support.discrete:
        outcomes = np.arange(400)
    else:
        ends = sorted({support.lower, TYPICAL["real"], min(2, support.upper), *cuts, support.upper})
        outcomes, widths = np.hstack([_panel(*pair) for pair in itertools.pairwise(ends)])
        atoms = [x for x in (support.lower, support.upper) if support.closed and np.isfinite(x)]
        outcomes, widths = np.append(outcomes, atoms), np.append(widths, np.ones(len(atoms)))
    (logp,) = evaluated(pm.logp(family.dist(**arguments_of(family)), outcomes))
    return outcomes, widths * np.exp(logp)


def _panel(start, end):
    nodes, weights = special.roots_legendre(400)
    angles = np.arctan([start, end])
    points = np.tan(angles.mean() + nodes * np.ptp(angles) / 2)
    return points, weights * np.ptp(angles) / 2 * (1 + points**2)


def moments_of(values, masses):
    mean = np.average(values, weights=masses, axis=0)
    return mean, np.average((values - mean) ** 2, weights=masses, axis=0)


@every_family
def test_the_total_is_one_and_the_moments_are_the_densitys(family):
    (outcomes, masses), arguments = masses_of(family), arguments_of(family)
    assert masses.sum() == pytest.approx(1, abs=1e-7)
    mean, variance = evaluated(family.mean(**arguments), family.variance(**arguments))
    values = outcomes[:, None] == np.arange(len(mean)) if family.support.categories else outcomes
    assert_allclose([mean, variance], moments_of(values, masses), rtol=1e-6)


@every_family
def test_random_draws_are_the_densitys(family):
    cuts = [0.1, 0.3, 0.7, 0.9] if family.support.upper == 1 else [0.1, 1, 2, 3, 5, 8]
    outcomes, masses = masses_of(family, cuts)
    dist = family.dist(**arguments_of(family), size=SIZE)
    draws = pm.draw(dist, random_seed=1, mode="FAST_COMPILE")
    for cut in [0, *cuts]:
        gap = np.mean(draws <= cut, axis=0) - masses @ (outcomes <= cut)
        # The Dvoretzky-Kiefer-Wolfowitz bound, for a false alarm once in a million.
        assert np.all(abs(gap) < np.sqrt(np.log(2e6) / (2 * SIZE)))


@every_family
def test_ranges_have_the_densitys_mass_and_moments(family):
    support = family.support
    if type(family).log_tails is Family.log_tails:
        with pytest.raises(pg.ModelError):
            pg.GLM("y | cens(c) ~ 1", family=family)
        return
    low, high = (0.3, 0.6) if support.upper == 1 else (1.0, 4.0)
    outcomes, masses = masses_of(family, (low, high))
    tensors = {name: pt.as_tensor(np.float64(x)) for name, x in arguments_of(family).items()}
    given = {
        name: x if name in ("trials", "baseline", "knots") else Value(x)
        for name, x in tensors.items()
    }
    for start, end in ((low, np.inf), (-np.inf, high), (low, high)):
        ends = [pt.as_tensor(np.float64(x)) if np.isfinite(x) else None for x in (start, end)]
        log, *moments = evaluated(
            family.log_mass(*ends, **given), *family.moments_between(*ends, **given)
        )
        inside = masses * (outcomes > start) * (outcomes <= end)
        assert_allclose(
            [np.exp(log), *moments], [inside.sum(), *moments_of(outcomes, inside)], 1e-5
        )


@pytest.mark.parametrize("name", ["gamma", "zero_inflated_binomial"])
def test_a_family_can_stand_in_for_scipy(name):
    """That is how the other laws meet a family that SciPy lacks."""
    family, y = FAMILIES[name], np.array([1.0, 3.0])
    ours, scipys = Declared(family, **arguments_of(family)), LAWS[name](**arguments_of(family))
    with np.errstate(all="ignore"):
        assert_allclose(ours.logp(y), scipys.logp(y))
        ends = np.array([-np.inf, 0, *y, np.inf])
        assert_allclose(
            [ours.cdf(ends), ours.sf(ends)], [scipys.cdf(ends), scipys.sf(ends)], atol=1e-9
        )
