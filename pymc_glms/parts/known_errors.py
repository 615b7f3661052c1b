"""``y | se(s)``: each outcome has a known standard error, alone or together with ``sigma``."""

from collections.abc import Sequence

from pymc_glms.design.design import Design
from pymc_glms.formulas.expressions import Expression
from pymc_glms.parts.base import Part, RowWise
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block
from pymc_glms.parts.shared.forms import Builder, DataSource, Translator
from pymc_glms.parts.shared.joining import Row


class KnownErrors(RowWise):
    """Independent errors add in their squares."""

    rank, reads = 60, ("se",)

    def __init__(self, design: Design) -> None:
        self.left, self.errors = design.response.left, design.response.left.by_row["se"]
        self.sigma = r"\sigma_i" if "sigma" in design.predictors else r"\sigma"
        self.blocks: list[Block] = []

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list["KnownErrors"]:
        return [cls(design)] if "se" in design.response.left.by_row else []

    def pymc(self, builder: Builder) -> None:
        builder.share("se", builder.data("se", "se", self._source))

    def _source(self, data: DataSource) -> str:
        if isinstance(self.errors, Expression):
            return data.numbers(self.errors)
        return f"np.full(len(data), {self.errors!r})"

    def add_noise(self, row: Row) -> None:
        errors = row.values["se"]
        if self.left.adds_sigma:
            errors = row.let("total_sd", row.pt.sqrt(errors**2 + row.natural("sigma") ** 2))
        row.values["sigma"] = errors

    def latex(self, page: notation.Page) -> None:
        known = notation.by_row(self.errors)
        own = f"({page.arguments['sigma']})" if "sigma" in page.arguments else self.sigma
        both = rf"\sqrt{{{{{known}}}^2 + {own}^2}}"
        page.arguments["sigma"] = both if self.left.adds_sigma else known

    def bambi(self, translator: Translator) -> None:
        translator.lacks("no known standard errors")
