"""Features that cannot go together, refused before any data is seen."""

from pymc_glms.design.special import SpecialTerm
from pymc_glms.errors import ModelError
from pymc_glms.families import Family
from pymc_glms.families.continuous import Gaussian, Lognormal, Student
from pymc_glms.formulas.left import LeftSide
from pymc_glms.formulas.nonlinear import NONLINEAR, plain_name
from pymc_glms.formulas.right import RightSide

type Sides = dict[str, RightSide]


def refuse_unsupported(family: Family, link: str, left: LeftSide, sides: Sides) -> None:
    """Say what stands in the way, and what to use."""
    several = family.has_baseline or len(left.outcomes) > 1
    if "se" in left.by_row and not isinstance(family, Gaussian | Student):
        raise ModelError(f"se() needs the family 'gaussian' or 'student', not {family.name}.")
    if left.fixes_sigma and "sigma" in sides:
        raise ModelError(
            "With se(s) there is no sigma to give a formula. Write se(s, sigma = TRUE)."
        )
    if arithmetic := sides["mu"].arithmetic:
        if several:
            raise ModelError("A non-linear formula needs an outcome with one linear predictor.")
        for name in {x for y in sides["mu"].inputs for x in y.columns} & set(sides):
            raise ModelError(
                f"{name!r} is a parameter of {family.name}, so it cannot be used in "
                f"{arithmetic.text!r}. Give yours another name."
            )
    if any(side.role == "measured" for side in sides.values()):
        _refuse_with_mi(family, link, left, sides, several)
    _refuse_with_series(family, link, left, sides)


def stays_normal(family: Family, link: str, left: LeftSide, users: set[str]) -> bool:
    """Whether a normal error in a predictor only widens ``sigma``, if these predictors use it."""
    is_normal = type(family) in (Gaussian, Lognormal) and link == "identity"
    return is_normal and users == {"mu"} and not left.by_row.keys() & {"lb", "ub"}


def _refuse_with_mi(family: Family, link: str, left: LeftSide, sides: Sides, several: bool) -> None:
    instead = "Impute the values several times, and pass the list of tables to fit()."
    uses = {
        name: {x.positional[0] for x in side.specials if x.function == "mi"}
        for name, side in sides.items()
    }
    users = {name for name, used in uses.items() if used}
    if several:
        raise ModelError(f"mi() needs an outcome with one linear predictor. {instead}")
    if any(sides[name].role == "measured" for name in users):
        raise ModelError(f"mi() cannot stand in the formula of another such predictor. {instead}")
    used = {text.replace("`", "") for texts in uses.values() for text in texts}
    for name in (plain_name(x) for x, side in sides.items() if side.role == "measured"):
        if name not in used:
            raise ModelError(f"{name!r} has a formula, but no other has the term mi({name}).")
        if name in sides or NONLINEAR + name in sides:
            raise ModelError(
                f"{name!r} is both a column in mi() and a parameter. Rename the column."
            )
    if "weight" in left.by_row and not stays_normal(family, link, left, users):
        raise ModelError(
            "Here each copy of a row needs a true value of its own, so mi() cannot go with "
            "weights(). Write the copies out as rows."
        )


def _refuse_with_series(family: Family, link: str, left: LeftSide, sides: Sides) -> None:
    found = [
        (name, call.function)
        for name, side in sides.items()
        for call in side.specials
        if SpecialTerm.kinds[call.function].joins_rows
    ]
    if not found:
        return
    parameter, term = found[0]
    if len(found) > 1 or parameter != "mu":
        raise ModelError(
            f"{found[-1][1]}() describes the outcome's residuals, so a model has one such term, "
            "added to its main formula."
        )
    instead = "s(time) or a group term can describe what neighbouring rows share."
    if type(family) is not Gaussian or link != "identity" or len(left.outcomes) > 1:
        raise ModelError(
            f"{term}() needs the family 'gaussian' with the identity link. Elsewhere, {instead}"
        )
    if left.by_row.keys() - {"se"} or any(side.role == "measured" for side in sides.values()):
        raise ModelError(
            f"{term}() needs every outcome exactly and once. So it cannot go with weights(), "
            f"cens(), trunc() or mi(). With those, {instead}"
        )
    if left.adds_sigma and term != "ar":
        raise ModelError(
            f"{term}() cannot go with se(s, sigma = TRUE). For correlated departures beside known "
            "errors, write y | se(s) ~ ... + (0 + C(visit) | id)."
        )
