"""Sphinx settings. The lessons and the gallery are executed on every build."""

import os
import re
import sys
import zlib
from pathlib import Path

import nbformat
from sphinx.util import logging

import pymc_glms

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))
# The notebooks' kernels inherit this, and show Matplotlib's own figures only if it is not set.
os.environ.pop("MPLBACKEND", None)

project = "pymc_glms"
author = "The pymc_glms developers"
copyright = f"2026, {author}"
release = pymc_glms.__version__

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",  # So that formulas are typeset without a network.
    "books",
    "gallery",
]
exclude_patterns = ["_build", "_extensions"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 900
nb_execution_raise_on_error = True
nb_execution_in_temp = True
nb_merge_streams = True
nb_code_prompt_show = "Show the solution"
nb_code_prompt_hide = "Hide the solution"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "pydata_sphinx_theme"
html_title = "pymc_glms"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 7}

DRAWS_A_FIGURE = re.compile(r"\bplots\.(?!effects_table)\w+\(|\bplt\.|\.plot\(")


def cells_without_their_figure(notebook):
    """The code of each cell that draws a figure, and has no picture among its outputs."""
    return [
        cell.source
        for cell in notebook.cells
        if cell.cell_type == "code"
        and DRAWS_A_FIGURE.search(cell.source)
        and not any("image/png" in output.get("data", {}) for output in cell.outputs)
    ]


def warn_of_missing_figures(app, _doctree):
    """A warning fails the build."""
    page = app.env.docname
    executed = Path(app.env.mystnb_config.output_folder, f"{page}.ipynb")
    if executed.exists():
        for code in cells_without_their_figure(nbformat.read(executed, as_version=4)):
            logging.getLogger(__name__).warning("No figure came of:\n%s", code, location=page)


def spread_out_the_lessons(_app, _environment, pages):
    """Each process reads a run of pages, and in alphabetical order one would get every lesson."""
    pages.sort(key=lambda page: zlib.crc32(page.encode()))


def setup(app):
    # It only copies files at the end, but does not say so, which would rule out a parallel build.
    if mathjax := app.extensions.get("sphinx-mathjax-offline"):
        mathjax.parallel_read_safe = True
    app.connect("env-before-read-docs", spread_out_the_lessons)
    app.connect("doctree-read", warn_of_missing_figures)
