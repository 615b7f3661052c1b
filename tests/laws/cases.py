"""Generated models, in which every pair of features that can go together does.

Families, links and special terms come from the package's registries, and what can go together is
whatever `GLM` accepts. So a new family or term comes under the laws with no edit here.
"""

import os
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

import internals
import numpy as np
import pandas as pd
import pytest
from covering import covering_array
from helpers import LABELS, outcomes_for

import pymc_glms as pg
from pymc_glms import priors

ROWS = 60
CHAINS, DRAWS = 2, 50
KINDS_OF_COLUMN = ("number", "level", "step")
SMALL = priors.Normal(0, 0.2)
PLACES, _APART = [*"mnopq"], abs(np.subtract.outer(*2 * [[0, 1, 3, 3.5, 2]]))
MATRICES = {
    "A": pd.DataFrame(0.6**_APART, PLACES, PLACES),
    "D": pd.DataFrame(_APART, PLACES, PLACES),
}
SERIES = ("ar(", "unstr(")


@dataclass(frozen=True)
class Feature:
    """One thing that a model can have. Most fields are pieces of its formulas or its keywords."""

    name: str
    term: str = ""
    addition: str = ""
    parameter_terms: str = ""
    formula: str = ""
    priors: tuple[tuple[str, object], ...] = ()
    keywords: tuple[tuple[str, object], ...] = ()

    def __hash__(self):
        return hash(self.name)


def term(text):
    return Feature(text, term=text)


def addition(text):
    return Feature(text, addition=text)


def prior(name, **given):
    return Feature(name, priors=tuple(given.items()))


def spellings_of(function):
    """A special term, on the first kind of column that it takes in any family."""
    if function in SPELLINGS:
        return SPELLINGS[function]
    for kind in KINDS_OF_COLUMN:
        feature = term(f"{function}({function}_{kind})")
        for family in FAMILIES:
            with suppress(pg.DataError, pg.ModelError):
                Case((family, feature)).model.prior_summary()
                return [feature]
    raise AssertionError(f"Say in SPELLINGS how to write {function}().")


