"""The baseline hazard of ``cox``, and ``strata(s)``, which gives each level of ``s`` its own.

The log hazard is constant between knots. It is a line in the log of time, as a Weibull's is, plus a
random walk. The steps' Student t prior smooths noise away, and lets a real spike through.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.design import by_row, follow_up
from pymc_glms.design.design import Design
from pymc_glms.design.labels import Label
from pymc_glms.design.response import Response
from pymc_glms.design.rows import Rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.variables import Variables
from pymc_glms.distributions import Call
from pymc_glms.errors import DataError, ModelError, first_few
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import Invocation
from pymc_glms.parts.base import Part
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Section
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.names import Names, Variable
from pymc_glms.parts.shared.scales import DEGREES, WIDTH, Scales

MOST_STRATA = 100
MAIN = ("mu", 0)
_ONE_COLUMN = (
    "For several columns, make one of their combinations, as with "
    "data.groupby(['a', 'b']).ngroup()."
)


@dataclass(frozen=True)
class StrataTerm(SpecialTerm):
    """Each level's rate of events, and its `edges`: first entry, inner knots and last exit."""

    function, reads_labels = "strata", True
    levels: tuple[Label, ...]
    edges: tuple[tuple[float, ...], ...]
    rates: tuple[float, ...]

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Any]]:
        if len(call.positional) > 1:
            raise ModelError(f"{call.text} takes one column. {_ONE_COLUMN}")
        return super().read(call)

    @classmethod
    def check(cls, call: Invocation, family: Family, parameter: str) -> None:
        if parameter != "mu" or not family.has_baseline_hazard:
            raise ModelError(
                f"{call.text} gives each level its own baseline hazard, so it belongs in the main "
                "formula of family='cox'. Here, write the column as a predictor; in a Weibull "
                "model, give it to a formula for shape too."
            )

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        factor, name = variables.factor(variable).seen(), variable.text
        factor.refuse_respellings()
        if not 2 <= len(factor.levels) <= MOST_STRATA:
            raise DataError(
                f"strata({name}) needs 2 to {MOST_STRATA} levels, and has {len(factor.levels):,}. "
                f"For many, write (1 | {name})."
            )
        if response.is_censored and set(response.left.columns) <= set(variables.table.names):
            ended = by_row.censoring_codes(response.left, variables) != by_row.RIGHT
            eventless = np.bincount(factor.codes, ended) == 0
            if eventless.any():
                raise DataError(
                    f"No row has the event where {name!r} is "
                    f"{first_few(np.array(factor.levels, dtype=object)[eventless])} "
                    f"({variables.table.rows(eventless[factor.codes])}), so there is no baseline "
                    "to estimate. Merge that stratum with another, or leave its rows out."
                )
        arrays = response.encode(variables, "likelihood")
        strata = (factor.codes == at for at in range(len(factor.levels)))
        learned = (follow_up.baseline_of({k: x[own] for k, x in arrays.items()}) for own in strata)
        edges, rates = zip(*map(_edges_and_rate, learned), strict=True)
        return cls(variable, factor.levels, edges, rates)

    def encode(self, variables: Variables) -> np.ndarray:
        return variables.positions(self.variable, self.levels)

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        return 1.0 * (encoded[:, None] == np.arange(1, len(self.levels)))


def _edges_and_rate(learned: dict[str, Any]) -> tuple[tuple[float, ...], float]:
    return (learned["first_entry"], *learned["knots"][1:], learned["end"]), learned["rate"]


