"""What a part is handed when it predicts, writes itself in PyMC, or is translated to Bambi."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from pymc_glms.design.columns import Column
from pymc_glms.design.groups import GroupTerm
from pymc_glms.design.labels import Label
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.distributions import Call
from pymc_glms.formulas.expressions import Expression
from pymc_glms.parts.shared.block import Channel
from pymc_glms.parts.shared.names import Variable


class Prediction:
    """The family's arguments for some draws and rows, as the parts add to them.

    Attributes
    ----------
    values
        The draws, as (draw, parameter).
    seed
        For the effects of unseen groups. With None, those effects are zero.
    by_row, shared
        Each linear predictor, as (draw, row); and the arguments that all rows share.
    """

    def __init__(self, values: np.ndarray, rows: Rows, seed: int | None) -> None:
        self.values, self.rows, self.seed = values, rows, seed
        self.by_row: dict[Channel, np.ndarray] = {}
        self.shared: dict[str, np.ndarray] = {}

    def add(self, channel: Channel, summand: np.ndarray) -> None:
        """Add to a linear predictor."""
        self.by_row[channel] = self.by_row[channel] + summand if channel in self.by_row else summand


class DataSource(Protocol):
    """Writes the lines of ``code()`` that read the table, and gives the names that they define."""

    weights: str | None

    def numbers(self, expression: Expression) -> str: ...

    def as_given(self, expression: Expression) -> str: ...

    def define(self, wanted: str, source: str) -> str: ...

    def copied(self, function: Callable[..., Any]) -> str: ...

    def codes(self, expression: Expression, levels: Sequence[Label] | None = None) -> str: ...

    def group(self, term: GroupTerm) -> str: ...

    def series(self, factors: Sequence[Expression]) -> str: ...

    def matrix(self, columns: Sequence[Column]) -> str: ...

    def constant(self, name: str, array: np.ndarray) -> str: ...

    def call(self, function: Callable[..., Any], argument: str, **constants: Any) -> str: ...


class Builder:
    """Takes a part's graph.

    One builder makes the ``pm.Model``. A second runs the same lines on placeholders, which gives
    predictions and prior draws. In a third, `pm`, `pt` and every value record what is done with
    them as source. So a part is written once, in plain PyMC, and its uses cannot drift apart.
    """

    pm: Any
    pt: Any
    np: Any
    # What parts leave for later ones, under names that they agree on.
    made: dict[Any, Any]

    def parameter(self, variable: Variable) -> Any:
        """One of the part's variables, under its own prior. It is the centred twin, if any."""
        name, prior = variable.centred or variable.name, variable.prior
        if prior.name != "Constant":
            return self.random(name, prior, variable.dims)
        value = self.np.full(variable.entries.shape, prior.arguments["value"], dtype="float64")
        return self.keep(name, self.pt.as_tensor(value), variable.dims)

    def random(self, name: str, call: Call, dims: tuple[str, ...] = ()) -> Any:
        """A random variable."""

    def ordered(
        self,
        name: str,
        call: Call,
        dims: tuple[str, ...],
        start: np.ndarray,
        bounds: tuple[float, float],
    ) -> Any:
        """A random vector, restricted to be increasing."""

    def keep(self, name: str, value: Any, dims: tuple[str, ...] = ()) -> Any:
        """A ``pm.Deterministic``."""

    def keep_entries(self, variables: Sequence[Variable], vector: Any) -> None:
        """Keep a vector's entries under the names of some variables."""

    def let(self, name: str, value: Any) -> Any:
        """A value that the source gives a line of its own."""

    def comment(self, text: str) -> None:
        """A line of explanation in the source."""

    def data(self, name: str, key: str, source: Callable[[DataSource], str]) -> Any:
        """The array that `Rows` has under a key, and how the source gets it from the table."""

    def constant(self, name: str, array: np.ndarray) -> Any:
        """An array that belongs to the model, and not to the table's rows."""
        return array

    def design(self, predictor: Predictor) -> Any:
        """The design matrix, without the intercept."""

    def times_columns(self, predictor: Predictor, terms: dict[str, tuple[Variable, Any]]) -> Any:
        """The design matrix times the slopes, which come as one variable for each term."""

    def at_means(self, predictor: Predictor, effects: Any, slopes: Sequence[Any]) -> Any:
        """What the slopes add to the predictor where every column is at its mean."""

    def add(self, channel: Channel, summand: Any) -> None:
        """Add to a linear predictor."""

    def share(self, name: str, value: Any) -> None:
        """Give the family an argument that is no linear predictor."""


class Translator(Protocol):
    """Takes a part's terms and priors for Bambi."""

    rows: Rows

    def lacks(self, what: str) -> None:
        """Record why Bambi cannot express the model."""

    def column(self, column: Column, values: np.ndarray) -> str:
        """Bambi's term for a design column."""

    def factor(self, variable: Expression) -> str:
        """Bambi's term for a whole factor."""

    def grouping(self, term: GroupTerm) -> str:
        """Bambi's name for a grouping."""

    def term(self, parameter: str, name: str, prior: Call, *, varying: bool = False) -> None:
        """Add a term with its prior; for a group term, with the prior of its sd."""

    def constant(self, parameter: str, prior: Call) -> None:
        """Give a constant parameter its prior."""

    def thresholds(self, prior: Call, start: np.ndarray, *, ordered: bool) -> None:
        """Give the cutpoints their prior."""