@dataclass(frozen=True)
class Case:
    """A family, and then other features."""

    features: tuple[Feature, ...]
    turn: int = 0  # Where it starts in the lists of scalar priors.

    def __repr__(self):
        return ", ".join(feature.name for feature in self.features)

    @property
    def family(self):
        return pg.families.get(self.features[0].name)

    def has(self, *texts):
        """Whether the name of some feature starts with one of these."""
        return any(feature.name.startswith(texts) for feature in self.features)

    def without(self, *texts):
        return self._with(x for x in self.features if not x.name.startswith(texts))

    def of_family(self, name):
        return self._with((Feature(name), *self.features[1:]))

    def plus(self, *features):
        return self._with((*self.features, *features))

    def with_default_priors(self):
        return self._with(
            x for x in self.without("own priors", "non-linear").features if not x.priors
        )

    def _with(self, features):
        return Case(tuple(features), self.turn)

    def glm(self, data=None):
        """The model, without the priors that depend on which parameters it has."""

        def joined(field):
            return " + ".join(filter(None, (getattr(x, field) for x in self.features)))

        support, family = self.family.support, self.family.name
        left = "c(y, v, w)" if support.joint else "c(y, v)" if self.has("c(y, v)") else "y"
        additions = ["trials(n)"] if support.trials and not support.joint else []
        additions += filter(None, [joined("addition")])
        left += f" | {' + '.join(additions)}" if additions else ""
        right = " + ".join(filter(None, [joined("term"), "x"]))
        given = dict(pair for feature in self.features for pair in feature.priors)
        formulas = [f"{left} ~ {right}"]
        if self.has("non-linear"):
            series = [x.term for x in self.features if x.name.startswith(SERIES)]
            linear = " + ".join(x for x in right.split(" + ") if x not in series)
            curve = " + ".join(["a + exp(b) * tanh(z) / 20", *series])
            formulas = [f"{left} ~ {curve}", f"a ~ {linear}", "b ~ 1"]
            given = {f"a_{key}": x for key, x in ({"slopes": SMALL} | given).items()}
            given["b_Intercept"] = SMALL
        formulas += [feature.formula for feature in self.features if feature.formula]
        if terms := joined("parameter_terms"):
            names = [parameter.name for parameter in self.family.parameters[1:]] or ["none"]
            formulas += [f"{name} ~ {terms}" for name in names[-2:]]
        # Checking a matrix is slow, and the covering array makes thousands of models.
        matrices = {name: x for name, x in MATRICES.items() if f"= {name}" in right}
        return pg.GLM(
            *formulas, family=family, priors=given, data=data, matrices=matrices, **self.keywords
        )

    def on(self, table):
        """The model with all its priors, on any table that has the columns of `table`."""
        model = self.glm(table)
        if self.has("own priors", "non-linear"):
            for key, prior in self._own_priors().items():
                for prefix in ("", "a_"):
                    with suppress(pg.ModelError):  # The model has no such parameter.
                        model = model.update(priors={prefix + key: prior})
        return _with_required_priors(model) if self.has("horseshoe", "R2", "non-linear") else model

    def _own_priors(self):
        """For all but the slopes. The cases take turns through the kinds of prior."""
        domains = {} if self.has("R2") else {"Intercept": "real", "cutpoints": "real"}
        for parameter in self.family.parameters[1:]:
            domains |= {parameter.name: parameter.domain, f"{parameter.name}_slopes": "real"}
        domains |= {"sd": "spread", "sds": "spread", "sdgp": "spread", "lscale": "positive"}
        given = {
            key: SCALAR_PRIORS[domain][at % len(SCALAR_PRIORS[domain])]
            for at, (key, domain) in enumerate(domains.items(), self.turn)
        }
        if self.can_escape:
            given["Intercept"] = self.possible_intercept
        return given | {"cor": priors.LKJ(3)}

    @property
    def link(self):
        return self.family.link(self.keywords.get("link"))

    @property
    def can_escape(self):
        return self.family.parameters[0].can_escape(self.link)

    @property
    def possible_intercept(self):
        """A prior that puts the mean well inside its range."""
        mean = 0.4 if self.family.parameters[0].domain == "unit" else 3.0
        return priors.Normal(float(self.link.forward(mean)), 0.1)

    @property
    def keywords(self):
        return dict(pair for feature in self.features for pair in feature.keywords)

    @property
    def table(self):
        return table_for(self.family.name).copy()

    @cached_property
    def model(self):
        return self.on(self.table)

    @cached_property
    def built(self):
        return self.model.build()

    @property
    def weights(self):
        return self.table["copies"].to_numpy() if self.has("weights") else np.ones(ROWS)

    @property
    def is_certain(self):
        """The rows whose predictors are all known exactly."""
        table = self.table
        has_gap = table["gappy"].isna() & self.has("mi(")
        return ~(has_gap | ((table["gappy_error"] > 0) & self.has("mi(measured)"))).to_numpy()

    @property
    def censoring(self):
        """Each row's kind."""
        if self.has("cens(right)"):
            return np.where(self.table["right"], "right", "none")
        return self.table["kind"].to_numpy() if self.has("cens") else np.full(ROWS, "none")

    @property
    def has_mean(self):
        """Cox's model says nothing of the units that outlast the follow-up."""
        return not (self.has("cox") and self.has("cens"))

    @property
    def fit(self):
        return _fit_of(self)


def _with_required_priors(model):
    """Some parameters have no default, and the refusal names their keys."""
    try:
        model.prior_summary()
    except pg.ModelError as refusal:
        if not (keys := set(re.findall(r"'([^']+)'", str(refusal))) - set(model.priors)):
            raise
        return _with_required_priors(model.update(priors=dict.fromkeys(sorted(keys), SMALL)))
    return model


@cache
def _fit_of(case):
    return made_up_fit(case.model)


def made_up_fit(model):
    """A fit whose draws follow from the priors alone. It needs no sampler."""
    family = pg.families.get(model.family)
    spread = 0.02 if family.parameters[0].can_escape(family.link(model.link)) else 0.5
    with warnings.catch_warnings(action="ignore", category=pg.GLMWarning):
        return internals.fit_near_prior_medians(model, (CHAINS, DRAWS), spread)


