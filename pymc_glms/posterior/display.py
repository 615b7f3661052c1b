"""A fit as a short table, for a terminal or a notebook."""

import html
import math
from typing import TYPE_CHECKING

import pandas as pd

from pymc_glms.errors import first_few

if TYPE_CHECKING:
    from pymc_glms.fit import Fit

MOST_ROWS = 40
CENTRED = "* This prior applies where the predictors are at their means."


def facts(fit: "Fit") -> dict[str, str]:
    """What was fitted, to what, and how."""
    problem, settings = fit._posterior.problem, fit._settings
    model, response = fit.model, problem.design.response
    groups = {block.term.name: len(block.term.cells) for block in problem.layout.blocks}
    rows = [
        f"{problem.rows.size:,} rows",
        *(f"{n:,} levels of {name}" for name, n in groups.items()),
    ]
    if fit._dropped:
        rows.append(f"{fit._dropped:,} more dropped for missing values")
    found = {
        "Family": f"{model.family} ({model.link} link)",
        "Formula": "; ".join(model.formulas),
        "Data": ", ".join(rows),
    }
    if problem.family.support.labels == "two" and response.labels != (0, 1):
        found["Outcome"] = f"{response.labels[1]!r} is 1, {response.labels[0]!r} is 0"
    elif problem.family.has_baseline:
        found["Outcome"] = f"{first_few(response.labels[:1])} is the baseline"
    found["Draws"] = f"{settings.chains} chains of {settings.draws:,} ({settings.sampler})"
    return found


def rounded_summary(fit: "Fit") -> pd.DataFrame:
    """The summary as text, each row to the digits that its sd supports, with its prior."""
    rows = {}
    for name, row in fit.summary().join(fit._posterior.problem.prior_table()).iterrows():
        digits = 1 - math.floor(math.log10(row["sd"])) if 0 < row["sd"] < math.inf else 2
        style = f".{max(digits, 0)}f" if -7 < digits < 7 else ".3e"
        estimates = {"mean": "mean", "sd": "sd", "2.5%": "lower", "97.5%": "upper"}
        rows[name] = {title: format(row[column], style) for title, column in estimates.items()}
        rows[name] |= {"ESS": f"{row['ess_bulk']:.0f}", "R-hat": f"{row['r_hat']:.2f}"}
        rows[name]["prior"] = row["prior"].rounded() + "*" * row["centered"]
    return pd.DataFrame.from_dict(rows, orient="index")


def as_text(fit: "Fit") -> str:
    """For ``print``."""
    header = "\n".join(f"{title + ':':<9}{text}" for title, text in facts(fit).items())
    table = rounded_summary(fit).to_string(max_rows=MOST_ROWS)
    return f"{header}\n\n{table}\n\n" + "\n".join(_closing_lines(fit))


def as_html(fit: "Fit") -> str:
    """For a notebook. The classes keep MathJax from reading a label's dollar signs."""
    header = "<br>".join(
        f"<b>{title}:</b> {html.escape(text)}" for title, text in facts(fit).items()
    )
    table = rounded_summary(fit).to_html(max_rows=MOST_ROWS, border=0)
    verdict = "<br>".join(map(html.escape, _closing_lines(fit)))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{header}</p>{table}<p>{verdict}</p></div>'
    )


def _closing_lines(fit: "Fit") -> list[str]:
    centred = fit._posterior.problem.prior_table()["centered"].any()
    return [CENTRED] * bool(centred) + [str(fit.diagnostics())]
