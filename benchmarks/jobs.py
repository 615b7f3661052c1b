"""One benchmark job, from imports to the summary: ``python jobs.py LIBRARY JOB [SIZE]``.

The last line of output is JSON with the lowest bulk ESS of any parameter in any fit or fold. Both
libraries use their default priors, and four chains of 1,000 draws after their default tuning,
except as `SETTINGS` says. An unsound fit of ours ends the job with an error.

The library ``export`` writes a job's table and model into the working folder, for the peers that
cannot make them: the R scripts, and the library ``code``, which is a model's own source under
nutpie.
"""

import json
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cases
import numpy as np
import tables
from cases import Case

CASES = {
    "first": lambda _: cases.roaches(),
    "kfold": lambda _: cases.roaches(),
    "lesson": lambda _: cases.islands(),
    "afternoon": lambda _: cases.afternoon(),
    "categories": lambda _: cases.many_categories(),
    "slopes": lambda _: cases.wide_group_term(),
    "repeated": cases.repeated,
    "groups": cases.small_groups,
    "basis": lambda rows: cases.curve("bs(x, df = 9)", rows),
    "smooth": lambda rows: cases.curve("s(x)", rows),
    "wide": cases.wide,
    "equal_tuning": cases.wide,
    "criteria": cases.wide,
    "average": cases.wide,
    "million": cases.regression,
    "laplace": cases.wide,
    "trial": lambda _: cases.depression((2, 4, 6, 8)),
    "two_visits": lambda _: cases.depression((2, 4)),
    "ticks": lambda _: cases.ticks(),
    "survival": lambda _: cases.light_chains(),
    "ordinal": lambda _: cases.ordered_aggression(),
    "curves": lambda _: cases.real("tumours"),
    "figure": lambda _: cases.real("tumours"),
    "primates": lambda _: cases.primates(),
    "tree": lambda _: cases.primates(),
    "theophylline": lambda _: cases.theophylline(),
} | {job: lambda _, job=job: cases.real(job) for job in tables.ALL}
BEYOND_A_GLM = ("nonlinear", "se", "mi", "ar")
# The jobs that time their fit from within, and what each times after it.
AFTER_THE_FIT: dict[str, Callable[[Any], Any]] = {
    "million": lambda fit: None,
    "two_visits": lambda fit: None,
    "laplace": lambda fit: fit.model.fit(sampler="laplace", seed=1, progress=False),
    "trial": lambda fit: fit.loo(progress=False),
    "ticks": lambda fit: fit.loo(progress=False),
    "survival": lambda fit: fit.check(),
    "ordinal": lambda fit: fit.check(),
    "curves": lambda fit: fit.restricted_mean(3650, by="hormon"),
    "figure": lambda fit: Ours().pg.plots.survival(fit, at={"hormon": [0, 1]}),
    "tree": lambda fit: fit.loo(progress=False),
    "theophylline": lambda fit: fit.loo(progress=False),
    "spatial": lambda fit: fit.loo(progress=False),
}

# The categories' sds mix slowly, so that job keeps more draws.
# By default the fit before `laplace` would be importance sampling too, so it asks for NUTS.
SETTINGS = {"equal_tuning": {"tune": 1000}, "categories": {"draws": 3000}, "laplace": {"tune": 250}}


class Ours:
    def __init__(self, **settings: int) -> None:
        import pymc_glms

        self.pg, self.settings = pymc_glms, settings
        # A fit, a fold or a refit that is not sound gives this warning.
        warnings.simplefilter("error", pymc_glms.GLMWarning)

    def fit(self, case: Case) -> Any:
        formulas = [case.formula] if isinstance(case.formula, str) else case.formula
        model = self.pg.GLM(*formulas, family=case.family, **case.keywords or {})
        return model.fit(case.data, seed=1, progress=False, **self.settings)

    def summarise(self, fit: Any) -> float:
        fit.summary()
        return fit.diagnostics().min_ess

    def compare(self, fits: list[Any]) -> None:
        self.pg.compare({str(number): fit for number, fit in enumerate(fits)}, progress=False)

    def kfold(self, fit: Any, case: Case) -> float:
        return fit.kfold(10, seed=1, progress=False).min_ess


