"""Several fits at once, on this machine's cores or on an executor."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pymc_glms._support import seeds
from pymc_glms.api.fit import Fit
from pymc_glms.api.glm import GLM, prepare_fit
from pymc_glms.api.job import Job
from pymc_glms.api.pymc_model import PyMCModel, prepare_handwritten
from pymc_glms.api.registry import Model, get_model, name_models
from pymc_glms.errors import ModelError
from pymc_glms.sampling.sample import run_refits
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

    def __init__(self, fits: dict[str, Fit[Any]], errors: dict[str, Exception]) -> None:
        super().__init__(fits, errors)
        self.fits, self.errors = fits, errors

    def __str__(self) -> str:
        causes = "".join(
            f"\n  {name!r}: {str(error) or type(error).__name__}"
            for name, error in self.errors.items()
        )
        total = len(self.fits) + len(self.errors)
        return f"{len(self.errors)} of {total} models failed; .fits has the others.{causes}"


def fit_many(
    models: Mapping[str, Model | str] | Sequence[Model | str],
    executor: Any = None,
    *,
    data: Any = None,
    seed: seeds.Seed = None,
    progress: bool = True,
    dropna: bool = False,
    **settings: Any,
) -> dict[str, Any]:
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
    if isinstance(models, str | GLM | PyMCModel):
        raise ModelError("fit_many takes a list or a dict of models.")
    given = list(models.values() if isinstance(models, Mapping) else models)
    found = [get_model(model) if isinstance(model, str) else model for model in given]
    if not all(isinstance(model, GLM | PyMCModel) for model in found):
        raise ModelError("fit_many takes GLMs, PyMCModels, or the names of catalogue entries.")
    names = list(models) if isinstance(models, Mapping) else name_models(found)
    chosen, settled = Settings.of(settings), seeds.settle(seed)
    jobs, errors = {}, {}
    for name, model in zip(names, found, strict=True):
        prepare: Callable[..., Job[Any]] = (
            prepare_handwritten if isinstance(model, PyMCModel) else prepare_fit
        )
        try:
            jobs[name] = prepare(model, data, dropna, chosen, settled)
        except Exception as error:
            errors[name] = error
    tasks = [(job.task,) for job in jobs.values()]
    # pm.sample uses every core itself, and only in the main thread does it hear Ctrl-C.
    results = run_refits(
        operator.call, tasks, executor, "Fitting", progress, in_turn=chosen.sampler != "nutpie"
    )
    fits = {}
    for name, result in zip(jobs, results, strict=True):
        if isinstance(result, Exception):
            errors[name] = result
        else:
            fits[name] = jobs[name].finish(result, f"The fit {name!r}")
    if errors:
        raise FitManyError(fits, errors) from next(iter(errors.values()))
    return fits
