"""A non-linear formula: arithmetic that joins named linear predictors into the main one."""

from collections.abc import Iterator, Sequence
from operator import methodcaller

import numpy as np

from pymc_glms.design.design import Design
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import Cauchy
from pymc_glms.formulas.nonlinear import input_key, plain_name
from pymc_glms.parts.base import Part, RowWise
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block
from pymc_glms.parts.shared.forms import Builder, Translator
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.shared.scales import Scales

STARTS = 300
_FOR_FLAT = Cauchy(0, 10)


class Arithmetic(RowWise):
    """It has no parameter of its own. `others` are the parts of the predictors that it joins."""

    rank = 80

    def __init__(self, design: Design, others: Sequence[Part]) -> None:
        main = design.predictors["mu"]
        assert main.arithmetic
        self.arithmetic, self.inputs, self.others = main.arithmetic, main.inputs, others
        self.reads = [input_key(at) for at in range(len(self.inputs))]
        self.blocks: list[Block] = []

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["Arithmetic"]:
        return [cls(design, list(earlier))] if design.is_nonlinear else []

    def pymc(self, builder: Builder) -> None:
        for key, variable in zip(self.reads, self.inputs, strict=True):
            source = methodcaller("numbers", variable)
            builder.share(key, builder.data(variable.text, key, source))

    def join(self, row: Row) -> None:
        if row.values.keys() >= set(self.arithmetic.columns):
            row.values["mu"] = row.values["mu"] + row.arithmetic(self.arithmetic)

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """The priors' medians, and then their draws.

        Most draws of a vague prior lie where the curve is flat, so some are moved towards zero.
        """
        rng, starts = np.random.default_rng(0), {}
        blocks = [x for part in self.others for x in part.blocks if x.has_no_unit]
        for block in blocks:
            # A factor's levels are usually alike, so in half of the draws they move together.
            shares = rng.uniform(size=(STARTS, len(block)))
            shares[::2], shares[0] = shares[::2, :1], 0.5
            factors = 10 ** -(rng.uniform(0, 5, STARTS) * (np.arange(STARTS) % 3 == 1))
            for (at, prior), name in zip(block.scalar_priors(), block.names, strict=False):
                is_flat = not prior.is_proper(block.domain)
                law, (lower, upper) = _FOR_FLAT if is_flat else prior, prior.bounds(block.domain)
                drawn = law.quantile(shares[:, at - block.at.start], block.domain)
                smaller = drawn * factors
                starts[name] = np.where((lower < smaller) & (smaller < upper), smaller, drawn)
        return ({name: x[at] for name, x in starts.items()} for at in range(STARTS))

    def latex(self, page: notation.Page) -> None:
        symbols = [
            f"{notation.symbol(plain_name(name))}_i"
            if name not in self.reads
            else notation.arithmetic_in_row(self.inputs[self.reads.index(name)])
            for name in self.arithmetic.columns
        ]
        page.summands["mu", 0].append(notation.arithmetic(self.arithmetic.tree, symbols))

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no non-linear formula")
