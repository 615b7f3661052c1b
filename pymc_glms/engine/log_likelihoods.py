"""The likelihood's terms as PyTensor functions of the linear predictors, for the sampler."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Literal

from pymc_glms._support.lazy import Tensor, pt
from pymc_glms.problem.likelihood import Likelihood

# The density's summands that need a linear predictor; those that need only the outcome and constant
# parameters, and so are the same for equal outcomes; all of them; the mass of a range; or the
# density of the predictors that have a model of their own.
type Kind = Literal["by row", "by outcome", "density", "mass", "predictors"]


def term(likelihood: Likelihood, kind: Kind) -> Callable[..., tuple[Tensor]]:
    """A function for each row's weighted share of a term, without summands of data alone."""

    def function(weight: Tensor, **tensors: Tensor) -> tuple[Tensor]:
        family = likelihood.family
        reads = [name for part in likelihood.derived for name in part.reads]
        for name in (*likelihood.links, *reads) if kind == "by outcome" else ():
            tensors.setdefault(name, weight.type())
        # Several linear predictors are stored one after another, and the family wants them by row.
        tensors = {k: x.T if x.ndim == 2 and k != "y" else x for k, x in tensors.items()}
        if kind == "predictors":
            return (weight * sum(likelihood.logp_of_predictors(tensors).values()),)
        if kind == "mass":
            ends = tensors.get("low"), tensors.get("high")
            return (weight * family.log_mass(*ends, **likelihood.wrap(tensors)),)
        known = {parameter.name for parameter in family.auxiliary if parameter.is_known}
        unknowns = {tensors[name] for name in tensors.keys() & set(likelihood.inputs) - known}
        by_row = {tensors.get(name) for name in (*likelihood.links, *reads)}
        kept: list[Tensor] = [pt.zeros_like(weight) if tensors["y"].ndim == weight.ndim else 0.0]
        for summand in _summands(likelihood.row_logp(tensors), unknowns):
            needs = _needs(summand, unknowns)
            if needs and kind in ("density", "by row" if needs & by_row else "by outcome"):
                kept.append(summand)
        logp = reduce(add, kept[1:] or kept)
        return (weight * (logp.sum(axis=-1) if logp.ndim == 2 else logp),)

    return likelihood.remembered(kind, lambda: function)


def _needs(summand: Tensor, unknowns: set[Tensor]) -> set[Tensor]:
    from pytensor.graph import ancestors

    return unknowns.intersection(ancestors([summand], blockers=unknowns))


def _summands(total: Tensor, whole: set[Tensor]) -> list[Tensor]:
    op = total.owner.op if total.owner and total not in whole else None
    if op == pt.add:
        return [summand for x in total.owner.inputs for summand in _summands(x, whole)]
    if op == pt.sub:
        first, second = (_summands(x, whole) for x in total.owner.inputs)
        return first + [-summand for summand in second]
    return [total]
