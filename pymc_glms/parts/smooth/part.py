"""One smooth in one linear predictor. A smooth by group is a part for each level."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np

from pymc_glms._support.lazy import sparse
from pymc_glms.design.design import Design
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import STANDARD_NORMAL, HalfCauchy, Prior
from pymc_glms.errors import ModelError
from pymc_glms.parts.base import Part, TermPart, chain, possible_prefixes, prefixes_for
from pymc_glms.parts.gaussian import GaussianBlock
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Keys, Section
from pymc_glms.parts.shared.forms import Builder, DataSource
from pymc_glms.parts.shared.names import Names
from pymc_glms.parts.shared.scales import Scales, rounded, wide_prior
from pymc_glms.parts.smooth.term import SmoothTerm

MANY_ROWS = 10_000


def _keys(kind: str, term: SmoothTerm, parameter: str, prefixes: Sequence[str], *own: str) -> Keys:
    """For ``"sds"`` or a ``"line"``: after its `own` name, those of ever more smooths."""
    stem = f"sds_{term.stem}" if kind == "sds" else f"{term.stem}_line"
    names = [*own, *([f"{stem}:{term.by.text}"] if term.by else []), stem]
    if kind == "sds":
        names.append("sds")
    return Keys(chain(prefixes, names), (parameter, "s", *(x.text for x in term.variables)))


class Smooth(TermPart[SmoothTerm], GaussianBlock):
    """The summary has the slope of its overall trend, and how much it bends away from that.

    Attributes
    ----------
    level
        For a smooth by group, the position of this part's level.
    spans
        Which of the penalised coefficients, its `effects`, each ``sds`` governs.
    """

    rank, term_type = 40, SmoothTerm

    def __init__(
        self, design: Design, predictor: Predictor, output: int, term: SmoothTerm, level: int
    ) -> None:
        self.level = level
        super().__init__(design, predictor, output, term)

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list[Self]:
        return [
            cls(design, predictor, output, term, level)
            for predictor in design.predictors.values()
            for output in range(len(predictor.prefixes))
            for term in predictor.specials
            if isinstance(term, SmoothTerm)
            for level in range(len(term.levels) or 1)
        ]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        found = []
        for parameter, side in specification.parse().items():
            for call in (x for x in side.specials if SmoothTerm.kinds[x.function] is SmoothTerm):
                term = SmoothTerm.unlearned(*SmoothTerm.read(call))
                kinds = ["sds"] if term.period else ["sds", "line"]
                for prefixes in possible_prefixes(specification, parameter):
                    found += [_keys(kind, term, parameter, prefixes) for kind in kinds]
        return found

    def declare(self) -> list[Block]:
        term = self.term
        self._require_level_means()
        self.channels, self.suffix = [self.channel], term.name.removeprefix(term.stem)
        self.suffix += f"[{term.levels[self.level]}]" if term.levels else ""
        texts = [axis.text for axis in term.axes]
        self.directions = [*texts, ":".join(texts)] if term.second else [""]
        tags = [f"[{x}]{self.suffix}" if x else self.suffix for x in self.directions]
        self.sds = self._block("sds", [f"sds_{term.stem}{tag}" for tag in tags], Section.SCALES)
        self.sds.domain = "positive"
        # In a file of format 2 the basis has a trend too, so the line means little by itself.
        section = Section.COEFFICIENTS if term.trends else Section.HIDDEN
        names = [f"{term.stem}_line{tag}" for tag in tags[: term.n_lines]]
        self.line = self._block("line", names, section)
        self.line.link = self.link
        ends = list(accumulate(term.block_sizes))
        self.spans = list(map(slice, [0, *ends[:-1]], ends))
        names = [f"{self._named('bend')}[{j}]" for j in range(1, ends[-1] + 1)]
        self.effects = Block(names, Section.HIDDEN)
        return [self.sds, self.line, self.effects]

    def _named(self, ending: str) -> str:
        return f"{self.prefix}{self.term.stem}_{ending}{self.suffix}"

    def _block(self, kind: str, names: list[str], section: Section) -> Block:
        parameter, prefixes = self.predictor.parameter, prefixes_for(self.predictor, self.output)
        keys = [_keys(kind, self.term, parameter, prefixes, name) for name in names]
        return Block([self.prefix + name for name in names], section, keys=keys)

    def _require_level_means(self) -> None:
        by, predictor = self.term.by, self.predictor
        if not (by and self.term.levels):
            return
        terms = [x.variables for x in predictor.columns] + [x.factors for x in predictor.groups]
        if not any(x.columns == by.columns for term in terms for x in term):
            raise ModelError(
                f"Each curve of {self.term.name} averages zero, so the levels need intercepts of "
                f"their own. Add the term {by.text} to the formula."
            )

    def settle(self, rows: Rows) -> None:
        # With few rows the posterior is far from normal, and small steps cost little.
        self.first_attempt = int(rows.weights @ (self.multiplier(rows) != 0) < MANY_ROWS)

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        unit, count = scales.of(self.predictor.parameter).unit, len(self.line)
        steps = scales.term_steps(self.predictor.parameter).get(self.key, np.empty(0))
        own = steps[self.level * count : (self.level + 1) * count]
        # Most curves bend by less than a unit, but one of many cycles needs a hundred.
        return {
            self.sds: [HalfCauchy(rounded(self._unit(rows, scales) / 2))] * len(self.sds),
            self.line: [wide_prior(0, unit / step) for step in own],
        }

    def name_variables(self, names: Names) -> None:
        self.sds_variables = [names.scalar(self.sds, at) for at in range(len(self.sds))]
        self.line_variables = [names.scalar(self.line, at) for at in range(len(self.line))]
        numbers, dim = range(1, len(self.effects) + 1), f"{self.term.stem}_number"
        self.variable = names.vector(self.effects, self._named("bend"), dim, numbers)
        self.variables = [*self.sds_variables, *self.line_variables, self.variable]
        self.z, self.dims = names.fresh(self._named("z")), self.variable.dims

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        unit = self._unit(rows, scales)
        small_slopes = unit / 10 / np.array(self.term.units[: len(self.line)])
        yield self.line.named(0.0, small_slopes) | self.sds.named(unit / 2)

    def _unit(self, rows: Rows, scales: Scales) -> float:
        """A large change in the curve. With a numeric `by`, the curve is a slope."""
        is_slope = self.term.by and not self.term.levels
        step = scales.step(self.multiplier(rows)) if is_slope else 1.0
        return scales.of(self.predictor.parameter).unit / step

    def multiplier(self, rows: Rows) -> np.ndarray:
        """Of the curve in each row: a numeric `by`, or whether the row has this part's level."""
        return rows[self.key][:, self.end + self.level] if self.term.by else np.ones(rows.size)

    def design_matrices(self, rows: Rows) -> list[Any]:
        columns = rows[self.key][:, len(self.line) : self.end] * self.multiplier(rows)[:, None]
        return [sparse.csr_array(columns) if self.term.levels else columns]

    def scales(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(self.sds.of(values), self.term.block_sizes, axis=-1)[..., None, :]

    def pymc(self, builder: Builder) -> None:
        pt, dims = builder.pt, self.dims
        sds = [builder.parameter(x) for x in self.sds_variables]
        slopes = [builder.parameter(x) for x in self.line_variables]
        z = builder.random(self.z, STANDARD_NORMAL, dims)
        scale = pt.repeat(pt.stack(sds), self.term.block_sizes) if sds[1:] else sds[0]
        penalised = builder.keep(self.variable.name, z * scale, dims)
        columns, end = builder.data(f"{self.key}_columns", self.key, self._source), self.end
        curve = pt.dot(columns[:, len(slopes) : end], penalised)
        for at, slope in enumerate(slopes):
            curve = curve + slope * columns[:, at]
        builder.add(self.channel, columns[:, end + self.level] * curve if self.term.by else curve)

    @property
    def end(self) -> int:
        """Where the curve's columns end among the term's, and those of `by` begin."""
        return len(self.line) + len(self.effects)

    def _source(self, data: DataSource) -> str:
        def write(function: Callable[..., Any], *arguments: str, **constants: Any) -> str:
            return data.call(function, ", ".join(arguments), **constants)

        term = self.term
        columns = term.columns([data.numbers(axis) for axis in term.axes], write)
        if term.by is None:
            return columns
        if not term.levels:
            return f"np.column_stack([{columns}, {data.numbers(term.by)}])"
        return f"np.hstack([{columns}, np.eye({len(term.levels)})[{data.codes(term.by)}]])"

    def latex(self, page: notation.Page) -> None:
        term, owner = self.term, notation.owner(self.predictor, self.output)
        label = ", ".join(notation.text(axis.text) for axis in term.axes)
        summand = f"({', '.join(map(notation.in_row, term.axes))})"
        if term.by and not term.levels:
            label += f", {notation.text(term.by.text)}"
            summand += rf" \, {notation.in_row(term.by)}"
        elif term.by:
            level = notation.text(term.levels[self.level])
            label += f", {level}"
            summand += rf" \, [{notation.in_row(term.by)} = {level}]"
        page.summands[self.channel].append(f"s{owner}_{{{label}}}{summand}")
        at = "(x, z)" if term.second else "(x)"
        tags = [f"{owner}_{{{label}{x}}}" for x in ([", 1", ", 2", ", 3"] if term.second else [""])]
        lines = ["x", "z", "x z"][: term.n_lines]
        pieces = [rf"\gamma{tag} \, {line}" for tag, line in zip(tags, lines, strict=False)]
        pieces += [
            rf"\tau{tag} \textstyle\sum_{{j={span.start + 1}}}^{{{span.stop}}} w_j B_j{at}"
            for tag, span in zip(tags, self.spans, strict=True)
        ]
        note = rf", \text{{ with period }} {notation.number(term.period)}" if term.period else ""
        page.priors.append(
            rf"s{owner}_{{{label}}}{at} &= {' + '.join(pieces)}, \quad w_j \sim "
            rf"\operatorname{{Normal}}(0, 1){note}"
        )
        for symbol, block in ((r"\gamma", self.line), (r"\tau", self.sds)):
            for entry in range(len(block)):
                page.priors.append(notation.distributed(symbol + tags[entry], block, entry))
