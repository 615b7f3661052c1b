"""Which parameters each key of ``priors`` refers to, and which keys a changed model inherits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pymc_glms.design.columns import INTERCEPT, Column
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import RANGES, Constant, Prior
from pymc_glms.errors import ModelError, first_few, nearest, require_choice
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.parts.base import JointPrior, Part
from pymc_glms.parts.shared.block import Block, Key, Keys, Section

_RANGES = {
    "real": "may be any number: use Normal, StudentT or Flat, or bound it with Truncated",
    "positive": "is positive: use Exponential, Gamma, InverseGamma, HalfNormal or StudentT",
    "unit": "is a probability: use Beta, or give it a formula and a prior on its intercept",
    "autocorrelation": "lies between -1 and 1: use Uniform, or Normal, which is cut off there",
    "positive autocorrelation": "lies between 0 and 1 for such gaps in time: use Uniform or Beta",
    "correlation": "is a correlation: use LKJ, or for none write || in a group term",
    "share": "is one of several shares: use Dirichlet",
}
_WITH_OPTIONS = re.compile(
    r"\b(C|factor|poly|ns|bs|s)\(((?:[^(),]|\([^()]*\))*),(?:[^()]|\([^()]*\))*\)"
)


@dataclass(frozen=True)
class Choices:
    """The priors that were given, by key.

    Attributes
    ----------
    inherited
        The keys that came from another formula, and may no longer name anything.
    scopes
        For a general key that was inherited, the terms that it was chosen for.
    were_accepted
        They are those of a saved fit, so today's rules for keys do not refuse them.
    """

    priors: dict[str, Prior] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()
    scopes: dict[str, frozenset[tuple[str, ...]]] = field(default_factory=dict)
    were_accepted: bool = False

    def check(self, specification: Specification) -> None:
        """Refuse what can be seen to be wrong without the data."""
        possible = _possible_keys(specification)
        for key, prior in self.priors.items():
            if not isinstance(prior, Prior):
                raise ModelError(
                    f"The prior for {key!r} must come from pg.priors, as pg.priors.Normal(0, 1) "
                    f"does, and not be {prior!r}. For a prior with parameters of its own, write a "
                    "PyMCModel, starting from model.code()."
                )
            if not isinstance(key, str):
                raise ModelError(f"A prior's key must be text, such as 'slopes', not {key!r}.")
            if isinstance(prior, JointPrior) and (refusal := prior.refusal(key, specification)):
                raise ModelError(refusal)
            if key != "slopes" and not _places(key, possible):
                raise _unknown(key, possible)

    def carried(self, old: Specification, new: Specification) -> "Choices":
        """What still applies after a change of formula or family.

        A prior was chosen for an outcome, a scale and some terms. It says nothing about any others.
        """
        if (
            old.left.outcomes != new.left.outcomes
            or _scale(old) != _scale(new)
            or bool(old.parameters) != bool(new.parameters)
        ):
            return Choices()
        before, after = _possible_keys(old), _possible_keys(new)
        priors: dict[str, Prior] = {}
        scopes = {}
        for key, prior in self.priors.items():
            terms = {keys.term for keys, _ in _places(key, after)}
            if isinstance(prior, JointPrior):
                if terms and not prior.refusal(key, new):
                    priors[key] = prior
                continue
            had = self.scopes.get(key) or frozenset(keys.term for keys, _ in _places(key, before))
            is_general = all(level for _, level in _places(key, after))
            # A new term may merely share the key's name, as a column `sd` does with a group's sds.
            is_namesake = not _kinds(key, after) <= _kinds(key, before)
            is_new = not any("*" in term for term in had) and not terms <= had
            if is_namesake or (is_general and is_new):
                scopes[key] = had
                terms = {term for term in terms if term in had or "*" in term}
            if terms:
                priors[key] = prior
        return Choices(priors, frozenset(priors), {k: v for k, v in scopes.items() if k in priors})

    def changed(
        self, changes: Mapping[str, Prior | None], specification: Specification
    ) -> "Choices":
        """With new keys in place of the old ones that they cover, and without those set to None."""
        given = {key: prior for key, prior in changes.items() if prior is not None}
        Choices(given).check(specification)
        possible = _possible_keys(specification)
        kept = {
            key: prior
            for key, prior in self.priors.items()
            if key not in changes and not any(_covers(new, key, possible) for new in given)
        }
        scopes = {key: scope for key, scope in self.scopes.items() if key in kept}
        return Choices(kept | given, self.inherited.intersection(kept), scopes)

    def allowing_collinear(self, specification: Specification) -> set[str]:
        """The parameters whose slopes have a prior that can tell collinear columns apart."""
        keys = [key for key, prior in self.priors.items() if prior.allows_collinear]
        return {
            next((x for x in specification.right_sides if key == f"{plain_name(x)}_slopes"), "mu")
            for key in keys
        }

    def fixes(self, parameter: str, column: Column) -> bool:
        """Whether the most specific key for a column's slope holds it at a constant."""
        if column == INTERCEPT or not any(isinstance(x, Constant) for x in self.priors.values()):
            return False
        prefix = "" if parameter == "mu" else f"{plain_name(parameter)}_"
        own = (key for key in self.priors if key.startswith(prefix))
        priors = {_canonical(key.removeprefix(prefix)): self.priors[key] for key in own}
        found = (priors.get(_canonical(name)) for name in (column.name, column.term, "slopes"))
        return isinstance(next(filter(None, found), None), Constant)

    def require_keys(self, keys: Iterable[str]) -> None:
        """Refuse to remove a key that was never given."""
        for key in keys:
            require_choice("prior key to remove", key, self.priors)

    def assign(self, blocks: Sequence[Block]) -> None:
        """Give each parameter the most specific key that covers it, or None."""
        everyone = [keys for block in blocks for keys in block.keys]
        by_form: dict[Key, list[str]] = defaultdict(list)
        for prefix in {prefix for keys in everyone for prefix, _ in keys.chain}:
            for key in (key for key in self.priors if key.startswith(prefix)):
                by_form[prefix, _canonical(key.removeprefix(prefix))].append(key)
        covered: dict[str, list[_Match]] = defaultdict(list)
        for block in blocks:
            block.given = []
            for name, keys in zip(block.names, block.keys, strict=False):
                levels = self._levels(keys, by_form)
                for key, level in levels.items():
                    covered[key].append(_Match(name, keys, level))
                block.given.append(next(iter(levels), None))
        if not self.were_accepted:
            for key in self.priors:
                if key not in {"slopes", *self.inherited, *covered}:
                    raise _unknown(key, everyone)
                _require_one_meaning(key, covered[key])
        for block in blocks:
            for name, given in zip(block.names, block.given, strict=False):
                if given:
                    _require_suitable(self.priors[given], name, block)

    def _levels(self, keys: Keys, by_form: Mapping[Key, list[str]]) -> dict[str, int]:
        """The given keys that cover a parameter, and where each stands among its own keys."""
        levels: dict[str, int] = {}
        for level, (prefix, name) in enumerate(keys.chain):
            found = [
                key
                for key in by_form.get((prefix, _canonical(name)), ())
                if keys.term in self.scopes.get(key, [keys.term])
                and _backticks_allow(key, keys, level)
            ]
            if len(found) > 1:
                raise ModelError(f"The prior keys {first_few(found)} mean the same. Keep one.")
            if found:
                levels.setdefault(found[0], level)
        return levels


