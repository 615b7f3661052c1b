"""A model as the PyMC that one would write by hand, with the variable names of ``build()``."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms.design.predictor import Predictor
from pymc_glms.distributions import RANGES, Call
from pymc_glms.export.code_data import DataLines
from pymc_glms.export.code_likelihood import likelihood_lines
from pymc_glms.export.rounding import rounded
from pymc_glms.export.source import Identifiers, wrapped
from pymc_glms.export.stand_ins import SUM, Source, literal
from pymc_glms.families.links import Link
from pymc_glms.formulas.expressions import Expression, apply_function
from pymc_glms.formulas.nonlinear import compute, plain_name
from pymc_glms.parts.shared.block import Channel
from pymc_glms.parts.shared.forms import Builder, DataSource
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.shared.names import Variable
from pymc_glms.problem.problem import Problem

_MODULES = {"np": "numpy", "pd": "pandas", "pm": "pymc", "pt": "pytensor.tensor"}
_PYMC_FUNCTIONS = {
    "Phi": "pm.math.invprobit",
    "inv_logit": "pm.math.invlogit",
    "logit": "pm.math.logit",
}
# The code may define these, so no variable takes their names.
_COPIED_FUNCTIONS = (
    *("poly", "powers", "bs", "ns", "spline_columns"),
    *("log_mass", "tied_since", "previous_rows", "in_seconds", "kalman_filter"),
)
_CENTRED_INTERCEPT = (
    "# The intercept's prior applies where every predictor is at its mean.",
    "# Subtracting the mean effect gives the intercept where they are all zero.",
)
_CENTRED_CUTPOINTS = (
    "# The cutpoints' prior applies where every predictor is at its mean.",
    "# Adding the mean effect gives the cutpoints where they are all zero.",
)


def write_code(problem: Problem, frame: pd.DataFrame) -> str:
    """Source that defines ``build(data)``."""
    builder = SourceBuilder(problem, frame)
    for part in problem.parts:
        part.pymc(builder)
    data, priors = builder.data_lines, builder.take_lines()
    arguments = builder.linear_predictors()
    predictors = builder.take_lines()
    likelihood = likelihood_lines(problem, data, arguments)
    model = ["# Priors", *priors, "# Linear predictor", *predictors, "# Likelihood", *likelihood]
    coords = "".join(
        f", {literal(dim)}: {data.coordinate(dim, labels)}"
        for dim, labels in problem.names.coords.items()
        if any(literal(dim) in line for line in model)
    )
    before = [*data.lines, f'coords = {{"obs": range(len(data)){coords}}}']
    body = [
        *(x for line in before for x in wrapped(line, 4)),
        "with pm.Model(coords=coords) as model:",
        *(f"    {x}" for line in model for x in wrapped(line, 8)),
        "return model",
    ]
    definitions = [
        *data.functions.values(),
        "\n".join(["def build(data):", *(f"    {x}" for x in body), ""]),
    ]
    definitions += data.constants.values()
    used = "".join(definitions)
    imports = "".join(
        f"import {module} as {alias}\n" for alias, module in _MODULES.items() if f"{alias}." in used
    )
    return "\n\n".join([imports, *definitions])


class SourceBuilder(Builder):
    """The `Builder` whose values are stand-ins that record their own source."""

    pm, pt, np = Source("pm"), Source("pt"), Source("np")

    def __init__(self, problem: Problem, frame: pd.DataFrame) -> None:
        self.problem = problem
        self.made: dict[Any, Any] = {}
        self._identifiers = Identifiers.for_python()
        for function in _COPIED_FUNCTIONS:
            self._identifiers.fresh(function)
        self._reserved = {name: self._identifiers.fresh(name) for name in problem.family.arguments}
        self.data_lines = DataLines(problem.design, frame, self._identifiers)
        self._lines: list[str] = []
        self._summands: dict[Channel, list[Source]] = defaultdict(list)
        self._shared: dict[str, Source] = {}
        # These would otherwise have the same names as their columns.
        self._slopes = {
            x.name
            for x in problem.variables
            if x.columns and x.name == x.columns[0].term != "Intercept"
        }

    def take_lines(self) -> list[str]:
        """The lines so far."""
        lines, self._lines = self._lines, []
        return lines

    def random(self, name: str, call: Call, dims: tuple[str, ...] = (), **more: Any) -> Source:
        value = getattr(self.pm, call.name)(name, **rounded(call).arguments, **more, **_dims(dims))
        return self.let(f"b_{name}" if name in self._slopes else name, value)

    def ordered(
        self, name: str, call: Call, dims: tuple[str, ...], start: Any, bounds: tuple[float, float]
    ) -> Source:
        transforms = self.pm.distributions.transforms
        if bounds == RANGES["real"]:
            return self.random(
                name, call, dims, transform=transforms.ordered, initval=self.np.arange(len(start))
            )
        lower, upper = (bound if np.isfinite(bound) else None for bound in bounds)
        chain = transforms.Chain(
            [transforms.Interval(lower, upper), transforms.Ordered(ascending=lower is not None)]
        )
        return self.random(name, call, dims, default_transform=chain, initval=start.tolist())

    def keep(self, name: str, value: Source, dims: tuple[str, ...] = ()) -> Source:
        return self.let(name, self.pm.Deterministic(name, value, **_dims(dims)))

    def keep_entries(self, variables: Sequence[Variable], vector: Source) -> None:
        if len(variables) > 2 and not any(variable.dims for variable in variables):
            names = self.let("slope_names", [variable.name for variable in variables])
            self._lines += [
                f"for at, name in enumerate({names.text}):",
                f"    pm.Deterministic(name, {vector.text}[at])",
            ]
            return
        for x in variables:
            self._lines.append(
                self.pm.Deterministic(x.name, vector[x.entries.tolist()], **_dims(x.dims)).text
            )

    def let(self, name: str, value: Any) -> Source:
        is_constant = name in self._reserved and name not in self.problem.design.predictors
        target = self._reserved.pop(name) if is_constant else self._identifiers.fresh(name)
        self._lines.append(f"{target} = {literal(value)}")
        return Source(target)

    def comment(self, text: str) -> None:
        self._lines.append(f"# {text}")

    def data(self, name: str, key: str, source: Callable[[DataSource], str]) -> Source:
        return Source(self.data_lines.define(name.removeprefix("mu."), source(self.data_lines)))

    def constant(self, name: str, array: Any) -> Source:
        return Source(self.data_lines.constant(name, array))

    def design(self, predictor: Predictor) -> Source:
        columns = predictor.columns[predictor.has_intercept :]
        return Source(self.data_lines.define("X", self.data_lines.matrix(columns)))

    def times_columns(self, predictor: Predictor, terms: dict[str, tuple[Variable, Any]]) -> Source:
        return Source(
            " + ".join(self._term(variable, slope.text) for variable, slope in terms.values()), SUM
        )

    def at_means(self, predictor: Predictor, effects: Source, slopes: Sequence[Any]) -> Source:
        explanation = _CENTRED_INTERCEPT if predictor.has_intercept else _CENTRED_CUTPOINTS
        self._lines += [line for line in explanation if line not in self._lines]
        if weights := self.data_lines.weights:
            return self.pt.dot(effects, Source(weights)) / Source(weights).sum()
        return effects.mean()

    def add(self, channel: Channel, summand: Source) -> None:
        self._summands[channel].append(summand)

    def share(self, name: str, value: Source) -> None:
        self._shared[name] = value

    def linear_predictors(self) -> dict[str, str]:
        """Write each parameter from its summands, and name all the family's arguments."""
        design, family = self.problem.design, self.problem.family
        likelihood = self.problem.likelihood
        values, links = dict(self._shared), {}
        for name, predictor in design.predictors.items():
            sums = [self._sum(predictor, output) for output in range(len(predictor.prefixes))]
            values[name] = Source(sums[0], SUM)
            if predictor.several:
                baseline = ["pt.zeros(len(data))"] if family.has_baseline else []
                values[name] = self.let(
                    "eta", Source(f"pt.stack([{', '.join(baseline + sums)}], axis=-1)")
                )
            if name not in family.arguments:
                is_named = sums[0].isidentifier()
                wanted = plain_name(name) + ("_mu" if predictor.role == "measured" else "")
                values[name] = Source(sums[0]) if is_named else self.let(wanted, values[name])
            elif not family.parameter(name).latent:
                links[name] = design.link(name)
        if design.is_nonlinear:
            values["mu"] = _EmptySum("0")
        if self.problem.series:
            values["y"] = Source(self.data_lines.numbers(design.response.left.outcomes[0]))
        row = SourceRow(values, links, self)
        likelihood.finish(row, noise=False)
        for name, logp in row.priors.items():
            weighted = Source(self.data_lines.weights) * logp if self.data_lines.weights else logp
            self._lines.append(self.pm.Potential(name, weighted).text)
        for name in (name for name in design.predictors if name in family.arguments):
            self._lines.append(f"{self._reserved[name]} = {row.natural(name).text}")
            row.values[name] = Source(self._reserved[name])
        for part in likelihood.derived:
            part.add_noise(row)
        return self._reserved | {x: row.values[x].text for x in family.arguments if x in row.values}

    def _sum(self, predictor: Predictor, output: int) -> str:
        summands = [x.text for x in self._summands[predictor.parameter, output]]
        summands += map(self.data_lines.numbers, predictor.offsets)
        only_a_constant = len(summands) == predictor.has_intercept
        if not summands or (only_a_constant and predictor.several):
            summands.append("pt.zeros(len(data))")
        return " + ".join(summands)

    def _term(self, variable: Variable, slope: str) -> str:
        data, first = self.data_lines, variable.columns[0]
        if not variable.dims:
            return f"{slope} * {data.column(first)}"
        if len(first.pieces) == 1 and not first.factors:
            return f"pt.dot({data.basis(first.variables[0])}, {slope})"
        if len(first.levels) == len(first.factors) == 1:
            (factor,), levels = first.factors, [column.levels[0] for column in variable.columns]
            known = list(self.problem.design.learned.levels[factor])
            if levels in (known, known[1:]):
                by_level = slope if levels == known else f"pt.concatenate([[0], {slope}])"
                numeric = [data.numbers(x) for x, level in first.pieces if level is None]
                return " * ".join([f"{by_level}[{data.codes(factor)}]", *numeric])
        columns = data.define(f"{first.term}_columns", data.matrix(variable.columns))
        return f"pt.dot({columns}, {slope})"


