"""Pieces of Python source. The user's text reaches it only as a string literal or a safe name."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from pymc_glms.priors import Call

LINE_LENGTH = 100


class Identifiers:
    """Hands out legal names, each once."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {*reserved, *keyword.kwlist}

    @classmethod
    def for_python(cls) -> "Identifiers":
        """Names that shadow nothing that the generated code uses."""
        return cls(["np", "pd", "pm", "pt", "data", "model", "coords", "build", *dir(builtins)])

    def fresh(self, wanted: str) -> str:
        """The nearest legal name that is still free."""
        letters = unicodedata.normalize("NFKC", wanted)
        base = re.sub("_+", "_", "".join(c if f"x{c}".isidentifier() else "_" for c in letters))
        base = base.strip("_") if base.strip("_").isidentifier() else f"x_{base.strip('_')}"
        name, number = base, 1
        while name in self._taken:
            name, number = f"{base}_{number}", number + 1
        self._taken.add(name)
        return name


def literal(value: Any) -> str:
    """Source for text, a number, a prior's ``.dist``, or a list or tuple of those."""
    if isinstance(value, Call):
        return f"pm.{value.name}.dist({', '.join(keywords(value))})"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, str):
        quoted = repr(str(value))
        return quoted if {'"', "'"} & set(value) else f'"{quoted[1:-1]}"'
    return repr(value)


def keywords(call: Call) -> list[str]:
    """A prior's arguments, without the last digits of a default's arithmetic."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return [short(entry) for entry in value]
        if isinstance(value, float):
            return int(value) if value.is_integer() and abs(value) < 1e9 else float(f"{value:.12g}")
        return value

    return [f"{name}={literal(short(value))}" for name, value in call.arguments.items()]


def wrapped(start: str, pieces: list[str], separator: str, end: str, indent: int) -> list[str]:
    """One line if it fits; otherwise the pieces fill lines between the brackets."""
    whole = start + separator.join(pieces) + end
    if indent + len(whole) <= LINE_LENGTH:
        return [whole]
    if not end:
        start, end = f"{start}(", ")"
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if indent + 5 + len(lines[-1] + separator + piece) <= LINE_LENGTH:
            lines[-1] += separator + piece
        elif separator == ", ":
            lines[-1:] = [f"{lines[-1]},", piece]
        else:
            lines.append(separator.lstrip() + piece)
    return [start, *(f"    {line}" for line in lines), end]