def _intervals(edges: Sequence[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their knots, their standardised log times, and the scales of the steps between them."""
    count, log_times = len(edges) - 1, np.log(np.add(edges[1:], edges[:-1]))
    standardised = (log_times - log_times[count // 2]) / log_times.std()
    # The whole walk drifts by about one, and further where time multiplies between knots.
    scales = np.hypot(count**-0.5, np.diff(log_times) / 4)
    return np.array([0.0, *edges[1:-1]]), standardised.round(3), scales.round(3)


class BaselineHazard(Part):
    """In the middle interval the hazard is the stratum's overall rate, times ``mu``.

    Each stratum but the first adds a level of its own to ``log(mu)``. None of these parameters
    is shown, as Cox's model reports no baseline.

    Attributes
    ----------
    knots, log_time, passed
        As (stratum, interval). A stratum with fewer than others begins with empty intervals. The
        last is how many of all the `steps`, stratum after stratum, come before an interval.
    middle, log_rate
        As (stratum, 1): `passed` at the middle interval, and the log of the overall rate.
    """

    rank = 20

    def __init__(self, design: Design) -> None:
        strata = [x for x in design.predictors["mu"].specials if isinstance(x, StrataTerm)]
        if len(strata) > 1:
            raise ModelError(f"A formula can have one strata(). {_ONE_COLUMN}")
        self.term = strata[0] if strata else None
        self.strata: Sequence[Label] = self.term.levels if self.term else [""]
        edges, rate = _edges_and_rate(design.learned.baseline)
        all_edges, rates = (self.term.edges, self.term.rates) if self.term else ([edges], [rate])
        counts = np.array([[len(x) - 1] for x in all_edges])
        width, earlier = int(counts.max()), np.cumsum(counts - 1)[:, None] - (counts - 1)
        own = np.maximum(np.arange(-width, 0) + counts, 0)
        self.passed, self.middle = earlier + own, earlier + counts // 2
        knots, log_time, scales = zip(*map(_intervals, all_edges), strict=True)
        self.knots = np.array([x[at] for x, at in zip(knots, own, strict=True)])
        self.log_time = np.array([x[at] for x, at in zip(log_time, own, strict=True)])
        self.scales, self.log_rate = np.concatenate(scales), np.log(rates)[:, None]
        tags = [f"{x}, " if self.term else "" for x in self.strata]
        steps = [
            f"baseline_step[{tag}{at}]"
            for tag, (count,) in zip(tags, counts, strict=True)
            for at in range(1, count)
        ]
        self.steps = Block(steps, Section.HIDDEN)
        self.trends = Block([f"baseline_trend[{x}]" for x in self.strata], Section.HIDDEN)
        self.levels = Block([f"baseline_level[{x}]" for x in self.strata[1:]], Section.HIDDEN)
        self.blocks = [self.steps, self.trends, self.levels][: 3 if self.term else 2]
        self.widths = dict.fromkeys(("baseline", "knots"), width)

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["BaselineHazard"]:
        return [cls(design)] if design.family.has_baseline_hazard else []

    def stratum_of(self, rows: Rows) -> np.ndarray:
        """Each row's position among the strata."""
        return rows[self.term.key("mu")] if self.term else np.zeros(rows.size, dtype=int)

    def name_variables(self, names: Names) -> None:
        steps = names.vector(self.steps, "baseline_step", "knot", range(1, len(self.steps) + 1))
        if not self.term:
            trend = Variable(names.fresh("baseline_trend"), self.trends, np.array(0))
            self.variables = [steps, trend]
            return
        self.variables = [
            steps,
            names.vector(self.trends, "baseline_trend", "stratum", self.strata),
            names.vector(self.levels, "baseline_level", "later_stratum", self.strata[1:]),
        ]

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        yield {name: 0.0 for block in self.blocks for name in block.names}

    def pymc(self, builder: Builder) -> None:
        pt, (step, trend) = builder.pt, self.variables[:2]
        builder.comment("The log hazard is constant between knots: a trend plus a random walk.")
        steps = builder.random(step.name, _student(self.scales.tolist()), step.dims)
        walk = builder.let("walk", pt.concatenate([[0], pt.cumsum(steps)]))
        slope = builder.random(trend.name, _student(1), trend.dims)
        if self.term:
            knots, baseline = self._pymc_by_stratum(builder, self.term, walk, slope)
        else:
            knots = builder.np.array(self.knots[0].tolist())
            log_time = builder.let("log_time", builder.np.array(self.log_time[0].tolist()))
            baseline = self.log_rate.item() + slope * log_time + walk - walk[self.middle.item()]
        builder.share("knots", builder.let("knots", knots))
        builder.share("baseline", builder.let("baseline", baseline))

    def _pymc_by_stratum(
        self, builder: Builder, term: StrataTerm, walk: Any, slopes: Any
    ) -> tuple[Any, Any]:
        """Each row's knots and log hazards. It also adds the strata's levels to the predictor."""
        pt, level = builder.pt, self.variables[2]
        stratum = builder.data(
            "stratum", term.key("mu"), lambda x: x.codes(term.variable, term.levels)
        )
        levels = builder.random(level.name, _student(WIDTH), level.dims)
        builder.add(MAIN, pt.concatenate([[0], levels])[stratum])
        knots, log_time, log_rate, passed, middle = (
            builder.constant(f"{name}_by_stratum", getattr(self, name))
            for name in ("knots", "log_time", "log_rate", "passed", "middle")
        )
        baselines = log_rate + slopes[:, None] * log_time + walk[passed] - walk[middle]
        return pt.as_tensor(knots)[stratum], baselines[stratum]

    def latex(self, page: notation.Page) -> None:
        each = (
            rf", \text{{ for each }} {notation.text(self.term.variable.text)}" if self.term else ""
        )
        if self.term:
            page.summands[MAIN].append(rf"\gamma_{{{notation.in_row(self.term.variable)}}}")
            page.priors.append(rf"\gamma_j &\sim \operatorname{{StudentT}}({DEGREES}, 0, {WIDTH})")
        student = rf"\operatorname{{StudentT}}({DEGREES}, 0, "
        page.priors += [
            rf"\log h_0(t_k) &= c + \tau \, \tilde{{t}}_k + w_k, \text{{ in "
            rf"{'up to ' * bool(self.term)}{self.widths['knots']} intervals}}{each}",
            rf"\tau &\sim {student}1)",
            rf"w_{{k + 1}} - w_k &\sim {student}s_k)",
        ]

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no baseline hazard")


def _student(scale: Any) -> Call:
    return Call("StudentT", {"nu": DEGREES, "mu": 0, "sigma": scale})
