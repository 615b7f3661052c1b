"""The Bambi model with the same posterior.

Plain columns keep their names. Whatever formulae might read differently, such as arithmetic or an
interaction of factors, is handed over as a ready-made column.
"""

import re
import warnings
from collections import defaultdict
from typing import Any

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from pymc_glms.design import by_row
from pymc_glms.design.columns import Column
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import Call, Constant
from pymc_glms.errors import ModelError
from pymc_glms.export.source import Identifiers
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import CENSORING_CODES
from pymc_glms.formulas.right import Term, term_name
from pymc_glms.problem.problem import Problem

_RESERVED = "Intercept alpha chain draw kappa log mu nu offset p psi sigma threshold"
_SYMMETRIC = ("Normal", "StudentT", "Logistic", "Laplace", "Cauchy", "Flat")


def to_bambi(problem: Problem, frame: pd.DataFrame) -> Any:
    """Translate a bound model, or say what Bambi lacks."""
    translator = BambiTranslator(problem, frame)
    for part in problem.parts:
        part.bambi(translator)
    return translator.model()


def _lacks_in_the_likelihood(problem: Problem) -> list[str]:
    family, response, rows = problem.family, problem.design.response, problem.rows
    has_ranges = response.is_censored or response.is_truncated
    main = problem.design.predictors["mu"]
    is_plain = family.support.measure == "density"
    lacks = {
        f"no {family.name} family with these parameters": family.bambi is None,
        f"no {family.name} family with several responses": response.several
        and not family.support.joint,
        "no way to keep a category that is never seen": family.support.categories
        and len(np.unique(rows["y"])) < len(response.labels),
        "no offset for a choice among categories": family.has_baseline and bool(main.offsets),
        "no ordinal model with an offset and no other term": family.has_cutpoints
        and bool(main.offsets)
        and not (main.columns or main.groups),
        "no weights that also count in the centring of the predictors": "weight" in rows.arrays,
        "no censoring or truncation that treats a tie with the bound as we do": has_ranges
        and not is_plain,
        "no way to both censor and truncate": response.is_censored and response.is_truncated,
        "no censoring to an interval": "until" in response.left.by_row,
    }
    return [what for what, applies in lacks.items() if applies]