class _Match(NamedTuple):
    """A parameter that a key covers, and where the key stands among that parameter's keys."""

    name: str
    keys: Keys
    level: int

    @property
    def meaning(self) -> tuple[object, ...]:
        """What tells two uses of one word apart: its prefix, and the more general keys after it."""
        prefix = self.keys.chain[self.level][0]
        later = [name for start, name in self.keys.chain[self.level :] if start == prefix]
        return prefix, frozenset(map(_canonical, later)), _names_a_slope(self.keys, self.level)

    def spellings(self) -> list[str]:
        """Its keys, but for the most general. Those nearest to the matched one come first."""
        levels = sorted(range(len(self.keys.chain) - 1), key=lambda at: abs(at - self.level))
        return ["".join(self.keys.chain[at]) for at in levels]


def _names_a_slope(keys: Keys, level: int) -> bool:
    prefix = keys.chain[level][0]
    return (prefix, "slopes") in keys.chain[level + 1 :]


def _backticks_allow(key: str, keys: Keys, level: int) -> bool:
    """What follows a key's prefix is a column, and nothing else, if backticks enclose it."""
    quoted = re.fullmatch(r"([^`]*_)?`[^`]+`", key)
    return not quoted or ((quoted[1] or "") == keys.chain[level][0]) == _names_a_slope(keys, level)


def _require_one_meaning(key: str, matches: Sequence[_Match]) -> None:
    meanings = list({match.meaning: match for match in reversed(matches)}.values())[::-1]
    if len(meanings) < 2:
        return
    slopes = [match for match in meanings if _names_a_slope(match.keys, match.level)]
    advice = []
    for match in meanings:
        prefix, name = match.keys.chain[match.level]
        rivals = [x.keys.chain[x.level][0] for x in slopes if x is not match]
        others = {x for other in meanings if other is not match for x in other.spellings()}
        options = [f"{prefix}`{name}`"] if match in slopes and prefix not in rivals else []
        options += [x for x in match.spellings() if x not in {key, *others}]
        remedy = f"write {options[0]!r}" if options else "rename the column"
        advice.append(f"for {match.name!r}, {remedy}")
    raise ModelError(f"The prior key {key!r} names different things: {'; '.join(advice)}.")


