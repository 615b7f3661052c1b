"""A model's formulas, checked against its family before any data is seen."""

from collections.abc import Sequence
from dataclasses import dataclass

from pymc_glms.design.response import check_left_side
from pymc_glms.errors import ModelError, nearest
from pymc_glms.families import Family
from pymc_glms.families.links import Link
from pymc_glms.formulas.parse import (
    LeftSide,
    RightSide,
    has_dot,
    parse_left,
    parse_right,
    split_formula,
)


@dataclass(frozen=True)
class Specification:
    """Everything about a model but its priors and data.

    Attributes
    ----------
    right_sides
        The text after the tilde, for ``mu`` and each other parameter that has a formula.
    """

    family: Family
    link_name: str
    left: LeftSide
    right_sides: dict[str, str]
    center: bool

    @classmethod
    def of(
        cls, formulas: Sequence[str], family: Family, link: str | None, center: bool
    ) -> "Specification":
        """Read the main formula and the parameter formulas."""
        (response, main), *others = map(split_formula, formulas)
        left = parse_left(response)
        check_left_side(left, family)
        right_sides = {"mu": main}
        valid = [parameter.name for parameter in family.parameters[1:]]
        for name, text in others:
            if name not in valid:
                hint = nearest(name, valid) if valid else "It has none besides the main one."
                raise ModelError(
                    f"{family.name} has no parameter {name!r} to give a formula. {hint}"
                )
            if name in right_sides:
                raise ModelError(f"{name!r} has two formulas.")
            right_sides[name] = text
        in_order = {p.name: right_sides[p.name] for p in family.parameters if p.name in right_sides}
        specification = cls(family, family.link(link).name, left, in_order, bool(center))
        main_terms = specification.parse(["?"])["mu"].fixed
        if family.has_cutpoints and not main_terms.intercept:
            raise ModelError(
                f"The cutpoints of {family.name} are its intercepts. Remove the '0 +'."
            )
        return specification

    @property
    def has_dot(self) -> bool:
        """Whether the terms depend on which columns the table has."""
        return any(map(has_dot, self.right_sides.values()))

    def link(self, parameter: str) -> Link:
        """The link of a parameter."""
        if parameter == "mu":
            return self.family.link(self.link_name)
        return next(p.links[0] for p in self.family.parameters if p.name == parameter)

    def parse(self, columns: Sequence[str]) -> dict[str, RightSide]:
        """The terms for a table with these columns."""
        parsed = {}
        for parameter, text in self.right_sides.items():
            named = parse_right(text)
            # An exposure or a grouping already has its role, so the dot leaves it out.
            roles = [*named.offsets, *(x for bracket in named.brackets for x in bracket.group)]
            taken = {*self.left.columns, *(name for x in roles for name in x.columns)}
            dot = tuple(name for name in columns if name not in taken) if has_dot(text) else ()
            parsed[parameter] = parse_right(text, dot)
            if set(self.left.outcomes) & set(parsed[parameter].expressions):
                raise ModelError(f"The response cannot also be a predictor, as it is in {text!r}.")
        return parsed