class BambiTranslator:
    """Collects the parts' terms and priors under Bambi's names."""

    def __init__(self, problem: Problem, frame: pd.DataFrame) -> None:
        self.problem, self.rows = problem, problem.rows
        self._family, self._renamed = problem.family.bambi or ("", {})
        self._variables = Variables(Table(frame), problem.design.learned, fitting=False)
        self._identifiers = Identifiers(_RESERVED.split())
        self._lacks = _lacks_in_the_likelihood(problem)
        self._columns: dict[str, Any] = {}
        self._spelt: dict[Any, str] = {}
        self._calls: dict[tuple[str, str], Call] = {}
        self._terms: dict[str, dict[str, Any]] = defaultdict(dict)
        self._priors = {k: v for k, v in self._renamed.items() if k not in problem.family.arguments}
        self._potentials: list[Any] | None = None

    def lacks(self, what: str) -> None:
        self._lacks.append(what)

    def column(self, column: Column, values: np.ndarray) -> str:
        if not column.levels:
            return ":".join(map(self._numeric, column.variables))
        return self._add(column, column.name, values)

    def factor(self, variable: Expression) -> str:
        levels = self.problem.design.learned.levels[variable]
        return self._labels((variable,), self._variables.codes(variable), levels)

    def grouping(self, term: GroupTerm) -> str:
        return self._labels(term.factors, self.rows[term.level_key], term.levels)

    def term(self, parameter: str, name: str, prior: Call, *, varying: bool = False) -> None:
        if self._calls.setdefault((parameter, name), prior) != prior:
            self.lacks("no way to give each category's coefficient its own prior")
        if varying:
            self._terms[parameter][name] = bambi.Prior("Normal", mu=0, sigma=_prior(prior))
        else:
            self._terms[parameter][name] = _prior(self._mirrored(parameter, prior))

    def constant(self, parameter: str, prior: Call) -> None:
        self._priors[self._renamed.get(parameter, parameter)] = _prior(
            self._mirrored(parameter, prior)
        )

    def thresholds(self, prior: Call, start: np.ndarray, *, ordered: bool) -> None:
        """Bambi does not centre an ordinal model, so a potential puts the prior where ours is."""
        predictor, slopes = self.problem.design.predictors["mu"], list(self._terms["mu"])
        order = (
            {"transform": pm.distributions.transforms.ordered, "initval": start} if ordered else {}
        )
        if not predictor.is_centred and prior.name != "MvStudentT":
            self._priors["threshold"] = bambi.Prior(prior.name, **prior.arguments, **order)
            return

        def centred_prior(thresholds: Any, *coefficients: Any) -> Any:
            flat = pt.concatenate([pt.zeros(0), *map(pt.atleast_1d, coefficients)])
            return pm.logp(
                prior.build(), thresholds - pt.dot(np.array(predictor.means), flat)
            ).sum()

        self._priors["threshold"] = bambi.Prior("Flat", **order)
        self._potentials = [(("threshold", *slopes), centred_prior)]

    def model(self) -> Any:
        """The ``bambi.Model``, once every part has had its say."""
        if any(isinstance(x, Constant) for x in self.problem.layout.priors.values()):
            self.lacks("no Constant prior")
        if self._lacks:
            raise ModelError(f"Bambi has {', and '.join(dict.fromkeys(self._lacks))}.")
        design, family = self.problem.design, self.problem.family
        links = {name: "identity" if name == "threshold" else "log" for name in self._priors}
        formulas, priors = [], dict(self._priors)
        for name in (parameter.name for parameter in family.parameters):
            theirs = self._renamed.get(name, name)
            links[theirs] = "softmax" if family.has_baseline else design.link(name).name
            if predictor := design.predictors.get(name):
                formulas.append(
                    f"{self._response() if name == 'mu' else theirs} ~ "
                    f"{self._right_side(predictor)}"
                )
                priors |= self._terms[name] if name == "mu" else {theirs: self._terms[name]}
        centred = {
            x.is_centred for x in design.predictors.values() if x.has_intercept and x.columns[1:]
        }
        if len(centred) > 1:
            raise ModelError(
                "Bambi has no way to centre the predictors of one formula and not another's."
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The intercept is omitted in ordinal families")
            return bambi.Model(
                bambi.Formula(*formulas),
                pd.DataFrame(self._columns),
                family=self._family,
                # By name, Bambi takes only some links for each family.
                link={name: bambi.Link(link) for name, link in links.items()},
                priors=priors,
                potentials=self._potentials,
                auto_scale=False,
                center_predictors=centred != {False},
            )

    def _mirrored(self, parameter: str, prior: Call) -> Call:
        """Bambi's psi is one minus the chance of a zero, so its coefficients change sign."""
        name, arguments = prior
        if self._renamed.get(parameter) != "psi":
            return prior
        if name == "Beta":
            return Call(name, {"alpha": arguments["beta"], "beta": arguments["alpha"]})
        if name == "Uniform":
            end = 0.0 if parameter in self.problem.design.predictors else 1.0
            lower, upper = (end - np.array(arguments[key]) for key in ("upper", "lower"))
            return Call(name, {"lower": lower, "upper": upper})
        if name not in _SYMMETRIC:
            self.lacks(f"no mirror image of a {name} prior, which its psi would need")
        return Call(
            name,
            {k: 0.0 - np.array(v) if k in ("mu", "alpha") else v for k, v in arguments.items()},
        )

    def _right_side(self, predictor: Predictor) -> str:
        terms = ["1" if predictor.has_constant else "0"]
        for name in self._terms[predictor.parameter]:
            if "|" in name:
                terms.append(f"({name})" if name.startswith("1|") else f"(0 + {name})")
            elif name != "Intercept":
                terms.append(name)
        flipped, key = self._renamed.get(predictor.parameter) == "psi", predictor.offset_key
        if len(predictor.offsets) == 1 and not flipped:
            terms.append(f"offset({self._numeric(predictor.offsets[0])})")
        elif predictor.offsets:
            terms.append(
                f"offset({self._add(key, key, -self.rows[key] if flipped else self.rows[key])})"
            )
        return " + ".join(terms)

    def _add(self, key: Any, wanted: str, values: Any) -> str:
        if key not in self._spelt:
            self._spelt[key] = self._identifiers.fresh(wanted.encode("ascii", "replace").decode())
            self._columns[self._spelt[key]] = values
        return self._spelt[key]

    def _numeric(self, expression: Expression) -> str:
        if re.fullmatch(r"log\(_0\)|_0", expression.source):
            name = expression.columns[0]
            return expression.source.replace(
                "_0", self._add(name, name, self._variables.table.numbers(name))
            )
        return self._add(expression, expression.text, self._variables.numbers(expression))

    def _labels(self, variables: Term, codes: np.ndarray, levels: Any) -> str:
        name, labels = term_name(variables), pd.Index(map(str, levels))
        if len(variables) == 1 and variables[0].column:
            # Bambi knows a label in new data only if it is the very value: 1, and not "1".
            name, first_rows = variables[0].column, np.unique(codes, return_index=True)[1]
            if len(first_rows) == len(levels):
                labels = pd.Index(self._variables.table.series(name).iloc[first_rows].tolist())
        # formulae sorts the levels of anything but an ordered Categorical.
        column = pd.Categorical.from_codes(codes.astype(int), labels, ordered=True)
        return self._add((name, tuple(levels)), name, column)

    def _response(self) -> str:
        response, rows = self.problem.design.response, self.rows
        support, outcomes = self.problem.family.support, response.left.outcomes
        if support.categories:
            return self._labels(outcomes, rows["y"], response.labels)
        if not support.discrete:
            return self._with_ranges(self._numeric(outcomes[0]))
        counts = rows["y"].reshape(rows.size, -1).T.astype(np.int64)
        names = [self._add(("y", x), x.text, y) for x, y in zip(outcomes, counts, strict=True)]
        if support.joint:
            return f"counts({', '.join(names)})"
        if not support.trials:
            return names[0]
        trials = getattr(response.left.by_row["trials"], "text", "trials")
        return f"p({names[0]}, {self._add(('n',), trials, rows['trials'].astype(np.int64))})"

    def _with_ranges(self, outcome: str) -> str:
        response, rows = self.problem.design.response, self.rows
        if response.is_censored:
            words = {code: word for word, code in CENSORING_CODES.items()}
            status = [
                words[int(code)] for code in by_row.censoring_codes(response.left, self._variables)
            ]
            column = self._add(("status",), "status", pd.Categorical(status))
            return f"censored({outcome}, {column})"
        if response.is_truncated:
            ends = (("lb", "floor"), ("ub", "ceiling"))
            bounds = [
                f", {name}={self._add((name,), name, rows[key])}"
                for name, key in ends
                if np.isfinite(rows[key]).any()
            ]
            return f"truncated({outcome}{''.join(bounds)})" if bounds else outcome
        return outcome


def _prior(call: Call) -> Any:
    if call.name == "Truncated":
        return bambi.Prior("Truncated", dist=lambda name, **more: call.build(name, **more))
    return bambi.Prior(
        call.name, **{name: np.array(value) for name, value in call.arguments.items()}
    )
