"""The HTML report, as a browser sees it."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import fitted, fitted_example

import pymc_glms as pg
from pymc_glms.priors import Normal

pytestmark = pytest.mark.slow

NAME = "<script>document.title='run'</script> & co"
PROBE = """<script>addEventListener("load", () => document.body.dataset.probe = JSON.stringify([
    document.title, [...document.images].filter(image => image.naturalWidth > 0).length,
    performance.getEntriesByType("resource").length,
    document.documentElement.scrollWidth <= innerWidth,
]))</script>"""


def test_the_report_in_a_browser(tmp_path):
    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Install Chromium to test the report."
        )
    path = pg.report(
        {NAME: fitted("m10.11"), "intercept": fitted("m10.14")}, tmp_path / "report.html"
    )
    page = path.read_text()
    assert not re.search(r"""(src|href)=["'](?!data:|#)|<script|<link""", page)
    assert page.count("<figcaption>") == page.count("<img") == 7
    assert all(
        f"<h3>{part}" in page for part in ("Priors", "Summary", "Diagnostics", "Predictive checks")
    )
    path.write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = "headless disable-gpu disable-quic no-first-run"
    flags += " disable-background-networking disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
        path.as_uri(),
    ]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert 'data-probe="[&quot;Model report&quot;,7,0,true]"' in seen
    assert "<h2>&lt;script&gt;document.title='run'&lt;/script&gt; &amp; co</h2>" in seen


def test_the_report_says_what_was_checked_and_where_the_prior_decides(tmp_path):
    rng = np.random.default_rng(1)
    data = {"x": (x := rng.normal(size=80)), "y": rng.normal(x)}
    with pytest.warns(pg.GLMWarning, match="not sound"):
        fit = pg.GLM("y ~ x", family="gaussian", priors={"x": Normal(0, 0.001)}).fit(data, seed=1)
    overview = pg.report(fit, tmp_path / "report.html").read_text().split("<section")[0]
    assert "fails the checks on trend[x]" in overview
    assert "passes the checks on mean, sd" in overview
    assert "Sensitivity: the prior decides for x." in overview
    assert "Autocorrelation was not checked" in overview
    page = pg.report(fit, tmp_path / "report.html", serial="x").read_text()
    assert "fails the checks on trend[x], serial[1]" in page and "was not checked" not in page


def test_the_report_gives_hazard_ratios_and_heterogeneity_where_they_apply(tmp_path):
    rng, treated = np.random.default_rng(1), np.arange(2000) % 2
    waits = {"days": rng.exponential(1 + treated), "treated": treated}
    fit = pg.GLM("days ~ treated", family="exponential").fit(waits, seed=1)
    page = pg.report(fit, tmp_path / "report.html").read_text()
    shown = re.search(r"Hazard ratios</h3>.*?<th>treated</th><td>(.*?)</td>", page, re.DOTALL)
    ratio_of_rates = waits["days"][treated == 0].mean() / waits["days"][treated == 1].mean()
    assert float(shown[1]) == pytest.approx(ratio_of_rates, abs=0.003)
    assert "Heterogeneity" not in page
    page = pg.report(fitted("schools.multilevel"), tmp_path / "report.html").read_text()
    assert "<th>I2</th>" in page and "Hazard ratios" not in page


def test_fits_that_cannot_be_compared_are_still_reported(tmp_path):
    fits = [fitted_example(family) for family in ("categorical", "multinomial", "beta")]
    assert "cannot be compared" in pg.report(fits, tmp_path / "report.html").read_text()
