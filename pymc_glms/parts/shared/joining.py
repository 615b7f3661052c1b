"""What a part is handed when it changes the family's arguments row by row."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pymc_glms._support.lazy import pt
from pymc_glms.families.continuous import Gaussian
from pymc_glms.families.links import Link, Value
from pymc_glms.families.numerics import softplus
from pymc_glms.formulas.expressions import OPERATORS, Expression, apply_function
from pymc_glms.formulas.nonlinear import compute


class Row:
    """The linear predictors, and all that the parts share, on their way to the family.

    Attributes
    ----------
    values
        By name. One whose name is in `links` is still on the scale of that link.
    priors
        Log densities, by row, of data other than the outcome.
    """

    pt: Any = pt

    def __init__(self, values: Mapping[str, Any], links: Mapping[str, Link]) -> None:
        self.values, self.links = dict(values), dict(links)
        self.priors: dict[str, Any] = {}

    def natural(self, name: str) -> Any:
        """Put a parameter on its own scale, and give it."""
        if link := self.links.pop(name, None):
            self.values[name] = link.inverse(self.values[name])
        return self.values[name]

    def let(self, name: str, value: Any) -> Any:
        """A value that the source gives a line of its own."""
        return value

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """What a function of tensors gives. The source gets a copy of the function."""
        return function(*arguments)

    def normal_logp(self, value: Any, mean: Any, sd: Any) -> Any:
        """The log density of a normal distribution."""
        return Gaussian().logp(value, Value(mean), Value(sd))

    def arithmetic(self, expression: Expression) -> Any:
        """A non-linear formula's value."""
        return compute(expression, self.values, pt, _WITH_FINITE_GRADIENTS, _apply)


def _apply(function: str, value: Any, xp: Any) -> Any:
    """PyTensor's ``logaddexp`` is stable only once it is compiled, and predictions are not."""
    return softplus(value) if function == "log1p_exp" else apply_function(function, value, xp)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, float) or (isinstance(exponent, float) and exponent >= 1):
        return base**exponent
    is_zero, exponent = pt.eq(base, 0), pt.as_tensor(exponent)
    at_a_limit = is_zero | pt.isinf(base)
    limit = pt.switch(pt.eq(is_zero, exponent > 0), 0.0, np.inf)
    return pt.switch(at_a_limit, limit, pt.switch(at_a_limit, 1.0, base) ** exponent)


def _quotient(above: Any, below: Any) -> Any:
    if isinstance(below, float):
        return above / below
    is_zero, above = pt.eq(below, 0), pt.as_tensor(above)
    limit = pt.switch(above > 0, np.inf, pt.switch(above < 0, -np.inf, np.nan))
    return pt.switch(is_zero, limit, above / pt.switch(is_zero, 1.0, below))


# At a dose of zero, (half / dose)^hill has a value, but the plain rules give its gradient as NaN.
_WITH_FINITE_GRADIENTS = OPERATORS | {ast.Pow: _power, ast.Div: _quotient}
