"""Sphinx settings. The lessons and the gallery are executed on every build."""

import sys
from pathlib import Path

import pymc_glms

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "pymc_glms"
author = "The pymc_glms developers"
copyright = f"2026, {author}"
release = pymc_glms.__version__

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",  # So that formulas are typeset without a network.
    "gallery",
]
exclude_patterns = ["_build", "_extensions"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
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
html_theme_options = {"header_links_before_dropdown": 6}
