"""A model as the PyMC that one would write by hand, with the variable names of ``build()``."""

import numpy as np
import pandas as pd

from pymc_glms.design.columns import INTERCEPT
from pymc_glms.design.predictor import Predictor
from pymc_glms.errors import ModelError
from pymc_glms.export.code_data import DataLines
from pymc_glms.export.source import Identifiers, keywords, literal, wrapped
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.parse import split_outside_brackets
from pymc_glms.graph.naming import GroupVariables, Names, Variable
from pymc_glms.graph.problem import Problem


def write_code(problem: Problem, frame: pd.DataFrame) -> str:
    """Source that defines ``build(data)``."""
    return _Writer(problem, frame).source()


class _Writer:
    def __init__(self, problem: Problem, frame: pd.DataFrame) -> None:
        self.problem, self.names = problem, Names(problem)
        self.identifiers = Identifiers.for_python()
        self.arguments = {name: self.identifiers.fresh(name) for name in problem.family.arguments}
        self.data = DataLines(problem, frame, self.identifiers)
        self.priors: list[str] = []
        self.predictors: list[str] = []

    def source(self) -> str:
        for predictor in self.problem.layout.predictors.values():
            self._linear_predictor(predictor)
        for name, variable in self.names.constants.items():
            self._prior(variable, self.arguments[name])
        likelihood = self._likelihood()
        model = [
            "# Priors",
            *self.priors,
            "# Linear predictor",
            *self.predictors,
            "# Likelihood",
            *likelihood,
        ]
        coords = [
            f"{literal(dim)}: {self.data.coordinate(labels)}"
            for dim, labels in self.names.coords.items()
            if any(literal(dim) in line for line in model)
        ]
        body = [
            *self.data.lines,
            *wrapped("coords = {", ['"obs": range(len(data))', *coords], ", ", "}", 4),
            "with pm.Model(coords=coords) as model:",
            *(f"    {line}" for line in model),
            "return model",
        ]
        modules = {"np": "numpy", "pd": "pandas", "pm": "pymc", "pt": "pytensor.tensor"}
        imports = [
            f"import {module} as {alias}"
            for alias, module in modules.items()
            if any(f"{alias}." in line for line in body)
        ]
        return "\n".join([*imports, "", "", "def build(data):", *(f"    {x}" for x in body), ""])

    def _call(
        self, target: str, kind: str, name: str, *arguments: str, dims: tuple[str, ...] = ()
    ) -> list[str]:
        named = [f"dims={literal(dims[0] if len(dims) == 1 else dims)}"] if dims else []
        start = f"{target} = pm.{kind}(" if target else f"pm.{kind}("
        return wrapped(start, [literal(name), *arguments, *named], ", ", ")", 8)

    def _prior(self, variable: Variable, target: str, *extra: str) -> str:
        call, name = self.names.prior(variable), variable.centred or variable.name
        self.priors += self._call(
            target, call.name, name, *keywords(call), *extra, dims=variable.dims
        )
        return target

    def _linear_predictor(self, predictor: Predictor) -> None:
        link = self.problem.design.specification.link(predictor.parameter)
        target = self.arguments[predictor.parameter]
        sums = [self._summands(predictor, output) for output in range(len(predictor.prefixes))]
        if predictor.several:
            etas = [" + ".join(summands) for summands in sums]
            baseline = ["pt.zeros(len(data))"] * self.problem.family.has_baseline
            stacked = self.identifiers.fresh("eta")
            start = f"{stacked} = pt.stack(["
            self.predictors += wrapped(start, baseline + etas, ", ", "], axis=-1)", 8)
            self.predictors.append(f"{target} = {link.inverse_code.format(stacked)}")
            return
        latent = predictor.parameter == "mu" and self.problem.family.parameters[0].latent
        before, after = ("{}" if latent else link.inverse_code).split("{}")
        self.predictors += wrapped(f"{target} = {before}", sums[0], " + ", after, 8)

    def _summands(self, predictor: Predictor, output: int) -> list[str]:
        variables = self.names.terms[predictor.parameter, output]
        prefix = predictor.prefixes[output]

        def fresh(name: str) -> str:
            # The categories are numbered, which keeps a line with all the slopes short.
            if predictor.several and self.problem.family.has_baseline:
                name = name.replace(prefix, "", 1).replace("Intercept", "a") + f"_{output + 1}"
            return self.identifiers.fresh(name)

        intercept = variables[0] if predictor.has_intercept else None
        prior = (
            self._prior(intercept, fresh(intercept.centred or intercept.name)) if intercept else ""
        )
        slopes = variables[predictor.has_intercept :]
        main = predictor.parameter == "mu"
        if main and self.problem.r2:
            summands = [self._r2_slopes(predictor)]
        else:
            summands = [self._term(x, self._prior(x, fresh(f"b_{x.name}"))) for x in slopes]
        shift = ""
        if predictor.is_centred:
            effects = fresh(f"{prefix}effects")
            self.predictors += wrapped(f"{effects} = ", summands, " + ", "", 8)
            summands, shift = [effects], f"{effects}.mean()"
        if intercept and intercept.centred:
            reported = fresh(intercept.name)
            self.predictors += self._call(
                reported, "Deterministic", intercept.name, f"{prior} - {shift}"
            )
            prior = reported
        if main and self.names.cutpoints:
            self._cutpoints(self.names.cutpoints, shift)
        summands += map(self.data.numbers, predictor.right_side.offsets)
        for group in self.names.groups_of(predictor, output):
            summands += self._group(group)
        if not summands and (predictor.several or not intercept):
            summands = ["pt.zeros(len(data))"]
        return [prior] * bool(intercept) + summands

    def _term(self, variable: Variable, coefficient: str) -> str:
        first = variable.columns[0]
        if not variable.dims:
            return " * ".join([coefficient, *self.data.column(first)])
        factors = [x for x, level in first.parts if level is not None]
        if len(factors) > 1:
            columns = ", ".join(" * ".join(self.data.column(column)) for column in variable.columns)
            return f"pt.dot(np.column_stack([{columns}]), {coefficient})"
        if self.data.position(factors[0], first.levels[0]):
            coefficient = f"pt.concatenate([[0], {coefficient}])"
        numeric = [self.data.numbers(x) for x, level in first.parts if level is None]
        return " * ".join([f"{coefficient}[{self.data.codes(factors[0])}]", *numeric])

    def _r2_slopes(self, predictor: Predictor) -> str:
        assert self.problem.r2
        design, slopes = self.identifiers.fresh("X"), self.identifiers.fresh("slopes")
        columns = [" * ".join(self.data.column(column)) for column in predictor.columns]
        self.data.lines += wrapped(f"{design} = np.column_stack([", columns, ", ", "])", 4)
        nu, scale = self.identifiers.fresh("nu"), self.identifiers.fresh("scale")
        mean, count = self.problem.r2.mean, len(columns)
        self.priors += [
            f"# A beta prior on R2 with mean {mean:g} is a multivariate t on the slopes.",
            f"{nu} = {count} * (1 - {mean}) / {mean}",
            f"{scale} = np.linalg.inv(np.atleast_2d(np.cov({design}.T))) / {nu}",
        ]
        arguments = f"nu={nu}", f"mu=np.zeros({count})", f"scale={scale}"
        self.priors += self._call(
            slopes, "MvStudentT", self.names.r2_slopes, *arguments, dims=(self.names.r2_dim,)
        )
        for term in self.names.terms["mu", 0]:
            picked = f"{slopes}[{literal(term.positions.tolist())}]"
            self.priors += self._call("", "Deterministic", term.name, picked, dims=term.dims)
        self._r2_effects = f"pt.dot({design}, {slopes})"
        return self._r2_effects

    def _cutpoints(self, variable: Variable, shift: str) -> None:
        target = self.arguments["cutpoints"]
        count = len(variable.positions)
        fresh = self.identifiers.fresh
        if self.problem.r2:
            shares = fresh("shares")
            latent_sd = fresh("latent_sd")
            centred = fresh("cutpoint_centered")
            dims = (self.names.label_dim or "",)
            self.priors += self._call(
                shares, "Dirichlet", self.names.r2_shares, f"a=np.ones({count + 1})", dims=dims
            )
            link = self.problem.design.specification.link("mu")
            quantiles = link.forward_code.format(f"pt.cumsum({shares})[:-1]")
            effects = shift.removesuffix(".mean()") or self._r2_effects
            self.predictors += [
                f"{latent_sd} = pt.sqrt(1 + pt.var({effects}, ddof=1))",
                f"{centred} = {latent_sd} * {quantiles}",
            ]
        else:
            centred = fresh(variable.centred) if variable.centred else target
            ordered = "transform=pm.distributions.transforms.ordered", f"initval=np.arange({count})"
            self._prior(variable, centred, *ordered)
        if centred != target:
            reported = " + ".join(filter(None, (centred, shift)))
            self.predictors += self._call(
                target, "Deterministic", variable.name, reported, dims=variable.dims
            )

    def _group(self, group: GroupVariables) -> list[str]:
        block, dims, fresh = group.block, group.effects.dims, self.identifiers.fresh
        sds = [self._prior(sd, fresh(sd.name)) for sd in group.sds]
        z, effects = fresh(f"z_{block.term.name}"), fresh(f"r_{block.term.name}")
        self.priors += self._call(z, "Normal", group.standardised, dims=dims)
        scaled = f"{z} * {sds[0]}"
        if group.partial:
            scaled = (
                f"{z} @ {self._correlations(group, group.partial)}.T * pt.stack([{', '.join(sds)}])"
            )
        self.priors += self._call(effects, "Deterministic", group.effects.name, scaled, dims=dims)
        index = self.data.group(block.term)
        return [
            " * ".join(
                [f"{effects}[{index}, {at}]" if group.partial else f"{effects}[{index}]"]
                + (self.data.column(column) if column != INTERCEPT else [])
            )
            for at, column in enumerate(block.term.columns)
        ]

    def _correlations(self, group: GroupVariables, name: str) -> str:
        """The lines for an LKJ prior. Gives the name of the correlations' Cholesky factor."""
        width, fresh = group.block.width, self.identifiers.fresh
        unit, cholesky = fresh("unit"), fresh("chol")
        prior = self.problem.priors[group.block.cor.start]
        beta = keywords(self.names.partial_prior(group))
        self.priors.append(
            f"# {prior} makes each partial correlation a beta stretched over (-1, 1)."
        )
        self.priors += self._call(unit, "Beta", name, *beta, dims=group.partial_dims)
        if width == 2:
            cor = fresh("cor")
            self.priors += self._call(cor, "Deterministic", group.cors[0].name, f"2 * {unit} - 1")
            self.priors.append(
                f"{cholesky} = pt.stacklists([[1, 0], [{cor}, pt.sqrt(1 - {cor}**2)]])"
            )
            return cholesky
        partial, rest = fresh("partial"), fresh("rest")
        self.priors += [
            f"{partial} = pt.eye({width})[np.tril_indices({width}, -1)].set(2 * {unit} - 1)",
            f"{rest} = 1 - pt.tril({partial}, -1) ** 2",
            f"{cholesky} = {partial} * pt.sqrt(pt.cumprod({rest}, axis=1) / {rest})",
        ]
        for cor_of, i, j in zip(group.cors, *np.tril_indices(width, -1), strict=True):
            product = f"{cholesky}[{i}] @ {cholesky}[{j}]"
            self.priors += self._call("", "Deterministic", cor_of.name, product)
        return cholesky

    def _likelihood(self) -> list[str]:
        family, response = self.problem.family, self.problem.design.response
        spelling = family.spelling(self.problem.design.specification.link("mu"))
        if spelling is None:
            raise ModelError(f"The family {family.name} does not declare its `pymc` spelling.")
        outcomes, trials = response.left.outcomes, response.left.trials
        if response.several:
            observed = self.identifiers.fresh("counts")
            columns = ", ".join(map(self.data.numbers, outcomes))
            self.data.lines.append(f"{observed} = np.column_stack([{columns}])")
        elif family.support.labels and (family.support.categories or response.labels != (0, 1)):
            observed = self.data.codes(outcomes[0], response.labels)
        else:
            observed = self.data.numbers(outcomes[0])
        arguments = dict(self.arguments)
        if isinstance(trials, Expression):
            arguments["trials"] = self.data.numbers(trials)
        elif family.support.trials:
            arguments["trials"] = f"{observed}.sum(axis=1)" if trials is None else str(trials)
        kind, _, rest = spelling.format(**arguments).partition("(")
        given = [piece.strip() for piece in split_outside_brackets(rest[:-1], ",")]
        return self._call(
            "",
            kind,
            self.names.response,
            *given,
            f"observed={observed}",
            dims=self.names.response_dims,
        )