def _scale(specification: Specification) -> tuple[Any, ...]:
    """What the main formula's coefficients are measured in. Links to a probability are alike."""
    family = specification.family
    link = family.link(specification.link_name)
    if link.domain == "unit":
        return (link.domain,)
    # A lognormal's link is the identity, yet its mu is a log. Some outcomes show that.
    outcomes = family.on_scale_of_mu(np.array([0.25, 0.5]))
    return link.name, specification.left.by_row.get("trials"), outcomes.tobytes()


def _kinds(key: str, possible: Sequence[Keys]) -> set[str]:
    """The most general key, such as ``"slopes"``, of each parameter that a key could name."""
    return {keys.chain[-1][1] for keys, _ in _places(key, possible)}


def _require_suitable(prior: Prior, name: str, block: Block) -> None:
    if block.may_be_zero and prior == Constant(0):
        return
    kinds = {"autocorrelation": ["real"], "positive autocorrelation": ["real", "unit"]}
    suits = any(kind in prior.domains for kind in kinds.get(block.domain, [block.domain]))
    if suits and isinstance(prior, Constant):
        if block.section == Section.CUTPOINTS:
            raise ModelError(f"{prior} would give every cutpoint one value. Use another prior.")
        lower, upper = RANGES[block.domain]
        suits = lower < prior.value < upper
    elif suits and not prior.joint and block.domain not in ("correlation", "share"):
        lower, upper = prior.bounds(block.domain)
        suits = lower < upper
    if not suits:
        raise ModelError(f"{prior} cannot be the prior of {name!r}, which {_RANGES[block.domain]}.")


def _possible_keys(specification: Specification) -> list[Keys]:
    return [keys for kind in Part.kinds for keys in kind.possible_keys(specification)]


def _places(key: str, possible: Sequence[Keys]) -> list[tuple[Keys, int]]:
    """The chains that a key could stand in, and how far along each. A dot is the last resort."""
    found = [
        (keys, level) for keys in possible for level in [_level(key, keys)] if level is not None
    ]
    named = [
        (keys, level)
        for keys, level in found
        if "*" not in keys.term or keys.chain[level][1] != "*"
    ]
    if named:
        return named
    longest = max((len(keys.chain[level][0]) for keys, level in found), default=0)
    return [(keys, level) for keys, level in found if len(keys.chain[level][0]) == longest]


def _level(key: str, keys: Keys) -> int | None:
    levels = [level for level, pattern in enumerate(keys.chain) if _fit(key, pattern) is not None]
    exact = [level for level in levels if keys.chain[level][1] != "*"]
    return next(iter(exact or levels), None)


def _fit(key: str, pattern: Key) -> str | None:
    """The prefix with which a key fits a pattern, if it does."""
    prefix, name = pattern
    prefixes = [prefix]
    if prefix.endswith("_*_"):
        start = prefix.removesuffix("*_")
        ends = (at + 1 for at in range(len(start), len(key)) if key[at] == "_")
        prefixes = [key[:end] for end in ends if key.startswith(start)]
    for candidate in filter(key.startswith, prefixes):
        rest = key.removeprefix(candidate)
        if name == "*" or _canonical(name) in (_canonical(rest), _canonical(_without_levels(rest))):
            return candidate
    return None


def _covers(new: str, old: str, possible: Sequence[Keys]) -> bool:
    """Whether `new` names every parameter that `old` does."""
    if _canonical(new) in (_canonical(old), _canonical(_without_levels(old))):
        return True
    places = _places(old, possible)
    for keys, level in places:
        prefix = _fit(old, keys.chain[level])
        later = [x for x in keys.chain[level + 1 :] if x[1] != "*"]
        if not any(_fit(new, pattern) in (prefix, "") for pattern in later):
            return False
    return bool(places) and new == _without_levels(new)


def _without_levels(key: str) -> str:
    return re.sub(r"\[.*?\](?=:|\[|$)", "", key)


@lru_cache(maxsize=10_000)
def _canonical(name: str) -> str:
    """``a:b``, ``b : a`` and ```a`:b`` are one key, and so are ``poly(x, 2)`` and ``poly(x)``."""
    bare = _WITH_OPTIONS.sub(r"\1(\2)", re.sub(r"[\s`]", "", name))
    return ":".join(sorted(bare.split(":")))


def _unknown(key: str, known: Sequence[Keys]) -> ModelError:
    names = dict.fromkeys(prefix + name for keys in known for prefix, name in keys.chain)
    hint = nearest(key, (name for name in names if "*" not in name))
    return ModelError(f"The prior key {key!r} names nothing in this model. {hint}")