class SourceRow(Row):
    """The `Row` whose values record their own source."""

    pt = Source("pt")

    def __init__(
        self, values: dict[str, Source], links: dict[str, Link], builder: SourceBuilder
    ) -> None:
        super().__init__(values, links)
        self._builder = builder

    def natural(self, name: str) -> Source:
        if link := self.links.pop(name, None):
            self.values[name] = Source(link.inverse_code.format(self.values[name].text), SUM)
        return self.values[name]

    def let(self, name: str, value: Any) -> Source:
        return self._builder.let(name, value)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Source:
        return Source(self._builder.data_lines.copied(function))(*arguments)

    def normal_logp(self, value: Any, mean: Any, sd: Any) -> Source:
        return self._builder.pm.logp(self._builder.pm.Normal.dist(mean, sd), value)

    def arithmetic(self, expression: Expression) -> Source:
        return compute(expression, self.values, self.pt, apply=_apply_by_name)


def _apply_by_name(function: str, value: Source, pt: Source) -> Source:
    if function in _PYMC_FUNCTIONS:
        return Source(_PYMC_FUNCTIONS[function])(value)
    return apply_function(function, value, pt)


class _EmptySum(Source):
    """A sum with no terms yet."""

    def __add__(self, other: Source) -> Source:
        return other


def _dims(dims: tuple[str, ...]) -> dict[str, Any]:
    return {"dims": dims[0] if len(dims) == 1 else dims} if dims else {}
