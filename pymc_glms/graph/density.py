"""The log posterior as a graph in which data, prior values and every size are inputs.

It depends on a model's `Structure` alone, so one compiled function serves all models that share it.
Inputs are named. A *parameter* input is a window on the unconstrained vector; the rest are data.
"""

from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import pytensor.tensor as pt
from pytensor.graph import ancestors

from pymc_glms._lazy import Tensor
from pymc_glms.families import Family, Value
from pymc_glms.families.links import Link
from pymc_glms.families.numerics import log1p_exp_minus_abs, softplus
from pymc_glms.graph.group_effects import group_effects
from pymc_glms.graph.problem import Problem
from pymc_glms.graph.product import Product
from pymc_glms.priors import Kernel


class GroupShape(NamedTuple):
    """What the graph must know of a group term."""

    parameter: str
    output: int
    width: int


@dataclass(frozen=True)
class Structure:
    """What two models must have in common to share a compiled function."""

    family: Family
    links: tuple[tuple[str, Link], ...]
    with_formula: tuple[str, ...]
    several_predictors: bool
    several_outcomes: bool
    r2: bool
    groups: tuple[GroupShape, ...]

    @classmethod
    def of(cls, problem: Problem) -> "Structure":
        """The structure of a bound model."""
        design = problem.design
        return cls(
            design.family,
            tuple((p.name, design.specification.link(p.name)) for p in design.family.parameters),
            tuple(design.predictors),
            design.predictors["mu"].several,
            design.response.several,
            problem.r2 is not None,
            tuple(
                GroupShape(b.predictor.parameter, b.output, b.width) for b in problem.layout.blocks
            ),
        )


@dataclass
class Density:
    """The graph.

    Attributes
    ----------
    logp
        One block of rows' log likelihood, plus the block's ``share`` of the log prior.
    values
        For some parameter inputs, the constrained values that belong in the same window.
    """

    logp: Tensor = None
    parameters: dict[str, Tensor] = field(default_factory=dict)
    data: dict[str, Tensor] = field(default_factory=dict)
    values: dict[str, Tensor] = field(default_factory=dict)

    def parameter(self, name: str, shape: tuple[int | None, ...] = (None,)) -> Tensor:
        """A window on the unconstrained vector. A scalar has shape (1,)."""
        return self.parameters.setdefault(name, pt.tensor(name, shape=shape, dtype="float64"))

    def given(
        self, name: str, shape: tuple[int | None, ...] = (None,), dtype: str = "float64"
    ) -> Tensor:
        """A data input."""
        return self.data.setdefault(name, pt.tensor(name, shape=shape, dtype=dtype))


def log_posterior(structure: Structure) -> Density:
    """Build the graph, up to a constant."""
    graph = Density()
    priors = [_scalar_priors(graph)]
    extras = {}
    if structure.family.has_cutpoints:
        extras["cutpoints"], prior = _cutpoints(graph, structure)
        priors.append(prior)
    arguments: dict[str, Any] = {}
    for name, link in structure.links:
        if name in structure.with_formula:
            eta, group_priors = _linear_predictor(graph, structure, name, extras.get("cutpoints"))
            arguments[name] = Value(eta, link)
            priors += group_priors
        else:
            arguments[name] = Value(graph.parameter(name, (1,)), link)
    likelihood = _likelihood(graph, structure, arguments | extras)
    graph.logp = likelihood + graph.given("share", (1,))[0] * reduce(add, priors)
    return graph


def _whole_line_kernel(graph: Density, name: str, x: Tensor) -> Tensor:
    weight = {field: graph.given(f"{name}.{field}") for field in Kernel._fields[:5]}
    z = (x - weight["location"]) / weight["scale"]
    logistic = pt.switch(z > 0, z, -z) + 2 * log1p_exp_minus_abs(z)
    return (
        -weight["square"] * pt.sqr(z)
        - weight["log_square"] * pt.log1p(pt.sqr(z))
        - weight["logistic"] * logistic
    )