@cache
def table_for(family):
    """Outcomes that the family allows, and columns for every feature."""
    rng, support = np.random.default_rng(1), pg.families.get(family).support
    columns = {"v": rng.poisson(3, ROWS)} | outcomes_for(family, rng, ROWS)[1]
    for name in ("x", "u", "z", "curved"):
        columns[name] = rng.normal(0.5, 1, ROWS)
    for name, count in (("f", 3), ("g", 5), ("h", 2)):
        columns[name] = rng.permutation([f"{name}{at % count}" for at in range(ROWS)])
    for function in internals.SPECIAL_TERMS:
        rng = np.random.default_rng(zlib.crc32(function.encode()))
        columns[f"{function}_level"] = rng.permutation(np.arange(ROWS) % 4)
        columns[f"{function}_step"] = rng.permutation(ROWS + 20)[:ROWS]
        for ending in ("", *(f"_{label}" for label in [*LABELS, *"yvw"])):
            columns[f"{function}_number{ending}"] = rng.normal(size=ROWS)
    rng = np.random.default_rng(2)
    columns |= {"exposure": rng.uniform(0.95, 1.05, ROWS), "copies": rng.integers(1, 4, ROWS)}
    is_gap, is_measured = np.arange(ROWS) % 6 == 1, np.arange(ROWS) % 6 == 2
    columns["gappy"] = np.where(is_gap, np.nan, rng.normal(size=ROWS))
    columns |= {"gappy_error": 0.3 * is_measured, "error": rng.uniform(0.5, 1.5, ROWS)}
    columns["fixed"] = rng.normal(size=ROWS)
    columns["dozen"] = rng.permutation(np.arange(ROWS) % 12)
    for name in ("kin", "town", "site"):
        columns[name] = rng.permutation([PLACES[at % 4] for at in range(ROWS)])
    columns["patient"], columns["visit"] = np.divmod(rng.permutation(ROWS + 12)[:ROWS], 3)
    table = pd.DataFrame(columns)
    if support.discrete and support.amounts:  # PyMC's own tails lose their digits far out.
        table["y"] = (table["y"] + 1) // 2
    return table if support.labels or support.joint else table.assign(**_limits(table, support))


def _limits(table, support):
    """Columns for censoring and truncation, with each kind of row and some rows that have none."""
    y, turn = table["y"], np.arange(ROWS)
    most = table["n"] if support.trials else support.upper
    step = 1 if support.discrete else np.minimum(0.3 * y, 0.3 * (most - y))
    is_inside = (y > support.lower) & (y + 2 * step <= most) & (y < most)
    names = np.array(["none", "right", "left", "interval", "none"])
    return {
        "right": 1 * (is_inside & (turn % 3 == 0)),
        "kind": np.where(is_inside, names[turn % 5], "none"),
        "until": y + step,
        "least": np.where(is_inside & (turn % 2 == 0), y - step, -np.inf),
        "most": np.where(is_inside & (turn % 3 > 0), y + 2 * step, np.inf),
        "entry": y // 2 if support.discrete else y / 2 * (turn != 7),  # One is seen from the start.
    }


def is_possible(features):
    case = Case(tuple(features))
    # With no intercept, the middle of the priors would put such a mean on the edge of its range.
    if case.has("0") and _accepts(case.without("0")) and case.can_escape:
        return False
    return _accepts(case)


def _accepts(case):
    try:
        case.glm()
    except pg.ModelError:
        return False
    return True


UNCENTRED = Feature("uncentred", keywords=(("center", False),))
SLOPE_PRIORS = {
    "slopes": SMALL,
    "x": priors.Truncated(priors.StudentT(3, 0, 0.1), lower=-0.2),
    "fixed": priors.Constant(0.05),
}
SCALAR_PRIORS = {
    "real": [
        priors.Normal(0.2, 1),
        priors.StudentT(4, 0.1, 1),
        priors.Cauchy(0, 0.5),
        priors.Logistic(0.1, 0.7),
        priors.Laplace(0, 1),
        priors.Uniform(-2, 3),
        priors.Truncated(priors.Normal(0, 2), upper=3),
    ],
    "positive": [
        priors.Exponential(0.2),
        priors.Gamma(6, 2),
        priors.InverseGamma(3, 9),
        priors.HalfNormal(5),
        priors.HalfCauchy(3),
        priors.LogNormal(1, 0.5),
        priors.Normal(3, 2),
        priors.Constant(3),
    ],
    "spread": [
        priors.HalfNormal(0.5),
        priors.Exponential(3),
        priors.Gamma(2, 6),
        priors.Constant(0.3),
    ],
    "unit": [priors.Beta(2, 3), priors.Uniform(0.1, 0.6), priors.Constant(0.2)],
}
# Special terms that have several forms, or that need more than a column.
SPELLINGS = {
    "strata": [term("strata(strata_level)")],
    "s": [
        term("s(s_number, k = 5)"),
        Feature("s(by = h)", term="h + s(s_number, by = h, k = 4)"),
        term("s(s_number, s_number_mid, k = 3)"),
        term("s(s_step, period = 24, k = 5)"),
        Feature("departures", term="h + s(s_number, k = 4) + s(s_number, by = h, k = 4)"),
        term("s(s_number, by = s_number_mid, k = 4)"),
    ],
    "gp": [
        term("gp(gp_level)"),
        term('gp(gp_level, dozen, cov = "exponential")'),
        term('gp(dozen, cov = "matern32", k = 7)'),
        Feature("gp(distance)", term='gp(town, distance = D, cov = "matern52")'),
    ],
    "mi": [
        term("mi(gappy)"),
        Feature("mi(measured)", term="mi(gappy)", formula="gappy | mi(gappy_error) ~ z"),
    ],
    "ar": [term("ar(ar_step)"), term("ar(ar_step, h)")],
    "unstr": [term("unstr(visit, patient)")],
}

