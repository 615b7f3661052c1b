"""A fit as a short table, for a terminal or a notebook."""

import html
import math

import pandas as pd

from pymc_glms.posterior.estimates import parameter_table
from pymc_glms.posterior.record import Record

MOST_ROWS = 40
CENTRED = "* This prior applies where the predictors are at their means."


def rounded_estimates(row: pd.Series) -> dict[str, str]:
    """A row of 95% estimates as text, to the digits that its sd supports."""
    digits = 1 - math.floor(math.log10(row["sd"])) if 0 < row["sd"] < math.inf else 2
    style = f"z.{max(digits, 0)}f" if -7 < digits < 7 else ".3e"
    estimates = {"mean": "mean", "sd": "sd", "2.5%": "lower", "97.5%": "upper"}
    return {title: format(row[column], style) for title, column in estimates.items()}


def rounded_summary(record: Record) -> pd.DataFrame:
    """The summary as text, with each parameter's prior."""
    rows, priors = {}, record.priors()
    for name, row in parameter_table(record, range(record.n_summary), 0.95).iterrows():
        rows[name] = rounded_estimates(row)
        rows[name] |= {"ESS": f"{row['ess_bulk']:.0f}", "R-hat": f"{row['r_hat']:.2f}"}
        if priors is not None:
            prior = priors.at[name, "prior"]
            text = type(prior).__name__ if len(prior.rounded()) > 40 else prior.rounded()
            rows[name]["prior"] = f"{text}*" if priors.at[name, "centered"] else text
    return pd.DataFrame.from_dict(rows, orient="index")


def as_text(record: Record) -> str:
    """For ``print``."""
    header = "\n".join(f"{title + ':':<9}{text}" for title, text in record.facts().items())
    table = rounded_summary(record).to_string(max_rows=MOST_ROWS)
    return f"{header}\n\n{table}\n\n" + "\n".join(_closing_lines(record))


def as_html(record: Record) -> str:
    """For a notebook. The classes keep MathJax from reading a label's dollar signs."""
    facts = record.facts().items()
    header = "<br>".join(f"<b>{title}:</b> {html.escape(text)}" for title, text in facts)
    table = rounded_summary(record).to_html(max_rows=MOST_ROWS, border=0)
    verdict = "<br>".join(map(html.escape, _closing_lines(record)))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{header}</p>{table}<p>{verdict}</p></div>'
    )


def _closing_lines(record: Record) -> list[str]:
    priors, verdict = record.priors(), str(record.diagnostics)
    return [CENTRED, verdict] if priors is not None and priors["centered"].any() else [verdict]
