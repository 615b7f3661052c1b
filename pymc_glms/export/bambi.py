"""The Bambi model with the same posterior.

Plain columns keep their names. Whatever formulae might read differently, such as arithmetic or an
interaction of factors, is handed over as a ready-made column.
"""

import re
import warnings
from typing import Any

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pymc_glms.design.columns import Column
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.errors import ModelError
from pymc_glms.export.source import Identifiers
from pymc_glms.formulas.expressions import Expression
from pymc_glms.graph.build import distribution
from pymc_glms.graph.naming import Names, Variable
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import Beta

_RESERVED = (
    "Intercept",
    "alpha",
    "chain",
    "draw",
    "kappa",
    "log",
    "mu",
    "nu",
    "offset",
    "p",
    "psi",
    "sigma",
    "threshold",
)


def to_bambi(problem: Problem, frame: pd.DataFrame) -> Any:
    """Translate a bound model, or say what Bambi lacks."""
    _refuse_inexpressible(problem)
    return _Translator(problem, frame).model()


def _refuse_inexpressible(problem: Problem) -> None:
    family, response = problem.family, problem.design.response
    lacks = {
        f"no {family.name} family": family.bambi is None,
        "no R2 prior": problem.r2 is not None,
        f"no {family.name} family with several responses": response.several
        and not family.support.joint,
        "no correlation between the effects of one group term, and so no LKJ prior": any(
            block.width > 1 for block in problem.layout.blocks
        ),
        "no way to keep a category that is never seen": family.support.categories
        and len(np.unique(problem.rows["y"])) < len(response.labels),
        "no offset for a choice among categories": family.has_baseline
        and bool(problem.design.predictors["mu"].right_side.offsets),
    }
    if missing := [what for what, applies in lacks.items() if applies]:
        raise ModelError(f"Bambi has {', and '.join(missing)}.")


