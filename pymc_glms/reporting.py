"""Fits, their checks and their comparison as one HTML page that needs no network."""

import base64
import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pymc_glms import plots
from pymc_glms._support.atomic import write_atomically
from pymc_glms._version import __version__
from pymc_glms.api.fit import Fit
from pymc_glms.api.scores import Fits, by_name, compare
from pymc_glms.comparison.sameness import require_comparable
from pymc_glms.errors import DataError, ModelError
from pymc_glms.posterior import display

MOST_LISTED = 10
_HOW_TO_READ = {
    "ppc_density": "The black curve is the data and each blue one is a dataset simulated from the "
    "fit. If the model is adequate, the black curve could pass for one of them.",
    "ppc_bars": "Each bar is a frequency in the data. If the model is adequate, its top lies "
    "within the blue interval of the simulated datasets.",
    "ppc_rootogram": "Each bar hangs from the predicted frequency by the observed one. A bar that "
    "ends below zero is a count that the model predicts too seldom; above zero, too often.",
    "ppc_survival": "The black curve is the share of the data above each value, allowing for "
    "censoring and delayed entry, and each blue one is simulated from the fit for the same rows. "
    "It should run among them.",
    "intervals": "Each stroke is a posterior median, with thick 50% and thin 95% intervals. "
    "Coefficients are on the scale of the link, so their sizes depend on the predictors' units.",
    "compare": "Further right is better. The bars are one and two standard errors of the "
    "difference from the best model. Where the thin bar crosses zero, the gap is not decisive.",
}


def report(
    fits: Fits,
    path: str | Path,
    *,
    title: str = "Model report",
    serial: str | tuple[str, str] | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Path:
    """Write each fit's priors, summary, diagnostics, checks and sensitivity, then their comparison.

    A model of survival also shows its hazard ratios, and a meta-analysis its heterogeneity.

    Parameters
    ----------
    fits
        A fit, or a dict or list of them. If they cannot be compared, the page says why.
    path
        The HTML file.
    title
        The page's heading.
    serial
        As for :meth:`Fit.check`. Without it, the page says that autocorrelation was not checked.
    executor, progress
        For the refits that repair LOO, as for :func:`fit_many`.

    Returns
    -------
    pathlib.Path

    Examples
    --------
    >>> import pymc_glms as pg
    >>> fit = pg.get_model("roaches.negbinomial").fit(seed=1)
    >>> pg.report({"negative binomial": fit}, "roaches.html").name
    'roaches.html'
    """
    named = by_name(fits)
    loader = jinja2.PackageLoader("pymc_glms", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("report.html.jinja").render(
        title=title,
        version=__version__,
        serial=serial,
        models=[_section(name, fit, serial) for name, fit in named.items()],
        comparison=_comparison(named, executor, progress) if len(named) > 1 else None,
    )
    return write_atomically(path, page.encode())


def _section(name: str, fit: Fit, serial: Any) -> dict[str, Any]:
    record, checks = fit.record, _checks(fit, serial)
    kinds = [] if checks["refusal"] else record.outcome.plots
    priors = record.priors()
    if priors is not None:
        priors = priors.assign(
            prior=[prior.rounded() for prior in priors["prior"]],
            centered=priors["centered"].map({True: "at the predictors' means", False: ""}),
        ).rename(columns={"centered": "applies"})
    return {
        "name": name,
        "facts": record.facts(),
        "priors": priors,
        "summary": display.rounded_summary(record).drop(columns="prior", errors="ignore"),
        "answers": _answers(fit),
        "diagnostics": fit.diagnostics(),
        "checks": checks,
        "sensitivity": _sensitivity(fit),
        "figures": [_embed(kind, getattr(plots, kind)(fit)) for kind in [*kinds, "intervals"]],
    }


def _answers(fit: Fit) -> dict[str, pd.DataFrame]:
    """The tables that a paper on survival or a meta-analysis gives, where the model has them."""
    questions = {"Hazard ratios": fit.hazard_ratios, "Heterogeneity": fit.heterogeneity}
    answers = {}
    for title, question in questions.items():
        with suppress(ModelError):
            table = question()
            answers[title] = table.apply(display.rounded_estimates, axis=1, result_type="expand")
    return answers


def _checks(fit: Fit, serial: Any) -> dict[str, Any]:
    try:
        table = fit.check(serial=serial)
    except (DataError, ModelError) as error:
        return {"refusal": str(error)}
    shown = table[["observed", "lower", "upper"]].apply(_rounded, axis=1)
    shown["p"] = table["p"].map("{:.3f}".format)
    shown["result"] = table["ok"].map({True: "ok", False: "FAILS"})
    passed, failed = (_listed(table.index[flags]) for flags in (table["ok"], ~table["ok"]))
    return {"refusal": None, "table": shown, "passed": passed, "failed": failed}


def _sensitivity(fit: Fit) -> dict[str, Any]:
    try:
        table = fit.sensitivity()
    except (DataError, ModelError) as error:
        return {"refusal": str(error)}
    by_diagnosis = table.drop(table.index[table["diagnosis"] == "ok"]).groupby("diagnosis")
    verdicts = [f"{diagnosis} for {_listed(own.index)}" for diagnosis, own in by_diagnosis]
    shown = table[["prior", "likelihood"]].map("{:.2f}".format).join(table["diagnosis"])
    return {"refusal": None, "table": shown, "verdict": "; ".join(verdicts)}


def _listed(names: pd.Index) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(str, names[:MOST_LISTED])) + more


def _rounded(row: pd.Series) -> pd.Series:
    """To three digits, or as many more as it takes to tell the ends of the interval apart."""
    size, width = row.abs().max(), row["upper"] - row["lower"]
    digits = 3 if not 0 < width < np.inf else max(3, min(int(np.log10(size / width)) + 2, 12))
    return row.map(lambda x: f"{x:,.0f}" if abs(x) >= 10**digits else f"{x:,.{digits}g}")


def _comparison(fits: dict[str, Fit], executor: Any, progress: bool) -> dict[str, Any]:
    try:
        require_comparable({name: fit.record.outcome for name, fit in fits.items()})
        results = {
            name: fit.loo(executor=executor, progress=progress) for name, fit in fits.items()
        }
        table = compare(results)
    except ModelError as error:
        return {"refusal": str(error)}
    shown = table.map("{:,.1f}".format).assign(weight=table["weight"].map("{:.2f}".format))
    repairs = {name: result.repairs["repaired"] for name, result in results.items()}
    shown["rows repaired"] = [
        f"{repairs[name].sum()} of {len(repairs[name])}" for name in shown.index
    ]
    return {"refusal": None, "table": shown, "figure": _embed("compare", plots.compare(table))}


def _embed(kind: str, figure: Figure) -> dict[str, str]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150)
    plt.close(figure)
    return {
        "png": base64.b64encode(image.getvalue()).decode(),
        "kind": kind,
        "caption": _HOW_TO_READ[kind],
    }
