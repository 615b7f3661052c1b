"""Which parameters each key of ``priors`` refers to."""

import re
from collections.abc import Collection, Mapping

from pymc_glms.design.columns import INTERCEPT
from pymc_glms.design.specification import Specification
from pymc_glms.errors import ModelError, nearest
from pymc_glms.formulas.parse import has_dot, term_name
from pymc_glms.graph.layout import Layout
from pymc_glms.priors import R2, Prior

type Key = tuple[str, str]  # A prefix such as "zi_", and what follows it.

_RANGES = {
    "real": "may be any number: use Normal, StudentT, Logistic or Flat",
    "positive": "is positive: use Exponential, Gamma, InverseGamma, HalfNormal or StudentT",
    "unit": "is a probability: use Beta, or give it a formula and a prior on its intercept",
    "correlation": "is a correlation: use LKJ",
}


def refuse_unknown_keys(priors: Mapping[str, Prior], specification: Specification) -> None:
    """Refuse what can be seen to be wrong without the data."""
    for key, prior in priors.items():
        if not isinstance(prior, Prior):
            raise ModelError(f"The prior for {key!r} must come from pg.priors, not be {prior!r}.")
        if isinstance(prior, R2) and not (key == "slopes" and specification.family.has_cutpoints):
            raise ModelError("R2 is a prior for the 'slopes' of a cumulative model only.")
        if key != "slopes" and not may_apply(key, prior, specification):
            raise _unknown(key, _keys_of_formulas(specification))


def may_apply(key: str, prior: Prior, specification: Specification) -> bool:
    """Whether some table could give the model a parameter with this key."""
    if isinstance(prior, R2) and not specification.family.has_cutpoints:
        return False
    without_levels = re.sub(r"\[.*?\](?=:|$)", "", str(key))
    if specification.family.has_baseline and without_levels.startswith("mu_"):
        return True
    for known in _keys_of_formulas(specification):
        if _matches(without_levels, known) or _matches(str(key), known):
            return True
        if known[0].startswith(("sd_", "cor_")) and without_levels.startswith(known[0]):
            return True
    return any(map(has_dot, specification.right_sides.values()))


def merge_priors(inherited: Mapping[str, Prior], given: Mapping[str, Prior]) -> dict[str, Prior]:
    """The given priors, and the inherited ones that they do not replace under any spelling."""
    replaced = set(map(_canonical, given))
    return {k: prior for k, prior in inherited.items() if _canonical(k) not in replaced} | dict(
        given
    )


def assign(
    priors: Mapping[str, Prior], layout: Layout, inherited: Collection[str]
) -> list[str | None]:
    """For each parameter of the summary, the most specific key that covers it.

    A key that covers nothing is refused, unless it was `inherited` from another formula.
    """
    candidates = _keys_by_position(layout)
    prefixes = {prefix for keys in candidates for prefix, _ in keys}
    given: dict[Key, str] = {}
    for key in priors:
        for prefix in filter(key.startswith, prefixes):
            other = given.setdefault((prefix, _canonical(key.removeprefix(prefix))), key)
            if other != key:
                raise ModelError(f"The prior keys {other!r} and {key!r} mean the same. Keep one.")
    matches = [
        [given[form] for prefix, name in keys if (form := (prefix, _canonical(name))) in given]
        for keys in candidates
    ]
    used = {key for found in matches for key in found}
    for key in priors:
        if key not in used and key not in inherited and key != "slopes":
            raise _unknown(key, [key for keys in candidates for key in keys])
    chosen = [found[0] if found else None for found in matches]
    for name, domain, winner in zip(layout.names, layout.domains, chosen, strict=False):
        if winner and domain not in priors[winner].domains and not isinstance(priors[winner], R2):
            raise ModelError(
                f"{priors[winner]} cannot be the prior of {name!r}, which {_RANGES[domain]}."
            )
    return chosen


def _canonical(name: str) -> str:
    """``a:b``, ``b : a`` and ```a`:b`` are one key."""
    return ":".join(sorted(re.sub(r"[\s`]", "", name).split(":")))


def _matches(key: str, known: Key) -> bool:
    prefix, name = known
    return key.startswith(prefix) and _canonical(key.removeprefix(prefix)) == _canonical(name)


def _unknown(key: str, known: list[Key]) -> ModelError:
    names = dict.fromkeys((prefix + name).rstrip("_") for prefix, name in known)
    return ModelError(f"The prior key {key!r} names nothing in this model. {nearest(key, names)}")


def _keys_by_position(layout: Layout) -> list[list[Key]]:
    """The keys that cover each parameter, the most specific first."""
    keys: list[list[Key]] = []
    for predictor in layout.predictors.values():
        for own in predictor.prefixes:
            prefixes = [own, ""] if predictor.several else [own]
            for column in predictor.columns:
                specific = [(p, name) for p in prefixes for name in (column.name, column.term)]
                keys.append(specific + [(p, "slopes") for p in prefixes if column != INTERCEPT])
    keys += [[("", "cutpoints")] for _ in layout.names[layout.cutpoints]]
    keys += [[("", name)] for name in layout.constants]
    for block in layout.blocks:
        general = [("", f"sd_{block.term.name}"), ("", "sd")]
        keys += [[("", name), *general] for name in layout.names[block.sd]]
    for block in layout.blocks:
        keys += [[("", f"cor_{block.term.name}"), ("", "cor")] for _ in layout.names[block.cor]]
    return keys


def _keys_of_formulas(specification: Specification) -> list[Key]:
    family, outcomes = specification.family, specification.left.outcomes
    keys = [("", p.name) for p in family.parameters if p.name not in specification.right_sides]
    for parameter, side in specification.parse(["?"]).items():
        prefixes = [""] if parameter == "mu" else [f"{parameter}_"]
        if parameter == "mu" and len(outcomes) > 1:
            prefixes += [f"{outcome.text}_" for outcome in outcomes]
        names = [term_name(term) for term in side.fixed.terms]
        names += ["slopes"] * bool(names)
        if side.fixed.intercept:
            names.append("cutpoints" if parameter == "mu" and family.has_cutpoints else "Intercept")
        keys += [(prefix, name) for prefix in prefixes for name in names if name != "?"]
        for bracket in side.brackets:
            for kind in ("sd", "cor") if bracket.effects.terms else ("sd",):
                keys += [("", kind), (f"{kind}_{term_name(bracket.group)}", "")]
    return keys