def _scalar_priors(graph: Density) -> Tensor:
    """Every coefficient, constant and sd. The Jacobians are folded into the kernels' weights."""
    raw = graph.parameter("scalars")
    bounded, unit = graph.given("scalars.bounded"), graph.given("scalars.unit")
    log_odds = bounded * raw
    log1m = -unit * softplus(log_odds)
    log = log_odds + log1m
    x = graph.values["scalars"] = pt.switch(bounded > 0, pt.exp(log), raw)
    return pt.sum(
        _whole_line_kernel(graph, "scalars", x)
        + graph.given("scalars.log") * log
        + graph.given("scalars.log1m") * log1m
        - graph.given("scalars.linear") * x
        - graph.given("scalars.reciprocal") * pt.exp(-log)
    )


def _cutpoints(graph: Density, structure: Structure) -> tuple[Tensor, Tensor]:
    raw, is_gap = graph.parameter("cutpoints"), graph.given("cutpoints.is_gap")
    log_gaps = is_gap * raw
    cutpoints = graph.values["cutpoints"] = pt.cumsum(pt.switch(is_gap > 0, pt.exp(log_gaps), raw))
    if not structure.r2:
        return cutpoints, pt.sum(_whole_line_kernel(graph, "cutpoints", cutpoints) + log_gaps)
    # Under R2 the slopes are multivariate t, and Dirichlet(1) shares make the cutpoints sorted
    # draws from the latent error's distribution, stretched by the latent sd.
    slopes = graph.parameter("mu")
    explained = pt.sum(slopes * Product(True)(graph.given("r2.covariance", (None, None)), slopes))
    log_sd = 0.5 * pt.log1p(explained)
    link = dict(structure.links)["mu"]
    given_slopes = pt.sum(link.log_slope(cutpoints * pt.exp(-log_sd)) + log_gaps)
    return cutpoints, given_slopes - graph.given("r2.power", (1,))[0] * log_sd


def _linear_predictor(
    graph: Density, structure: Structure, name: str, cutpoints: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    several = name == "mu" and structure.several_predictors
    coefficients = graph.parameter(name, (None, None) if several else (None,))
    # The design is held as (column, row), which is the quick way round for tall data.
    design = graph.given(f"{name}.design", (None, None))
    products = pt.dot(coefficients, design) if several else Product(True)(design, coefficients)
    eta = products + graph.given(f"{name}.offset")
    priors = []
    for position, group in enumerate(structure.groups):
        if group.parameter == name:
            so_far = eta[group.output] if several else eta
            if cutpoints is not None:
                so_far = so_far - cutpoints.mean()
            contribution, prior = group_effects(graph, f"group{position}", group.width, so_far)
            eta = eta[group.output].inc(contribution) if several else eta + contribution
            priors.append(prior)
    return (eta.T if several else eta), priors


def _likelihood(graph: Density, structure: Structure, arguments: dict[str, Any]) -> Tensor:
    """The weighted sum over rows, with each term of the logp evaluated as seldom as it can be."""
    tensors = {name: getattr(given, "eta", given) for name, given in arguments.items()}
    by_row = {tensors[name] for name in structure.with_formula}
    unknowns = set(tensors.values())

    def terms(table: str) -> list[Tensor]:
        y = graph.given(f"{table}.y", (None, None) if structure.several_outcomes else (None,))
        trials = (
            {"trials": graph.given(f"{table}.trials")} if structure.family.support.trials else {}
        )
        return _summands(structure.family.logp(y, **arguments, **trials), unknowns)

    repeats = structure.family.support.discrete and not structure.several_outcomes
    kept: dict[str, list[Tensor]] = {"rows": [], "distinct": []}
    for per_row, per_distinct in zip(terms("rows"), terms("distinct"), strict=True):
        needs = unknowns.intersection(ancestors([per_row], blockers=unknowns))
        if needs and repeats and not needs & by_row:
            kept["distinct"].append(per_distinct)
        elif needs:
            kept["rows"].append(per_row)
    totals = []
    for table, summands in kept.items():
        if summands:
            logp, weights = reduce(add, summands), graph.given(f"{table}.weight")
            totals.append(pt.sum((weights[:, None] if logp.ndim == 2 else weights) * logp))
    return reduce(add, totals)


def _summands(total: Tensor, whole: set[Tensor]) -> list[Tensor]:
    """The terms of a sum. A linear predictor is a sum too, and must stay `whole`."""
    op = total.owner.op if total.owner and total not in whole else None
    if op == pt.add:
        return [term for part in total.owner.inputs for term in _summands(part, whole)]
    if op == pt.sub:
        first, second = (_summands(part, whole) for part in total.owner.inputs)
        return first + [-term for term in second]
    return [total]
