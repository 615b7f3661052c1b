"""The lessons as notebooks, held to what Jupyter's and MyST's own parsers read."""

import re

import nbformat
import pytest
from helpers import ROOT
from markdown_it import MarkdownIt
from myst_nb.core.read import read_myst_markdown_notebook

from pymc_glms.export.notebooks import notebooks

LESSONS = ROOT / "docs" / "lessons"
HANDED_OUT, SOLVED = notebooks(), notebooks(solutions=True)


def cells(text, kind):
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def test_every_lesson_is_written():
    pages = {path.stem for path in LESSONS.glob("*.md")} - {"index"}
    assert {name[3:].removesuffix(".ipynb") for name in SOLVED} == pages


@pytest.mark.parametrize("name", SOLVED)
def test_a_notebook_has_the_code_that_the_manual_runs(name):
    page = (LESSONS / name[3:]).with_suffix(".md").read_text(encoding="utf-8")
    code = [x for x in read_myst_markdown_notebook(page).cells if x.cell_type == "code"]
    assert cells(SOLVED[name], "code") == [x.source for x in code]
    withheld = ["# Your answer" if x.metadata.get("tags") else x.source for x in code]
    assert cells(HANDED_OUT[name], "code") == withheld
    count = withheld.count("# Your answer")
    assert count >= 2
    assert withheld[-count:] == ["# Your answer"] * count


@pytest.mark.parametrize("name", SOLVED)
def test_a_notebook_has_no_sphinx_markup_or_dead_link(name):
    prose = "\n\n".join(cells(HANDED_OUT[name], "markdown"))
    assert not re.search(r"\{[\w:-]+\}`|[`:]{3}\{|^:\w+:|^---$|\.md\b", prose, re.MULTILINE)
    assert set(re.findall(r'(?:href|src)="(.*?)"', MarkdownIt().render(prose))) <= set(SOLVED)


def test_a_notebook_defines_the_terms_that_the_manual_links_to():
    (text,) = (text for name, text in HANDED_OUT.items() if "roaches" in name)
    assert "**Offset.** A term whose coefficient is fixed at 1." in cells(text, "markdown")[-1]
