"""A model's formulas, checked against its family before any data is seen."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from pymc_glms import families
from pymc_glms.design import combinations, missing
from pymc_glms.design.covariance import Covariance, structure_of
from pymc_glms.design.labels import Label
from pymc_glms.design.matrices import Sources
from pymc_glms.design.response import check_left_side
from pymc_glms.design.special import SpecialTerm, variables_in
from pymc_glms.errors import ModelError, first_few, nearest, warn
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.left import LeftSide, parse_left, parse_measured
from pymc_glms.formulas.nonlinear import MISSING, NONLINEAR, plain_name, split_arithmetic
from pymc_glms.formulas.right import Functions, RightSide, Terms, parse_right
from pymc_glms.formulas.text import (
    NAME,
    Invocation,
    as_invocation,
    split_formula,
    split_outside_brackets,
)


@dataclass(frozen=True)
class Specification:
    """Everything about a model but its priors and data.

    Attributes
    ----------
    right_sides
        The text after the tilde, for ``mu`` and each other predictor that has a formula.
    parameters
        The names of a non-linear formula's parameters.
    measured
        For each predictor of ``mi()`` that has a formula, the variable and any standard error.
    zero_or_one
        The family was ``binomial`` with no trials, which is ``bernoulli`` unless the data are
        counts.
    """

    family: Family
    link_name: str
    left: LeftSide
    right_sides: dict[str, str]
    center: bool
    zero_or_one: bool
    parameters: tuple[str, ...] = ()
    measured: dict[str, tuple[Expression, ...]] = field(default_factory=dict)
    matrices: Sources = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        formulas: Sequence[str],
        family: Family,
        link: str | None,
        center: bool,
        nonlinear: bool = False,
        matrices: Sources | None = None,
    ) -> "Specification":
        """Read the main formula and the parameter formulas."""
        (response, main), *others = map(split_formula, formulas)
        binomial = family.support.trials and not family.support.joint
        left = parse_left(response, binomial=binomial, discrete=family.support.discrete)
        one_trial = "trials" not in left.by_row and len(left.outcomes) == 1
        zero_or_one = one_trial and family == families.built_in("binomial")
        if zero_or_one:
            family = families.built_in("bernoulli")
        check_left_side(left, family)
        right_sides, parameters, measured = _by_predictor(main, others, family, nonlinear)
        link_name = family.link(link).name
        specification = cls(
            family, link_name, left, right_sides, bool(center), zero_or_one, parameters, measured
        )
        specification = replace(specification, matrices=matrices or {})
        parsed = specification.parse()
        if family.has_cutpoints and not parsed["mu"].fixed.intercept:
            raise ModelError(
                f"The cutpoints of {family.name} are its intercepts. Remove the '0 +'."
            )
        if family.has_baseline_hazard and not (nonlinear or parsed["mu"].fixed.intercept):
            raise ModelError(
                "The intercept sets the level of the baseline hazard. Remove the '0 +'."
            )
        for parameter, side in parsed.items():
            for call in side.specials:
                SpecialTerm.kinds[call.function].read(call)
                SpecialTerm.kinds[call.function].check(call, family, parameter)
            for kind, call in (structure_of(x.structure) for x in side.brackets if x.structure):
                for name in set(kind.matrices_in(call)) - set(specification.matrices):
                    raise ModelError(
                        f"{call.text} needs the matrix {name!r}. Give the model a labelled "
                        f"DataFrame, as in matrices={{{name!r}: table}}."
                    )
        combinations.refuse_unsupported(family, link_name, left, parsed)
        return specification

    def warn_of_unused_matrices(self, names: Iterable[str]) -> None:
        """For matrices that were just given. One that a changed model inherits may well be idle."""
        brackets = (x for side in self.parse().values() for x in side.brackets if x.structure)
        structures = (structure_of(bracket.structure) for bracket in brackets)
        used = {name for kind, call in structures for name in kind.matrices_in(call)}
        if unused := [name for name in names if name not in used]:
            warn(
                f"No formula uses the matrix {first_few(unused)}, so it has no effect. For groups "
                f"with that covariance, write (1 | gr(g, cov = {unused[0]})); for those "
                f"distances, gp(g, distance = {unused[0]})."
            )

    def parse(
        self, columns: Sequence[str] = (), labels: Sequence[Label] = ()
    ) -> dict[str, RightSide]:
        """The terms for a table with these columns, whose outcome has these labels."""
        parsed = {name: self._parse(name) for name in self.right_sides}
        # An exposure or a grouping, in any of the formulas, has its role, so a dot leaves it out.
        taken = set(self.left.columns)
        for side in parsed.values():
            roles = [*side.offsets, *(x for bracket in side.brackets for x in bracket.group)]
            taken |= {name for x in roles for name in x.columns}
        for parameter, side in parsed.items():
            text = self.right_sides[parameter]
            if side.has_dot and side.role == "measured":
                missing.require_plain_dot(text)
            elif side.has_dot:
                left_out = taken | {*special_columns(side, labels), *self._measured_columns}
                dot = tuple(name for name in columns if name not in left_out)
                parsed[parameter] = self._parse(parameter, dot)
            predictors = {*parsed[parameter].expressions, *variables_in(side.specials)}
            if predictors & set(self.left.outcomes):
                raise ModelError(f"The response cannot also be a predictor, as it is in {text!r}.")
        return parsed | missing.default_formulas(parsed)

    @property
    def _measured_columns(self) -> list[str]:
        return [name for inputs in self.measured.values() for x in inputs for name in x.columns]

    def _parse(self, name: str, dot: tuple[str, ...] = ()) -> RightSide:
        text = self.right_sides[name]
        if name == "mu" and self.parameters:
            curve, calls = _split_residual_terms(text)
            arithmetic, inputs = split_arithmetic(curve, self.parameters)
            terms = Terms(self.family.has_cutpoints, ())
            return RightSide(terms, specials=calls, arithmetic=arithmetic, inputs=inputs)
        side = parse_right(text, Functions(tuple(SpecialTerm.kinds), tuple(Covariance.kinds)), dot)
        if name in self.measured:
            return replace(side, inputs=self.measured[name], role="measured")
        if name in (NONLINEAR + x for x in self.parameters):
            return replace(side, fixed=replace(side.fixed, centred=False), role="nonlinear")
        return side


def _split_residual_terms(text: str) -> tuple[str, tuple[Invocation, ...]]:
    """A curve, and any term such as ``ar(time)`` that is added to it."""
    joining = [name for name, kind in SpecialTerm.kinds.items() if kind.joins_rows]
    curve, calls = [], []
    for summand in split_outside_brackets(text, "+"):
        if (call := as_invocation(summand)) and call.function in joining:
            calls.append(call)
        else:
            curve.append(summand)
    return "+".join(curve).strip() or text, tuple(calls)


def _by_predictor(
    main: str, others: Sequence[tuple[str, str]], family: Family, nonlinear: bool
) -> tuple[dict[str, str], tuple[str, ...], dict[str, tuple[Expression, ...]]]:
    """Each right side by its key, the non-linear parameters, and what ``mi()`` measures."""
    own, found, measured = [x.name for x in family.parameters[1:]], {"mu": main}, {}
    for left, text in others:
        if "|" in left:
            inputs = parse_measured(left)
            names = [MISSING + inputs[0].text]
            measured[names[0]] = inputs
        else:
            names = [_predictor(x.strip(), own, family, nonlinear) for x in left.split("+")]
        for name in names:
            if name in found:
                raise ModelError(f"{plain_name(name)!r} has two formulas.")
            found[name] = text
    in_curve = [name for name in found if name not in ("mu", *own, *measured)]
    if nonlinear and not in_curve:
        raise ModelError("A non-linear formula needs a formula for each parameter, as in 'a ~ 1'.")
    ordered = {name: found[name] for name in ("mu", *in_curve, *own, *found) if name in found}
    return ordered, tuple(map(plain_name, in_curve)), measured


def _predictor(name: str, own: Sequence[str], family: Family, nonlinear: bool) -> str:
    if name in own:
        return name
    if nonlinear and re.fullmatch(NAME, name) and name != "mu":
        return NONLINEAR + name
    hint = nearest(name, own) if own else "It has none besides the main one."
    raise ModelError(
        f"{family.name} has no parameter {name!r} to give a formula. {hint} For a parameter of "
        "your own in the main formula, give nonlinear=True."
    )


def special_columns(side: RightSide, labels: Sequence[Label]) -> list[str]:
    """The columns that a right side's special terms read."""
    names = []
    for call in side.specials:
        kind = SpecialTerm.kinds[call.function]
        names += [name for x in kind.variables_in(call) for name in kind.columns_needed(x, labels)]
    return names