class Bambi:
    def __init__(self) -> None:
        import arviz
        import bambi

        self.az, self.bambi = arviz, bambi

    def fit(self, case: Case) -> Any:
        family = case.family.replace("negbinomial", "negativebinomial")
        model = self.bambi.Model(case.formula, case.data, family=family)
        settings = {"chains": 4, "cores": 2, "random_seed": 1, "progressbar": False}
        return model, model.fit(inference_method="nutpie", **settings)

    def summarise(self, fit: Any) -> float:
        return self.az.summary(fit[1], round_to="none")["ess_bulk"].min()

    def compare(self, fits: list[Any]) -> None:
        for model, idata in fits:
            model.compute_log_likelihood(idata)
        self.az.compare({str(number): idata for number, (_, idata) in enumerate(fits)})

    def kfold(self, fit: Any, case: Case) -> float:
        folds, sizes = np.random.default_rng(1).permutation(len(case.data)) % 10, []
        for fold in range(10):
            model, idata = self.fit(case._replace(data=case.data[folds != fold]))
            model.compute_log_likelihood(idata, data=case.data[folds == fold], inplace=False)
            sizes.append(self.summarise((model, idata)))
        return min(sizes)


def fits_per_minute(workers: int) -> dict[str, float]:
    """Sixty roach fits on a local cluster, once its workers have loaded the compiled pieces."""
    from dask.distributed import Client, LocalCluster

    pg, (case,) = Ours().pg, cases.roaches()
    model = pg.GLM(case.formula, family=case.family, data=case.data)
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
    return {"ess": min(fit.diagnostics().min_ess for fit in fits.values()), "figure": rate}


def from_within(job: str, size: int) -> dict[str, float]:
    """The seconds of a fit and of the call after it. A first pass loads what both need."""
    ours = Ours(**SETTINGS.get(job, {}))
    if job == "spatial":
        make_fit = partial(ours.pg.get_model("kline.spatial").fit, seed=1, progress=False)
    else:
        make_fit = partial(ours.fit, *CASES[job](size))
    # Two visits cannot tell sigma from the subjects' effects, and that verdict is the answer.
    warnings.filterwarnings("ignore", "This fit is not sound. Only the priors split")
    for _ in range(2):
        start = time.perf_counter()
        fit = make_fit()
        ess, fitted = ours.summarise(fit), time.perf_counter()
        AFTER_THE_FIT[job](fit)
    return {"ess": ess, "fit": fitted - start, "figure": time.perf_counter() - fitted}


def export(job: str) -> None:
    if job in BEYOND_A_GLM:
        model = cases.beyond_a_glm(job)
        Path(f"{job}.pickle").write_bytes(pickle.dumps((model.code(), model.data)))
        return
    (case,) = CASES[job](0)
    case.data.to_csv(f"{job}.csv", index=False)
    if job == "primates":
        case.keywords["matrices"]["R"].to_csv("tree.csv")
        Path(f"{job}.txt").write_text(f"{case.formula}\n")
        return
    Path(f"{job}.txt").write_text(f"{tables.ALL[job].package}\n{tables.ALL[job].in_r}\n")


def from_exported_code(job: str) -> float:
    import arviz
    import nutpie

    if job == "by_hand":
        model = cases.aggression_by_hand(cases.answers())
    else:
        source, data = pickle.loads(Path(f"{job}.pickle").read_bytes())
        scope: dict[str, Any] = {}
        exec(source, scope)
        model = scope["build"](data)
    compiled = nutpie.compile_pymc_model(model)
    trace = nutpie.sample(compiled, chains=4, cores=2, seed=1, progress_bar=False)
    return arviz.summary(trace, round_to="none")["ess_bulk"].min()


def run(library_name: str, job: str, size: int) -> dict[str, float]:
    if library_name == "export":
        export(job)
        return {}
    if library_name == "code":
        return {"ess": float(from_exported_code(job))}
    if job in BEYOND_A_GLM:
        return {"ess": Ours().summarise(cases.beyond_a_glm(job).fit(seed=1, progress=False))}
    if job == "by_hand":
        ours = Ours()
        model = ours.pg.PyMCModel(cases.aggression_by_hand, data=cases.answers())
        return {"ess": ours.summarise(model.fit(seed=1, progress=False))}
    if job in AFTER_THE_FIT:
        return from_within(job, size)
    if job == "cluster":
        return fits_per_minute(size)
    library = Bambi() if library_name == "bambi" else Ours(**SETTINGS.get(job, {}))
    chosen = CASES[job](size)
    fits = [library.fit(case) for case in chosen]
    result = {"ess": float(min(map(library.summarise, fits)))}
    if job == "lesson":
        library.compare(fits)
    elif job == "kfold":
        result["ess"] = min(result["ess"], float(library.kfold(fits[0], chosen[0])))
    elif job == "criteria":
        fits[0].loo()
        fits[0].waic()
        fits[0].check()
    elif job == "average":
        start = time.perf_counter()
        fits[0].average_effect("x0")
        result["figure"] = time.perf_counter() - start
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(run(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 0)))