class _Translator:
    def __init__(self, problem: Problem, frame: pd.DataFrame) -> None:
        assert problem.family.bambi
        self.problem, self.names = problem, Names(problem)
        self.family, self.renamed = problem.family.bambi
        self.variables = Variables(Table(frame), problem.design.learned, fitting=False)
        self.identifiers = Identifiers(_RESERVED)
        self.columns: dict[str, Any] = {}
        self._spelt: dict[Any, str] = {}

    def model(self) -> Any:
        problem, specification = self.problem, self.problem.design.specification
        own = problem.family.arguments
        priors = {name: value for name, value in self.renamed.items() if name not in own}
        links = dict.fromkeys(priors, "log")
        formulas, potentials = [], None
        for parameter in problem.family.parameters:
            name, theirs = parameter.name, self.renamed.get(parameter.name, parameter.name)
            links[theirs] = specification.link(name).name
            # Bambi's psi is one minus the chance of the extra zero.
            flipped = theirs == "psi"
            if name in self.names.constants:
                priors[theirs] = self._prior(self.names.constants[name], flipped)
                continue
            terms, named = self._terms(problem.design.predictors[name], flipped)
            formulas.append(f"{self._response() if name == 'mu' else theirs} ~ {' + '.join(terms)}")
            priors |= named if name == "mu" else {theirs: named}
            if name == "mu" and self.names.cutpoints:
                slopes = [term for term in terms if term in named]
                priors["threshold"], potentials = self._thresholds(self.names.cutpoints, slopes)
                links["threshold"] = "identity"
        if problem.family.has_baseline:
            links["p"] = "softmax"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The intercept is omitted in ordinal families")
            return bambi.Model(
                bambi.Formula(*formulas),
                pd.DataFrame(self.columns),
                family=self.family,
                link=links,
                priors=priors,
                potentials=potentials,
                auto_scale=False,
                center_predictors=specification.center,
            )

    def _add(self, key: Any, wanted: str, values: Any) -> str:
        if key not in self._spelt:
            self._spelt[key] = self.identifiers.fresh(wanted.encode("ascii", "replace").decode())
            self.columns[self._spelt[key]] = values
        return self._spelt[key]

    def _numeric(self, expression: Expression) -> str:
        if re.fullmatch(r"log\(_0\)|_0", expression.source):
            name = expression.columns[0]
            return expression.source.replace(
                "_0", self._add(name, name, self.variables.table.numbers(name))
            )
        return self._add(expression, expression.text, self.variables.numbers(expression))

    def _factor(self, name: str, codes: np.ndarray, levels: Any) -> str:
        # formulae sorts the levels of anything but an ordered Categorical.
        labels = tuple(map(str, levels))
        return self._add(
            (name, labels), name, pd.Categorical.from_codes(codes.astype(int), labels, ordered=True)
        )

    def _column(self, column: Column, values: np.ndarray) -> str:
        """A design column as a term: empty for the intercept."""
        if not column.levels:
            return ":".join(self._numeric(expression) for expression, _ in column.parts)
        return self._add(column, column.name, values)

    def _response(self) -> str:
        response, rows = self.problem.design.response, self.problem.rows
        support, outcomes = self.problem.family.support, response.left.outcomes
        if support.categories:
            return self._factor(response.name, rows["y"], response.labels)
        if not support.discrete:
            return self._numeric(outcomes[0])
        counts = rows["y"].reshape(rows.size, -1).T.astype(np.int64)
        names = [self._add(("y", x), x.text, y) for x, y in zip(outcomes, counts, strict=True)]
        if support.joint:
            return f"counts({', '.join(names)})"
        if not support.trials:
            return names[0]
        trials = getattr(response.left.trials, "text", "trials")
        return f"p({names[0]}, {self._add(('n',), trials, rows['trials'].astype(np.int64))})"

    def _terms(self, predictor: Predictor, flipped: bool) -> tuple[list[str], dict[str, Any]]:
        """The terms of a formula, and the priors under Bambi's names for them."""
        rows, priors = self.problem.rows, self._coefficient_priors(predictor, flipped)
        terms = ["1" if predictor.right_side.fixed.intercept else "0"]
        terms += [name for name in priors if name != "Intercept"]
        offsets, key = predictor.right_side.offsets, predictor.offset_key
        if len(offsets) == 1 and not flipped:
            terms.append(f"offset({self._numeric(offsets[0])})")
        elif offsets:
            terms.append(f"offset({self._add(key, key, -rows[key] if flipped else rows[key])})")
        for term in predictor.groups:
            sds = [group.sds[0] for group in self.names.groups if group.block.term is term]
            self._require_alike(len({self.problem.priors[int(sd.positions)] for sd in sds}) == 1)
            group = self._factor(term.name, rows[term.level_key], term.levels)
            effect = self._column(term.columns[0], rows[term.design_key][:, 0])
            terms.append(f"(0 + {effect}|{group})" if effect else f"(1|{group})")
            sigma = self._prior(sds[0], flipped=False)
            priors[f"{effect or 1}|{group}"] = bambi.Prior("Normal", mu=0, sigma=sigma)
        return terms, priors

    def _coefficient_priors(self, predictor: Predictor, flipped: bool) -> dict[str, Any]:
        block = self.problem.layout.coefficients[predictor.parameter]
        own, design = self.problem.priors[block], self.problem.rows[predictor.design_key]
        self._require_alike(own == own[: len(predictor.columns)] * len(predictor.prefixes))
        priors: dict[str, Any] = {}
        for variable in self.names.terms[predictor.parameter, 0]:
            parts = variable.columns[0].parts
            # Without an intercept, formulae is sure to code a factor as we do only if it is first.
            if (
                variable.dims
                and len(parts) == 1
                and (predictor.right_side.fixed.intercept or not priors)
            ):
                x = parts[0][0]
                codes, levels = self.variables.codes(x), self.variables.levels(x)
                priors[self._factor(x.column or x.text, codes, levels)] = self._prior(
                    variable, flipped
                )
                continue
            for column, at in zip(variable.columns, variable.positions.ravel(), strict=True):
                name = self._column(column, design[:, at - block.start]) or "Intercept"
                priors[name] = self._prior(Variable(name, np.array(at)), flipped)
        return priors

    def _require_alike(self, alike: bool) -> None:
        if not alike:
            raise ModelError("Bambi has no way to give each category's coefficient its own prior.")

    def _prior(self, variable: Variable, flipped: bool) -> Any:
        call = self.names.prior(variable)
        if call.name == "Truncated":
            return bambi.Prior(
                "Truncated", dist=lambda name, **more: distribution(call, name, **more)
            )
        arguments = {name: np.array(value) for name, value in call.arguments.items()}
        if flipped and call.name == Beta.__name__:
            arguments = {"alpha": arguments["beta"], "beta": arguments["alpha"]}
        elif flipped and "mu" in arguments:
            arguments["mu"] = 0.0 - arguments["mu"]
        return bambi.Prior(call.name, **arguments)

    def _thresholds(self, cutpoints: Variable, slopes: list[str]) -> tuple[Any, Any]:
        """Bambi does not centre an ordinal model, so a potential puts the prior where ours is."""
        call, predictor = self.names.prior(cutpoints), self.problem.design.predictors["mu"]
        ordered = {
            "transform": pm.distributions.transforms.ordered,
            "initval": np.arange(len(cutpoints.positions), dtype=float),
        }
        if not predictor.is_centred:
            return bambi.Prior(call.name, **call.arguments, **ordered), None

        def centred_prior(thresholds: Any, *coefficients: Any) -> Any:
            shift = pt.dot(
                predictor.means, pt.concatenate([pt.atleast_1d(x) for x in coefficients])
            )
            return pm.logp(distribution(call), thresholds - shift).sum()

        return bambi.Prior("Flat", **ordered), [(("threshold", *slopes), centred_prior)]
