"""The names of a group term's sds and other parameters, and the keys that give them priors."""

from collections.abc import Sequence

from pymc_glms.design.covariance import Covariance
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.formulas.right import Role
from pymc_glms.parts.base import chain
from pymc_glms.parts.shared.block import Key, Keys


def lead(parameter: str, role: Role) -> str:
    """A non-linear parameter has units of its own, so its name leads those of its sds."""
    return f"{plain_name(parameter)}_" if role == "nonlinear" else ""


def of_effects(
    kind: str, group: str, parameter: str, role: Role, term: str = "", own: Sequence[Key] = ()
) -> Keys:
    """For ``"sd"`` or ``"cor"``: after its `own` keys, those of ever more group terms."""
    # The model of a predictor is in that predictor's units, which a key for the outcome's is not.
    is_measured = role == "measured"
    prefixes = (f"{plain_name(parameter)}_",) if is_measured else (lead(parameter, role), "")
    general = [(prefix, name) for prefix in prefixes for name in (f"{kind}_{group}", kind)]
    return Keys(list(dict.fromkeys([*own, *general])), (parameter, group, term))


def of_structure(
    kind: str, structure: type[Covariance], group: str, parameter: str, prefixes: Sequence[str]
) -> Keys:
    """For a parameter that is named after the structure's call, such as ``lscale_gp(place)``."""
    name = f"{kind}_{structure.function}({group})"
    return Keys(chain(prefixes, [name, kind]), (parameter, structure.function, group))
