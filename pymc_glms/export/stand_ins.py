"""Stand-ins for PyMC's values, which record what is done with them as Python source."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pymc_glms.distributions import Call

# How tightly each kind of expression binds.
COMPARISON, SUM, PRODUCT, POWER, ATOM = range(5)


def _operator(symbol: str, binding: int, *, reflected: bool = False) -> Callable[..., "Source"]:
    def apply(self: "Source", other: Any) -> "Source":
        left, right = (other, self) if reflected else (self, other)
        # Brackets keep the order of the arithmetic, so that the source rounds as the model does.
        needs = (ATOM, ATOM) if binding == POWER else (binding, binding + 1)
        return Source(f"{_bracketed(left, needs[0])}{symbol}{_bracketed(right, needs[1])}", binding)

    return apply


class Source:
    """An expression as text."""

    __array_ufunc__ = None  # NumPy must leave arithmetic with its arrays to this class.

    def __init__(self, text: str, binding: int = ATOM) -> None:
        self.text, self.binding = text, binding

    def __getattr__(self, name: str) -> "Source":
        if name.startswith("_"):
            raise AttributeError(name)
        return Source(f"{_bracketed(self, ATOM)}.{name}")

    def __call__(self, *arguments: Any, **keywords: Any) -> "Source":
        listed = [*map(literal, arguments), *(f"{k}={literal(v)}" for k, v in keywords.items())]
        return Source(f"{self.text}({', '.join(listed)})")

    def __getitem__(self, index: Any) -> "Source":
        axes = index if isinstance(index, tuple) else (index,)
        return Source(f"{_bracketed(self, ATOM)}[{', '.join(map(literal, axes))}]")

    def __neg__(self) -> "Source":
        return Source(f"-{_bracketed(self, POWER)}", PRODUCT)

    __add__, __radd__ = _operator(" + ", SUM), _operator(" + ", SUM, reflected=True)
    __sub__, __rsub__ = _operator(" - ", SUM), _operator(" - ", SUM, reflected=True)
    __mul__, __rmul__ = _operator(" * ", PRODUCT), _operator(" * ", PRODUCT, reflected=True)
    __truediv__, __rtruediv__ = _operator(" / ", PRODUCT), _operator(" / ", PRODUCT, reflected=True)
    __pow__, __rpow__ = _operator("**", POWER), _operator("**", POWER, reflected=True)
    __matmul__, __gt__ = _operator(" @ ", PRODUCT), _operator(" > ", COMPARISON)


def _bracketed(value: Any, binding: int) -> str:
    text = literal(value)
    own = value.binding if isinstance(value, Source) else PRODUCT if text.startswith("-") else ATOM
    return text if own >= binding else f"({text})"


def literal(value: Any) -> str:
    """Source for a recorded value, text, a number, a prior's ``.dist``, or a sequence of those."""
    match value:
        case Source():
            return value.text
        case Call():
            return getattr(Source("pm"), value.name).dist(**value.arguments).text
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple() if len(value) == 1:
            return f"({literal(value[0])},)"
        case tuple():
            return f"({', '.join(map(literal, value))})"
        case slice():
            return ":".join(
                "" if end is None else literal(end) for end in (value.start, value.stop)
            )
        case str():
            quoted = repr(str(value))
            return quoted if {'"', "'"} & set(value) else f'"{quoted[1:-1]}"'
        case np.generic():
            return literal(value.item())
        case float() if not np.isfinite(value):
            return "np.inf" if value > 0 else "-np.inf"
        case float() if value.is_integer() and abs(value) < 100:
            return str(int(value))
    return repr(value)
