"""All that the laws use of the package beyond its public interface."""

import numpy as np
from helpers import flat, problem_of, target_of, variables_of

from pymc_glms._support.graphs import Evaluator
from pymc_glms.api.glm import prepare_fit
from pymc_glms.design.special import SpecialTerm
from pymc_glms.parts.base import Part
from pymc_glms.problem.placeholders import JointPriors
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.geometry import around_mode
from pymc_glms.sampling.mixing import Mixing
from pymc_glms.sampling.settings import Settings

__all__ = ["Evaluator"]

SPECIAL_TERMS = sorted({kind.function for kind in SpecialTerm.kinds.values()})


def kinds_of_part():
    def with_subclasses(kind):
        return {kind}.union(*map(with_subclasses, kind.__subclasses__()))

    return set().union(*map(with_subclasses, Part.kinds))


def parts_of(model):
    return {type(part) for part in problem_of(model).parts}


def baseline_of(fit, table):
    """The knots of cox, and each interval's baseline hazard as (draw, row), from named draws."""
    (part,) = (x for x in fit.record.draws.problem.parts if hasattr(x, "knots"))
    steps, trend = (
        flat(fit.idata.posterior[name]).reshape(len(fit.draws()), -1)
        for name in ("baseline_step", "baseline_trend")
    )
    walk = np.cumulative_sum(steps, axis=-1, include_initial=True)
    logs = part.log_rate + trend[..., None] * part.log_time
    logs += walk[:, part.passed] - walk[:, part.middle]
    stratum = table["strata_level"].to_numpy() * bool(part.term)
    rates = {f"rate{at}": x[:, stratum] for at, x in enumerate(np.exp(logs).transpose(2, 0, 1))}
    knots = np.broadcast_to(part.knots[stratum].T[:, None], (len(rates), *rates["rate0"].shape))
    return rates | {f"knot{at}": x for at, x in enumerate(knots)}


def fit_near_prior_medians(model, shape, spread):
    """A real `Fit`, each of whose draws is the median of a hundred draws from the priors.

    Medians stay in range and in order, are never extreme, and follow any change of units. A
    `spread` below 1 pulls the coefficients nearer still to the middle of their priors.
    """
    job = prepare_fit(model, None, False, Settings(chains=shape[0], draws=shape[1]), seed=1)
    problem, (rng, picker) = problem_of(model), np.random.default_rng(1).spawn(2)
    drawn = problem._from_graphs(JointPriors).draw(400, rng, {})
    pool = problem.to_centred(problem.from_variables(drawn, 400))
    values = np.median(pool[picker.integers(len(pool), size=(*shape, 101))], axis=-2)
    for block in problem.layout.blocks:
        if block.domain == "share":
            values[..., block.at] /= values[..., block.at].sum(axis=-1, keepdims=True)
        elif block.domain == "real":
            values[..., block.at] *= spread
            for at, prior in block.scalar_priors():
                values[..., at] += (1 - spread) * prior.quantile(0.5, "real")
    values, diverging = problem.to_reported(values), np.zeros(shape, dtype=bool)
    samples = Samples(values, {"diverging": diverging}, Mixing.of(values, diverging))
    return job.finish(samples, "A made-up fit")


class SamplersDensity:
    """What the engine samples for "nutpie", and the general path for "pymc".

    At the first guess, effects are merely non-centred. At the mode they are standardised too.
    """

    def __init__(self, model, sampler, *, at_mode):
        self._problem, target = problem_of(model), target_of(model, sampler)
        self.is_engines = type(target.density).__module__.startswith("pymc_glms.engine.")
        if at_mode:
            mode = around_mode(target)
            # A rotation would mix the redundant entries with the others.
            widths = 1 / np.linalg.norm(np.linalg.inv(mode.coordinates.rotation), axis=0)
            # With a parameter for nearly every row, a climb can end in a spike with no digits left.
            is_spike = widths.min() < 1e-6
            target = target.restandardised() if is_spike else mode.moved(rotation=np.diag(widths))
        self._target, self.size, self.evaluate = target, len(target.centre), target.evaluate

    def variables(self, points):
        """The built model's variables at each point."""
        return variables_of(self._problem, self._target.constrain(points))