FAMILIES = [Feature(name) for name in pg.families.names()]
LINKS = dict.fromkeys(
    link.name for family in FAMILIES for link in Case((family,)).family.parameters[0].links
)
ALWAYS = [
    FAMILIES,
    [Feature(f"link {name}", keywords=(("link", name),)) for name in LINKS],
    [Feature("linear"), Feature("non-linear", keywords=(("nonlinear", True),))],
    [Feature("default priors"), Feature("own priors")],
    [Feature("unweighted"), addition("weights(copies)")],
    [Feature("uncensored"), addition("cens(right)"), addition("cens(kind, until)")],
    [Feature("unbounded"), addition("trunc(lb = entry)"), addition("trunc(lb = least, ub = most)")],
    [
        Feature("default slopes"),
        Feature("given slopes", term="fixed", priors=tuple(SLOPE_PRIORS.items())),
        prior("horseshoe", slopes=priors.Horseshoe()),
        prior("R2", slopes=priors.R2(0.3)),
    ],
]
OPTIONAL = [
    [Feature("c(y, v)")],
    [term("0"), UNCENTRED],
    [term("f"), term("f * u")],
    [term("poly(curved, 2)"), term("ns(curved, df = 2)"), term("bs(curved, df = 3)")],
    [term("offset(log(exposure))")],
    *map(spellings_of, internals.SPECIAL_TERMS),
    [
        term("(1 | gr(kin, cov = A))"),
        term("(1 + x | gr(kin, cov = A))"),
        Feature("(1 | p | site)", term="(1 + x | p | site)", parameter_terms="(1 | p | site)"),
    ],
    [term("(1 | g)"), term("(1 + x | g)"), term("(0 + x + u || h) + (1 | g / h)")],
    [
        Feature("parameter ~ z", parameter_terms="z + h"),
        Feature("parameter ~ s(z) + (1 | g)", parameter_terms="s(z, k = 4) + (1 | g)"),
    ],
    [addition("se(error)"), addition("se(error, sigma = TRUE)")],
]
_ROWS, N_QUICK = covering_array([*ALWAYS, *OPTIONAL], OPTIONAL, is_possible)
CASES = [Case(tuple(row), turn) for turn, row in enumerate(_ROWS)]


def for_cases(condition=lambda case: True, *, quick=N_QUICK, most=None):
    """Run a test on the cases that it bears on, and mark it slow on all but `quick` of them.

    The first cases hold each feature at least once. A costly test takes only `most` cases, unless
    the environment sets PYMC_GLMS_ALL_CASES.
    """
    cases = list(filter(condition, CASES))
    total = len(cases) if most is None or os.environ.get("PYMC_GLMS_ALL_CASES") else most

    def decorate(test):
        start = zlib.crc32(test.__name__.encode())
        unmarked = _spread([x for x in cases if x.turn < N_QUICK] or cases, quick, start)
        marked = _spread([x for x in cases if x not in unmarked], total - len(unmarked), start)
        chosen = [
            pytest.param(
                x, id=f"{x.turn}-{x.family.name}", marks=[pytest.mark.slow] * (x in marked)
            )
            for x in unmarked + marked
        ]
        return pytest.mark.parametrize("case", chosen)(test)

    return decorate


def _spread(cases, count, start):
    """Each test starts elsewhere, so that between them they meet every case."""
    count = min(count, len(cases))
    return [cases[(at * len(cases) // count + start) % len(cases)] for at in range(count)]
