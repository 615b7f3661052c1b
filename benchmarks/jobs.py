"""One benchmark job, from imports to the summary: ``python jobs.py LIBRARY JOB [ROWS]``.

The last line of output is JSON with the lowest bulk ESS. Both libraries use their default priors
and four chains of 1,000 draws after their default tuning.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

DATASETS = Path(__file__).parent.parent / "datasets"
ROACHES = "y ~ roach100 + treatment + senior + offset(log(exposure2))"
KLINE = [
    "total_tools ~ log_pop + contact_high + log_pop:contact_high",
    "total_tools ~ log_pop + contact_high",
    "total_tools ~ log_pop",
    "total_tools ~ contact_high",
    "total_tools ~ 1",
]


def roaches():
    return pd.read_csv(DATASETS / "roaches.csv").assign(roach100=lambda d: d["roach1"] / 100)


def kline():
    data = pd.read_csv(DATASETS / "kline.csv")
    return data.assign(
        log_pop=np.log(data["population"]), contact_high=1 * (data["contact"] == "high")
    )


def wide(rows):
    rng = np.random.default_rng(1)
    x = np.sqrt(0.5) * (rng.normal(size=(rows, 10)) + rng.normal(size=(rows, 1)))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(10)])
    formula = f"y ~ {' + '.join(data.columns)}"
    return (
        formula,
        data.assign(y=rng.poisson(np.exp(0.5 + x @ np.linspace(-0.2, 0.2, 10)))),
        "poisson",
    )


def repeated(rows):
    rng = np.random.default_rng(1)
    codes = {
        name: rng.integers(levels, size=rows) for name, levels in zip("abc", (4, 5, 2), strict=True)
    }
    eta = -0.5 + 0.2 * codes["a"] - 0.15 * codes["b"] + 0.4 * codes["c"]
    data = pd.DataFrame({name: np.array(list("vwxyz"))[values] for name, values in codes.items()})
    return "y ~ a + b + c", data.assign(y=rng.binomial(1, 1 / (1 + np.exp(-eta)))), "bernoulli"


def groups(rows):
    rng = np.random.default_rng(1)
    group, x = rng.integers(1000, size=rows), rng.normal(size=rows)
    y = rng.poisson(np.exp(0.5 + 0.3 * x + rng.normal(0, 0.7, 1000)[group]))
    return "y ~ x + (1 | g)", pd.DataFrame({"y": y, "x": x, "g": group}), "poisson"


class Ours:
    def __init__(self):
        import pymc_glms

        self.pg = pymc_glms

    def fit(self, formula, data, family):
        return self.pg.GLM(formula, family=family).fit(data, seed=1, progress=False)

    def lowest_ess(self, fit):
        return fit.summary()["ess_bulk"].min()

    def compare(self, formulas, data):
        fits = {formula: self.fit(formula, data, "poisson") for formula in formulas}
        self.pg.compare(fits, progress=False)
        return fits.values()

    def kfold(self, fit, formula, data):
        fit.kfold(10, seed=1, progress=False)


class Bambi:
    def __init__(self):
        import arviz
        import bambi

        self.az, self.bambi = arviz, bambi

    def fit(self, formula, data, family):
        model = self.bambi.Model(
            formula, data, family=family.replace("negbinomial", "negativebinomial")
        )
        settings = {"chains": 4, "cores": 2, "random_seed": 1, "progressbar": False}
        return model, model.fit(inference_method="nutpie", **settings)

    def lowest_ess(self, fit):
        return self.az.summary(fit[1], round_to="none")["ess_bulk"].min()

    def compare(self, formulas, data):
        fits = {formula: self.fit(formula, data, "poisson") for formula in formulas}
        for model, idata in fits.values():
            model.compute_log_likelihood(idata)
        self.az.compare({formula: idata for formula, (_, idata) in fits.items()})
        return fits.values()

    def kfold(self, fit, formula, data):
        folds = np.random.default_rng(1).permutation(len(data)) % 10
        for fold in range(10):
            model, idata = self.fit(formula, data[folds != fold], "negbinomial")
            model.compute_log_likelihood(idata, data=data[folds == fold], inplace=False)


def fits_per_minute(workers):
    """Sixty roach fits on a local cluster, once its workers have loaded the compiled function."""
    from dask.distributed import Client, LocalCluster

    import pymc_glms as pg

    model = pg.GLM(ROACHES, family="negbinomial", data=roaches())
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        pg.fit_many([model] * 4 * workers, client, seed=1)
        start = time.perf_counter()
        fits = pg.fit_many([model] * 60, client, seed=1)
        rate = 60 * len(fits) / (time.perf_counter() - start)
    return {"ess": min(fit.diagnostics().min_ess for fit in fits.values()), "per_minute": rate}


def run(library_name, job, size):
    if job == "cluster":
        return fits_per_minute(size)
    library = {"ours": Ours, "bambi": Bambi}[library_name]()
    if job == "lesson":
        fits = library.compare(KLINE, kline())
    elif job in ("first", "kfold"):
        fits = [library.fit(ROACHES, roaches(), "negbinomial")]
        if job == "kfold":
            library.kfold(fits[0], ROACHES, roaches())
    else:
        table = {"repeated": repeated, "groups": groups}.get(job, wide)
        fits = [library.fit(*table(size))]
        if job == "criteria":
            fits[0].loo(), fits[0].waic(), fits[0].check()
    return {"ess": float(min(map(library.lowest_ess, fits)))}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(run(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 0)))
