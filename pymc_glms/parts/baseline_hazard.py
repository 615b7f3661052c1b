"""The baseline hazard of ``cox``, and ``strata(s)``, which gives each level of ``s`` its own.

The log hazard is constant between knots. It is a line in the log of time, as a Weibull's is, plus a
random walk. The steps' Student t prior smooths noise away, and lets a real spike through.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pymc_glms.design import by_row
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
# Over all the strata. With many of them, each keeps only some of the knots.
MOST_INTERVALS = 300
MAIN = ("mu", 0)
_ONE_COLUMN = (
    "For several columns, make one of their combinations, as with "
    "data.groupby(['a', 'b']).ngroup()."
)


@dataclass(frozen=True)
class StrataTerm(SpecialTerm):
    function, reads_labels = "strata", True
    levels: tuple[Label, ...]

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
        return cls(variable, factor.levels)

    def encode(self, variables: Variables) -> np.ndarray:
        return variables.positions(self.variable, self.levels)

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        return 1.0 * (encoded[:, None] == np.arange(1, len(self.levels)))


class BaselineHazard(Part):
    """In the middle interval the hazard is the table's overall rate, times ``mu``.

    Each stratum but the first adds a level of its own to ``log(mu)``. None of these parameters
    is shown, as Cox's model reports no baseline.
    """

    rank = 20

    def __init__(self, design: Design) -> None:
        strata = [x for x in design.predictors["mu"].specials if isinstance(x, StrataTerm)]
        if len(strata) > 1:
            raise ModelError(f"A formula can have one strata(). {_ONE_COLUMN}")
        self.term = strata[0] if strata else None
        self.strata: Sequence[Label] = self.term.levels if self.term else [""]
        learned = design.learned.baseline
        every = -(-len(self.strata) * len(learned["knots"]) // MOST_INTERVALS)
        self.knots, self.log_rate = np.array(learned["knots"][::every]), np.log(learned["rate"])
        edges = np.array([learned["first_entry"], *self.knots[1:], learned["end"]])
        self.middle, log_times = len(self.knots) // 2, np.log(edges[1:] + edges[:-1])
        self.log_time = ((log_times - log_times[self.middle]) / log_times.std()).round(3)
        # The whole walk drifts by about one, and further where time multiplies between knots.
        self.scales = np.hypot(len(self.knots) ** -0.5, np.diff(log_times) / 4).round(3)
        tags = [f"{x}, " if self.term else "" for x in self.strata]
        steps = [f"baseline_step[{tag}{at}]" for tag in tags for at in range(1, len(self.knots))]
        self.steps = Block(steps, Section.HIDDEN)
        self.trends = Block([f"baseline_trend[{x}]" for x in self.strata], Section.HIDDEN)
        self.levels = Block([f"baseline_level[{x}]" for x in self.strata[1:]], Section.HIDDEN)
        self.blocks = [self.steps, self.trends, self.levels][: 3 if self.term else 2]
        self.widths = dict.fromkeys(("baseline", "knots"), len(self.knots))

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["BaselineHazard"]:
        return [cls(design)] if design.family.has_baseline_hazard else []

    def stratum_of(self, rows: Rows) -> np.ndarray:
        """Each row's position among the strata."""
        return rows[self.term.key("mu")] if self.term else np.zeros(rows.size, dtype=int)

    def name_variables(self, names: Names) -> None:
        dims = (names.dim("knot", range(1, len(self.knots))),)
        entries, step = np.arange(len(self.steps)), names.fresh("baseline_step")
        if not self.term:
            trend = Variable(names.fresh("baseline_trend"), self.trends, np.array(0))
            self.variables = [Variable(step, self.steps, entries, dims), trend]
            return
        by_stratum = (names.dim("stratum", self.strata), *dims)
        self.variables = [
            Variable(step, self.steps, entries.reshape(len(self.strata), -1), by_stratum),
            names.vector(self.trends, "baseline_trend", "stratum", self.strata),
            names.vector(self.levels, "baseline_level", "later_stratum", self.strata[1:]),
        ]

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        yield {name: 0.0 for block in self.blocks for name in block.names}

    def pymc(self, builder: Builder) -> None:
        pt, (step, trend) = builder.pt, self.variables[:2]
        builder.comment("The log hazard is constant between knots: a trend plus a random walk.")
        builder.share("knots", builder.let("knots", builder.np.array(self.knots.tolist())))
        steps = builder.random(step.name, _student(self.scales.tolist()), step.dims)
        count = len(self.knots)
        passed = builder.let("passed", builder.np.triu(builder.np.ones((count - 1, count)), 1))
        from_middle = passed - passed[:, [self.middle]]
        log_time = builder.let("log_time", builder.np.array(self.log_time.tolist()))
        slope = builder.random(trend.name, _student(1), trend.dims)
        line = float(self.log_rate) + (slope[:, None] if self.term else slope) * log_time
        baseline = line + pt.dot(steps, from_middle)
        if term := self.term:
            stratum = builder.data(
                "stratum", term.key("mu"), lambda x: x.codes(term.variable, term.levels)
            )
            level = self.variables[2]
            levels = builder.random(level.name, _student(WIDTH), level.dims)
            builder.add(MAIN, pt.concatenate([[0], levels])[stratum])
            baseline = baseline[stratum]
        builder.share("baseline", builder.let("baseline", baseline))

    def latex(self, page: notation.Page) -> None:
        each = (
            rf", \text{{ for each }} {notation.text(self.term.variable.text)}" if self.term else ""
        )
        if self.term:
            page.summands[MAIN].append(rf"\gamma_{{{notation.in_row(self.term.variable)}}}")
            page.priors.append(rf"\gamma_j &\sim \operatorname{{StudentT}}({DEGREES}, 0, {WIDTH})")
        student = rf"\operatorname{{StudentT}}({DEGREES}, 0, "
        page.priors += [
            rf"\log h_0(t_k) &= c + \tau \, \tilde{{t}}_k + w_k, \text{{ in {len(self.knots)} "
            rf"intervals}}{each}",
            rf"\tau &\sim {student}1)",
            rf"w_{{k + 1}} - w_k &\sim {student}s_k)",
        ]

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no baseline hazard")


def _student(scale: Any) -> Call:
    return Call("StudentT", {"nu": DEGREES, "mu": 0, "sigma": scale})
