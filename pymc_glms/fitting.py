"""From a model and data to a `Fit`: one here, or many on an executor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_glms import seeds
from pymc_glms.catalogue.registry import get_model, name_models
from pymc_glms.errors import ModelError, warn
from pymc_glms.fit import Fit
from pymc_glms.glm import GLM
from pymc_glms.graph.problem import Problem
from pymc_glms.progress import show_progress
from pymc_glms.sampling.sample import Samples, run_refits, sample
from pymc_glms.sampling.settings import Settings


class FitManyError(ModelError):
    """Some of the models of :func:`fit_many` failed.

    Attributes
    ----------
    fits
        The fits that finished, by name.
    errors
        The error of each model that did not.
    """

    def __init__(self, fits: dict[str, Fit], errors: dict[str, Exception]) -> None:
        super().__init__(fits, errors)
        self.fits, self.errors = fits, errors

    def __str__(self) -> str:
        causes = "".join(f"\n  {name!r}: {error}" for name, error in self.errors.items())
        total = len(self.fits) + len(self.errors)
        return f"{len(self.errors)} of {total} models failed; .fits has the others.{causes}"


@dataclass(frozen=True)
class Job:
    """A fit whose data has been checked. A worker needs only the problem, settings and seed."""

    model: GLM
    frame: pd.DataFrame
    problem: Problem
    settings: Settings
    seed: int
    dropped: int

    @classmethod
    def prepare(cls, model: GLM, data: Any, dropna: bool, settings: Settings, seed: int) -> "Job":
        """Check everything that can be checked without compiling."""
        whole = model._frame(data)
        frame = model._frame(whole, dropna) if dropna else whole
        if data is not None or len(frame) < len(whole):
            model = model._changed(_source=frame)
        return cls(model, frame, model._bind(frame), settings, seed, len(whole) - len(frame))

    def run(self, progress: bool) -> Fit:
        """Sample in this thread."""
        with show_progress(progress) as bar:
            samples = sample(self.problem, self.settings, self.seed, bar)
        return self.finish(samples, "This fit")

    def finish(self, samples: Samples, subject: str) -> Fit:
        """Wrap the draws, and warn if they are not sound."""
        fit = Fit(
            self.model, self.frame, self.problem, samples, self.settings, self.seed, self.dropped
        )
        if not (diagnostics := fit.diagnostics()).ok:
            warn(f"{subject} is not sound. {diagnostics.advice}")
        return fit


def fit_many(
    models: Mapping[str, GLM | str] | Sequence[GLM | str],
    executor: Any = None,
    *,
    data: Any = None,
    seed: seeds.Seed = None,
    progress: bool = True,
    dropna: bool = False,
    **settings: Any,
) -> dict[str, Fit]:
    """Fit several models at once.

    Parameters
    ----------
    models
        A dict or a list, of models or of names in the catalogue.
    executor
        A ``concurrent.futures.Executor`` or a ``dask.distributed.Client``. The default is this
        machine's cores.
    data
        One table for all of them. The default is each model's own rows.
    seed
        Each fit gets the draws that ``model.fit(seed=seed)`` gives, whatever the executor.
    progress, dropna, **settings
        As for :meth:`GLM.fit`.

    Returns
    -------
    dict of Fit

    Raises
    ------
    FitManyError
        Once all have been tried, if any failed. It names them and carries the finished fits.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> list(pg.fit_many(["m10.11", "m10.12"], seed=1))
    ['kline.additive', 'kline.population']
    """
    if isinstance(models, str | GLM):
        raise ModelError("fit_many takes a list or a dict of models.")
    given = list(models.values() if isinstance(models, Mapping) else models)
    found = [get_model(model) if isinstance(model, str) else model for model in given]
    if not all(isinstance(model, GLM) for model in found):
        raise ModelError("fit_many takes GLMs, or the names of catalogue entries.")
    names = list(models) if isinstance(models, Mapping) else name_models(found)
    chosen, settled = Settings(**settings), seeds.settle(seed)
    jobs, errors = {}, {}
    for name, model in zip(names, found, strict=True):
        try:
            jobs[name] = Job.prepare(model, data, dropna, chosen, settled)
        except Exception as error:
            errors[name] = error
    tasks = [(job.problem, job.settings, job.seed) for job in jobs.values()]
    fits = {}
    for name, result in zip(
        jobs, run_refits(sample, tasks, executor, "Fitting", progress), strict=True
    ):
        if isinstance(result, Exception):
            errors[name] = result
        else:
            fits[name] = jobs[name].finish(result, f"The fit {name!r}")
    if errors:
        raise FitManyError(fits, errors) from next(iter(errors.values()))
    return fits
