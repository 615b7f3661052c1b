"""The manual's lessons as Jupyter notebooks that need neither Sphinx nor the manual."""

import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any

_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_CODE_CELL = re.compile(r"^```\{code-cell\}\n(?::tags: \[(.*?)\]\n)?(.*?)\n```$", re.DOTALL | re.M)
_DOWNLOAD = re.compile(r"^.*\{nb-download\}.*$", re.M)
_LINK = re.compile(r"\[([^][]+)\]\(([\w./-]*)(?:#([\w-]+))?\)")
_SOLUTION = "hide-cell"
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def notebooks(solutions: bool = False) -> dict[str, str]:
    """The text of each lesson's notebook, under a file name that sorts in the course's order."""
    contents = _read("lessons/index.md").partition("```{toctree}")[2]
    lessons = re.findall(r"^[a-z][\w-]*$", contents, re.M)
    files = {f"{name}.md": f"{at:02}-{name}.ipynb" for at, name in enumerate(lessons, 1)}
    return {file: _notebook(page, files, solutions) for page, file in files.items()}


def _notebook(page: str, files: dict[str, str], solutions: bool) -> str:
    source = _DOWNLOAD.sub("", _FRONT_MATTER.sub("", _read(f"lessons/{page}")))
    first, *rest = _CODE_CELL.split(source)
    cells = [("markdown", first)]
    for tags, code, prose in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        is_withheld = _SOLUTION in (tags or "") and not solutions
        cells += [("code", "# Your answer" if is_withheld else code), ("markdown", prose)]
    # The glossary is not at hand, so the notebook ends with the entries that the lesson links to.
    glossary = _glossary()
    terms = {link[3] for link in _LINK.finditer(source) if link[2] == "../glossary.md" and link[3]}
    if terms:
        cells.append(("markdown", "\n\n".join(["## Terms", *(glossary[x] for x in sorted(terms))])))
    written = [
        _cell(at, kind, _plain_markdown(text, files) if kind == "markdown" else text)
        for at, (kind, text) in enumerate(cells)
        if text.strip()
    ]
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": _KERNEL}}
    return json.dumps(notebook | {"cells": written}, indent=1) + "\n"


def _plain_markdown(text: str, files: dict[str, str]) -> str:
    """With links only to the other notebooks."""

    def rewritten(link: re.Match[str]) -> str:
        words, page, _ = link.groups()
        if page in files:
            return f"[{words}]({files[page]})"
        return f"*{words}*" if page in ("", "../glossary.md") else f"*{words}* (in the manual)"

    return _LINK.sub(rewritten, text).replace("```{code-block} ", "```").strip()


def _cell(number: int, kind: str, text: str) -> dict[str, Any]:
    cell = {"id": f"cell-{number}", "cell_type": kind, "metadata": {}}
    unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return cell | unrun | {"source": text.splitlines(keepends=True)}


def _glossary() -> dict[str, str]:
    """Each entry as one paragraph, by its anchor."""
    entries = (x.split("\n", 1) for x in _read("glossary.md").split("\n## ")[1:])
    return {term.lower().replace(" ", "-"): f"**{term}.** {text.strip()}" for term, text in entries}


def _read(page: str) -> str:
    # A wheel has docs/ inside the package. A checkout has it beside, which is on the path too.
    return Path(import_module("pymc_glms").__path__[-1], "docs", page).read_text(encoding="utf-8")
