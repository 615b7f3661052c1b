"""The model as an ordinary ``pm.Model``."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_glms._lazy import Tensor
from pymc_glms.design.columns import INTERCEPT
from pymc_glms.design.predictor import Predictor
from pymc_glms.families import Value
from pymc_glms.graph.naming import GroupVariables, Names, Variable
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import Call


def build_model(problem: Problem) -> Any:
    """Priors, linear predictors and the likelihood, with every array of the data a ``pm.Data``."""
    names, rows, family = Names(problem), problem.rows, problem.family
    with pm.Model(coords=names.coords | {"obs": range(rows.size)}, model=None) as model:
        arguments: dict[str, Any] = {}
        for name, predictor in problem.layout.predictors.items():
            eta, shift = _linear_predictor(names, predictor)
            arguments[name] = Value(eta, problem.design.specification.link(name))
            if name == "mu" and names.cutpoints:
                arguments["cutpoints"] = _cutpoints(names, names.cutpoints, shift)
        for name, variable in names.constants.items():
            arguments[name] = Value(distribution(names.prior(variable), variable.name))
        if family.support.trials:
            arguments["trials"] = pm.Data(names.fresh("trials"), rows["trials"], dims="obs")
        dims = names.response_dims
        observed = pm.Data(names.fresh(f"{names.response}_observed"), problem.observed, dims=dims)
        family.variable(names.response, arguments, observed=observed, dims=dims)
    return model


def distribution(call: Call, name: str | None = None, **keywords: Any) -> Tensor:
    """A prior as a variable of the enclosing model or, without a name, as a ``.dist``."""
    arguments = {
        k: distribution(v) if isinstance(v, Call) else v for k, v in call.arguments.items()
    }
    arguments = {k: np.float64(v) if isinstance(v, float) else v for k, v in arguments.items()}
    kind = getattr(pm, call.name)
    return kind(name, **arguments, **keywords) if name else kind.dist(**arguments, **keywords)


def _linear_predictor(names: Names, predictor: Predictor) -> tuple[Tensor, Tensor]:
    """The predictor, and what the slopes add to it where every column is at its mean."""
    rows, parameter = names.problem.rows, predictor.parameter
    sloped = [column != INTERCEPT for column in predictor.columns]
    design = None
    if any(sloped):
        labels = [column.name for column in predictor.columns if column != INTERCEPT]
        dim = names.fresh(f"{parameter}_column")
        pm.modelcontext(None).add_coord(dim, labels)
        matrix = np.ascontiguousarray(rows[predictor.design_key][:, sloped])
        design = pm.Data(names.fresh(f"{parameter}_design"), matrix, dims=("obs", dim))
    offset = pm.Data(names.fresh(f"{parameter}_offset"), rows[predictor.offset_key], dims="obs")
    etas, shift = [], 0.0
    for output in range(len(predictor.prefixes)):
        terms, eta = names.terms[parameter, output], offset
        if design is not None:
            slopes = _slopes(names, parameter, terms[predictor.has_intercept :])
            eta, shift = eta + pt.dot(design, slopes), pt.dot(predictor.means[sloped], slopes)
        if predictor.has_intercept:
            intercept = terms[0]
            prior = distribution(names.prior(intercept), intercept.centred or intercept.name)
            eta += pm.Deterministic(intercept.name, prior - shift) if intercept.centred else prior
        for group in names.groups_of(predictor, output):
            eta += _group_term(names, group)
        etas.append(eta)
    return (pt.stack(etas, axis=-1) if predictor.several else etas[0]), shift


def _slopes(names: Names, parameter: str, terms: list[Variable]) -> Tensor:
    r2 = names.problem.r2
    if not r2 or parameter != "mu":
        priors = [
            distribution(names.prior(term), term.name, dims=term.dims or None) for term in terms
        ]
        return pt.concatenate([pt.atleast_1d(prior) for prior in priors])
    covariance = names.problem.r2_covariance
    nu, origin = r2.degrees_of_freedom(len(covariance)), np.zeros(len(covariance))
    scale = np.linalg.inv(covariance) / nu
    slopes = pm.MvStudentT(names.r2_slopes, nu=nu, mu=origin, scale=scale, dims=names.r2_dim)
    for term in terms:
        pm.Deterministic(term.name, slopes[term.positions], dims=term.dims)
    return slopes


def _cutpoints(names: Names, variable: Variable, shift: Tensor) -> Tensor:
    problem, count = names.problem, len(variable.positions)
    if problem.r2:
        slopes = pm.modelcontext(None)[names.r2_slopes]
        latent_sd = pt.sqrt(1 + slopes @ problem.r2_covariance @ slopes)
        shares = pm.Dirichlet(names.r2_shares, np.ones(count + 1), dims=names.label_dim)
        link = problem.design.specification.link("mu")
        centred = latent_sd * link.forward_graph(pt.cumsum(shares)[:-1])
        return pm.Deterministic(variable.name, centred + shift, dims=variable.dims)
    call = names.prior(variable)
    # An initval would give an ordered start too, but compute_log_likelihood refuses such a model.
    centred = pm.CustomDist(
        variable.centred or variable.name,
        dist=lambda size: pt.sort(distribution(call, shape=count)),
        logp=lambda value: pm.logp(distribution(call), value).sum(axis=-1),
        support_point=lambda *_: call.arguments.get("mu", 0.0) + pt.arange(count) - (count - 1) / 2,
        signature="->(threshold)",
        class_name=f"Ordered{call.name}",
        default_transform=pm.distributions.transforms.ordered,
        dims=variable.dims,
    )
    if not variable.centred:
        return centred
    return pm.Deterministic(variable.name, centred + shift, dims=variable.dims)


def _group_term(names: Names, group: GroupVariables) -> Tensor:
    block, rows, dims = group.block, names.problem.rows, group.effects.dims
    sds = [distribution(names.prior(sd), sd.name) for sd in group.sds]
    z = pm.Normal(group.standardised, dims=dims)
    if group.partial:
        unit = distribution(names.partial_prior(group), group.partial, dims=group.partial_dims)
        partial = pt.eye(block.width)[np.tril_indices(block.width, -1)].set(2 * unit - 1)
        rest = 1 - pt.tril(partial, -1) ** 2
        cholesky = partial * pt.sqrt(pt.cumprod(rest, axis=1) / rest)
        for cor, i, j in zip(group.cors, *np.tril_indices(block.width, -1), strict=True):
            pm.Deterministic(cor.name, cholesky[i] @ cholesky[j])
        effects = pm.Deterministic(group.effects.name, z @ cholesky.T * pt.stack(sds), dims=dims)
    else:
        effects = pm.Deterministic(group.effects.name, z * sds[0], dims=dims)
    level = pm.Data(names.fresh(f"{block.term.name}_index"), rows[block.term.level_key], dims="obs")
    if block.term.columns == (INTERCEPT,):
        return effects[level]
    matrix = rows[block.term.design_key] if group.partial else rows[block.term.design_key][:, 0]
    design = pm.Data(names.fresh(f"{block.term.name}_design"), matrix, dims=("obs", *dims[1:]))
    return (effects[level] * design).sum(axis=-1) if group.partial else effects[level] * design
