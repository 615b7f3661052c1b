"""Terms such as ``s(x)`` and ``mo(x)``. Each kind is declared beside its part, in ``parts/``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pymc_glms.design.labels import Label
from pymc_glms.design.response import Response
from pymc_glms.design.variables import Variables
from pymc_glms.families import Family
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.text import Invocation, Option


@dataclass(frozen=True)
class SpecialTerm:
    """What a special term has learned from the fitted table.

    Declaring a subclass adds its `function` to the formula language. Its fields are saved with a
    fit, so they hold only numbers, text, tuples, expressions and columns.

    Attributes
    ----------
    function, synonyms, options
        What it is called in a formula, and the arguments that may follow its variable.
    reads_labels
        Its variable takes a few levels, and so has no slope.
    is_basis
        Its columns are multiplied by coefficients, so other terms may be collinear with it.
    has_one_slope
        All its `slope_columns` share one coefficient.
    joins_rows
        It makes a row's outcome depend on those of others.
    """

    kinds: ClassVar[dict[str, type["SpecialTerm"]]] = {}
    function: ClassVar[str]
    synonyms: ClassVar[tuple[str, ...]] = ()
    options: ClassVar[tuple[str, ...]] = ()
    reads_labels: ClassVar[bool] = False
    is_basis: ClassVar[bool] = True
    has_one_slope: ClassVar[bool] = False
    joins_rows: ClassVar[bool] = False

    variable: Expression

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if hasattr(cls, "function"):
            SpecialTerm.kinds |= dict.fromkeys([cls.function, *cls.synonyms], cls)

    @property
    def has_derivative(self) -> bool:
        """Whether what it adds has a slope along its variables."""
        return True

    @classmethod
    def read(cls, call: Invocation) -> tuple[Expression, dict[str, Option]]:
        """The variable and the options."""
        text, options = call.split(cls.options)
        return Expression.parse(text), options

    @classmethod
    def variables_in(cls, call: Invocation) -> tuple[Expression, ...]:
        """Every variable that a call names."""
        return (cls.read(call)[0],)

    @classmethod
    def check(cls, call: Invocation, family: Family, parameter: str) -> None:
        """Refuse a use that no data could mend."""

    @classmethod
    def columns_needed(cls, variable: Expression, labels: Sequence[Label]) -> list[str]:
        """The columns that it reads for one of its variables, and an outcome with these labels."""
        return list(variable.columns)

    @classmethod
    def learn(
        cls, variable: Expression, options: dict[str, Any], variables: Variables, response: Response
    ) -> Self:
        """Check the fitted table, and keep what new rows must share with it."""
        return cls(variable)

    @classmethod
    def implied(
        cls, call: Invocation, calls: Sequence[Invocation], variables: Variables
    ) -> tuple[Expression, ...]:
        """Variables that must also have plain slopes, in a formula with these special terms."""
        return ()

    def beside(self, terms: Sequence["SpecialTerm"]) -> Self:
        """The term as it must be among all those of its formula, once they have been learned."""
        return self

    def encode(self, variables: Variables) -> np.ndarray:
        """Its columns, for fitted and new rows alike."""
        raise NotImplementedError

    def new_levels(self, variables: Variables) -> list[Any]:
        """The labels of any levels that a table has, and the fitted one did not."""
        return []

    def slope_columns(self, encoded: np.ndarray) -> np.ndarray:
        """Any columns that it multiplies by plain slopes. Default priors allow for them."""
        return np.empty((len(encoded), 0))

    @property
    def variables(self) -> tuple[Expression, ...]:
        """Every variable that it reads, as `variables_in` gave them."""
        return (self.variable,)

    @property
    def name(self) -> str:
        """The term without its options, such as ``s(x)``."""
        return f"{self.function}({self.variable.text})"

    def key(self, parameter: str) -> str:
        """Where `Rows` holds its columns."""
        return f"{parameter}.{self.name}"


def variables_in(calls: Iterable[Invocation]) -> list[Expression]:
    """Every variable that some special terms name."""
    return [x for call in calls for x in SpecialTerm.kinds[call.function].variables_in(call)]
