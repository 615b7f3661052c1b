"""Reading a formula's text: its brackets, its quotes, and the arguments of a call."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pymc_glms.errors import ModelError, nearest

NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
QUOTED = r"`[^`]+`|\"[^\"]*\"|'[^']*'"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
DEEPEST = 40
_BRACES = {"{": "I(", "}": ")"}
_ATOM = re.compile(rf"`[^`]+`|{NUMBER}|{NAME}(?P<call>\s*\()?|%in%|\*\*|\S")

type Option = float | bool | str | tuple[float, ...]


class Invocation(NamedTuple):
    """A call such as ``bs(x, df = 4)``, with its arguments still as text."""

    text: str
    function: str
    positional: tuple[str, ...]
    keywords: dict[str, str]

    def named(self, names: Sequence[str]) -> dict[str, str]:
        """Every argument under its name, matched by name and then by position as R does."""
        for name in self.keywords.keys() - set(names):
            raise ModelError(f"{self.text} has no argument {name!r}. {nearest(name, names)}")
        unnamed = [name for name in names if name not in self.keywords]
        if len(self.positional) > len(unnamed):
            raise ModelError(f"{self.text} has too many arguments. It takes {', '.join(names)}.")
        return dict(zip(unnamed, self.positional, strict=False)) | self.keywords

    def split(self, names: Sequence[str]) -> tuple[str, dict[str, Option]]:
        """The variable that comes first, and the values of the options that follow it."""
        given = self.named(["x", *names])
        if "x" not in given:
            raise ModelError(f"{self.text} needs a column, as in {self.function}(x).")
        return given.pop("x"), {name: self.option(name, text) for name, text in given.items()}

    def option(self, name: str, text: str) -> Option:
        """The value of an argument that is a number, a flag, quoted text or ``c(1, 2)``."""
        if re.fullmatch(rf"[-+]?{NUMBER}", text):
            return float(text)
        if text in ("TRUE", "True", "T", "FALSE", "False", "F"):
            return text.startswith("T")
        if re.fullmatch(r"\"[^\"]*\"|'[^']*'", text):
            return text[1:-1]
        listed = as_invocation(text)
        numbers = listed.positional if listed and listed.function == "c" else ()
        if numbers and all(re.fullmatch(rf"[-+]?{NUMBER}", number) for number in numbers):
            return tuple(map(float, numbers))
        raise ModelError(
            f"In {self.text}, {name} must be a number or quoted text, not {text}. "
            f"{self.function}() takes one column."
        )


def as_invocation(text: str) -> Invocation | None:
    """The call, if the whole text is one."""
    text = text.strip()
    start = re.match(rf"({NAME})\s*\(", text)
    if not start or closing(text, start.end() - 1) != len(text) - 1:
        return None
    positional, keywords = [], {}
    for argument in split_outside_brackets(text[start.end() : -1], ","):
        if keyword := re.fullmatch(rf"\s*({NAME})\s*=(?!=)(.*)", argument, re.DOTALL):
            if keyword[1] in keywords:
                raise ModelError(f"{text} gives {keyword[1]} twice. Keep one.")
            keywords[keyword[1]] = keyword[2].strip()
        elif argument.strip():
            positional.append(argument.strip())
    return Invocation(text, start[1], tuple(positional), keywords)


def split_formula(formula: str) -> tuple[str, str]:
    """The text on either side of the tilde."""
    if not isinstance(formula, str):
        raise ModelError(
            f"A formula must be text such as 'y ~ x', not a {type(formula).__name__}. Give all "
            "else by name, as in GLM('y ~ x', family='gaussian', data=table)."
        )
    # Bambi writes I(x / 100) as {x / 100}.
    respelt = re.sub(rf"{QUOTED}|[{{}}]", lambda x: _BRACES.get(x[0], x[0]), formula)
    if any(depth > DEEPEST for _, _, depth in _marks(respelt)):
        raise ModelError(f"A formula's brackets may be nested at most {DEEPEST} deep.")
    sides = [side.strip() for side in split_outside_brackets(respelt, "~")]
    if len(sides) != 2 or not all(sides):
        raise ModelError(
            f"{formula!r} is not a formula. Write 'y ~ x', or 'y ~ 1' for no predictor."
        )
    if indexed := re.search(rf"({NAME})\s*\[\s*({NAME})\s*\]", re.sub(QUOTED, "", sides[1])):
        name, index = indexed.groups()
        raise ModelError(
            f"A formula has no indexes, as in {indexed[0]}. For an intercept for each level, write "
            f"0 + C({index}), or (1 | {index}) to pool them. In a non-linear formula, write {name} "
            f"alone, and add the formula '{name} ~ 0 + C({index})'."
        )
    return sides[0], sides[1]


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at a character wherever it is neither quoted nor bracketed."""
    cuts = [at for at, mark, depth in _marks(text) if mark == separator and depth == 0]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, None], strict=True)]


def atoms(text: str) -> Iterator[str]:
    """Names, numbers, operators, whole calls and whole brackets."""
    position = 0
    while found := _ATOM.search(text, position):
        position = found.end()
        if found["call"] or found[0] == "(":
            position = closing(text, position - 1) + 1
        yield text[found.start() : position]


def closing(text: str, opening: int) -> int:
    """Where the bracket that opens at this position closes."""
    for at, mark, depth in _marks(text[opening:]):
        if mark == ")" and depth == 0:
            return opening + at
    raise ModelError(f"A bracket is never closed in {text!r}.")


def _marks(text: str) -> Iterator[tuple[int, str, int]]:
    """Each unquoted character with the number of brackets around it."""
    depth = 0
    for found in re.finditer(rf"{QUOTED}|\S", text):
        if found[0] == ")":
            depth -= 1
        yield found.start(), found[0], depth
        if found[0] == "(":
            depth += 1
