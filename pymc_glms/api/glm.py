"""The description of a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_glms import families
from pymc_glms._support import seeds
from pymc_glms._support.memory import paused_collection
from pymc_glms.catalogue.datasets import dataset_info, load_dataset
from pymc_glms.design.matrices import loaded, sources_of
from pymc_glms.design.table import Table, as_frame
from pymc_glms.distributions import Prior
from pymc_glms.errors import DataError, ModelError, require_count
from pymc_glms.problem.description import Description
from pymc_glms.problem.prior_keys import Choices
from pymc_glms.sampling.settings import Settings

# These, and the imports inside methods, wait until they are needed only because they are slow.
if TYPE_CHECKING:
    import xarray as xr

    from pymc_glms.api.fit import Fit
    from pymc_glms.api.job import Job
    from pymc_glms.sampling.diagnostics import Samples


class _Keep:
    def __repr__(self) -> str:
        return "..."


_KEEP: Any = _Keep()


class GLM:
    """An immutable description of a generalised linear model.

    Parameters
    ----------
    formula
        Such as ``"y ~ x + offset(log(t)) + (1 | g)"``.
    *parameter_formulas
        Formulas for the family's other parameters, such as ``"zi ~ x"``; for those of a non-linear
        formula; and for a predictor with missing values, such as ``"x | mi() ~ z"``.
    family
        One of ``pg.families.names()``.
    link
        The link of the main formula. The default is the family's first.
    priors
        Keys such as ``"Intercept"``, ``"slopes"`` or a term's name, to objects of ``pg.priors``.
        Whatever is left out gets a default that is scaled to the data.
    data
        The model's own rows: a table, the name of a dataset, or a function that returns a table.
    center
        Whether the prior on an intercept or on cutpoints applies where every column is at its mean.
    nonlinear
        Whether the main formula is arithmetic, such as ``"y ~ a * exp(-b * x)"``, on parameters
        that each have a formula and a prior.
    matrices
        The covariances or distances that terms such as ``(1 | gr(species, cov = A))`` name. Each
        is a DataFrame with the levels as its index and its columns, or a function that gives one.

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.GLM("y ~ treatment", "zi ~ senior", family="zero_inflated_poisson", data="roaches")
    GLM('y ~ treatment', 'zi ~ senior', family='zero_inflated_poisson', link='log')
    """

    description: Description

    def __init__(
        self,
        formula: str,
        *parameter_formulas: str,
        family: str | families.Family | None = None,
        link: str | None = None,
        priors: Mapping[str, Prior] | None = None,
        data: Any = None,
        center: bool = True,
        nonlinear: bool = False,
        matrices: Mapping[str, Any] | None = None,
    ) -> None:
        if family is None:
            raise ModelError(
                "A model needs a family, and all but its formulas go by name, as in "
                "GLM('y ~ x', family='gaussian', data=table)."
            )
        found, choices = _family(family), Choices(_mapping(priors))
        formulas, link = (formula, *parameter_formulas), found.link(link).name
        description = Description(
            formulas,
            found,
            link,
            bool(center),
            choices,
            data_source(data),
            nonlinear=bool(nonlinear),
            matrices=sources_of(matrices),
        )
        choices.check(description.specification)
        description.specification.warn_of_unused_matrices(description.matrices)
        object.__setattr__(self, "description", description)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A GLM cannot be changed. Use update({name}=...) for a changed copy.")

    @property
    def formula(self) -> str:
        """The main formula."""
        return self.formulas[0]

    @property
    def formulas(self) -> tuple[str, ...]:
        """The main formula, then the parameter formulas."""
        return self.description.formulas

    @property
    def family(self) -> str:
        """The family's name."""
        return self.description.family.name

    @property
    def link(self) -> str:
        """The name of the main formula's link."""
        return self.description.link

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors that were given. `prior_summary` has the defaults too."""
        return dict(self.description.choices.priors)

    @property
    def center(self) -> bool:
        """Whether intercept priors apply at the predictors' means."""
        return self.description.center

    @property
    def nonlinear(self) -> bool:
        """Whether the main formula is arithmetic on named parameters."""
        return self.description.nonlinear

    @property
    def matrices(self) -> dict[str, pd.DataFrame]:
        """The matrices that were given, as fresh DataFrames in the order of their labels."""
        return {name: x.frame() for name, x in loaded(self.description.matrices).items()}

    @property
    def data(self) -> pd.DataFrame | None:
        """The model's own rows, as a fresh DataFrame: the first of any imputed tables, or None."""
        return None if self.description.source is None else self.description.frame(None)

    def update(
        self,
        formula: str | None = None,
        *,
        parameter_formulas: Sequence[str] | None = None,
        family: str | families.Family | None = None,
        link: str | None = _KEEP,
        priors: Mapping[str, Prior | None] | None = _KEEP,
        data: Any = _KEEP,
        center: bool | None = None,
        nonlinear: bool | None = None,
        matrices: Mapping[str, Any] | None = None,
    ) -> GLM:
        """Make a changed copy.

        A prior is inherited for the terms that it was given for. A new term gets the default prior,
        and so does everything under another response or on another scale, such as a lognormal's.
        Parameter formulas that no longer apply are dropped.

        Parameters
        ----------
        formula, family, link, data, center, nonlinear
            As for `GLM`. Another family keeps the link if it offers it and has the same default.
        parameter_formulas
            Replaces all of the parameter formulas.
        priors
            Each key replaces the inherited keys that it covers, and a key set to None returns to
            its default. None returns to all the defaults.
        matrices
            Each is added, or replaces the one with its name.

        Returns
        -------
        GLM

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> roaches.negbinomial.update("y ~ treatment", family="poisson").priors
        {'Intercept': Normal(0, 2.5), 'treatment': Normal(0, 5.1)}
        """
        old = self.description
        new_family = old.family if family is None else _family(family)
        if link is _KEEP:
            before, after = (x.parameters[0].links for x in (old.family, new_family))
            carries = before[0] == after[0] and old.family.link(old.link) in after
            link = old.link if carries else None
        if parameter_formulas is None:
            is_nonlinear = old.nonlinear if nonlinear is None else nonlinear
            parameter_formulas = old.inherited_formulas(formula, new_family, is_nonlinear)
        elif isinstance(parameter_formulas, str):
            parameter_formulas = [parameter_formulas]
        new = Description(
            (self.formula if formula is None else formula, *parameter_formulas),
            new_family,
            new_family.link(link).name,
            old.center if center is None else bool(center),
            Choices() if priors is None else old.choices,
            old.source if data is _KEEP else data_source(data),
            nonlinear=old.nonlinear if nonlinear is None else bool(nonlinear),
            other_tables=old.other_tables if data is _KEEP else (),
            matrices={**old.matrices, **sources_of(matrices)},
        )
        changes, choices = {} if priors is _KEEP else _mapping(priors), new.choices
        choices.require_keys(key for key, prior in changes.items() if prior is None)
        is_same = (new.formulas, new.family, new.link) == (old.formulas, old.family, old.link)
        if choices.priors and not is_same:
            choices = choices.carried(old.specification, new.specification)
        new.specification.warn_of_unused_matrices(matrices or ())
        return from_description(replace(new, choices=choices.changed(changes, new.specification)))

    def build(self, data: Any = None, *, dropna: bool = False) -> Any:
        """Make an ordinary PyMC model, with named dims and ``pm.Data`` inputs.

        Parameters
        ----------
        data, dropna
            As for `fit`.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> from pymc_glms.models import kline
        >>> kline.population.build().free_RVs
        [log_pop, Intercept_centered]
        """
        problem, _ = self.description.bind(data, dropna)
        from pymc_glms.problem.build import build_model

        return build_model(problem)

    def fit(
        self,
        data: Any = None,
        *,
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        seed: seeds.Seed = None,
        progress: bool = True,
        dropna: bool = False,
        sampler: str = "nutpie",
        target_accept: float | None = None,
        max_treedepth: int | None = None,
        adaptation: str | None = None,
        cores: int | None = None,
        retry: bool = True,
        prior_only: bool = False,
    ) -> Fit[GLM]:
        """Sample the posterior with NUTS.

        After divergences, a high R-hat or a low ESS it samples for longer or with more careful
        settings, in at most six runs. If the trouble remains it warns once.

        Parameters
        ----------
        data
            A pandas or polars DataFrame, or a dict of columns. The default is the model's own rows.
            A list of imputed tables gives one fit with the draws of each, table after table.
        draws, tune, chains
            Draws that are kept and draws for tuning, in each chain. `tune` is 1,000 by
            default, and as few as 150 on the first attempt for a table of many rows.
        seed
            The same seed gives the same draws, on any number of cores.
        progress
            Whether to show a bar in a terminal or a notebook.
        dropna
            Drop rows that lack a value that any formula needs, instead of refusing them.
        sampler
            ``"nutpie"``, ``"pymc"`` or ``"numpyro"`` for that library's NUTS; or ``"laplace"`` for
            the normal approximation at the mode, corrected by importance sampling.
        target_accept, max_treedepth, adaptation
            Sampler settings. Retries keep any that are given. `adaptation` is nutpie's
            ``"diag"``, ``"draw_diag"`` or ``"low_rank"``.
        cores
            How many chains run at once. The default is as many as there are cores.
        retry
            False keeps the first run as it came, which shows what its trouble looks like.
        prior_only
            Draw from the priors alone, which must be proper. Every answer and figure then shows
            what the model believes before the data. Such a fit cannot be scored or compared.

        Returns
        -------
        Fit

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> fit = roaches.negbinomial.fit(seed=1)
        >>> round(float(fit.summary().loc["treatment", "mean"]), 1)
        -0.8
        """
        settings = Settings(
            draws, tune, chains, sampler, target_accept, max_treedepth, adaptation, cores, retry
        )
        settings = replace(settings, prior_only=prior_only)
        return prepare_fit(self, data, dropna, settings, seeds.settle(seed)).run(progress)

    def prior_summary(self, data: Any = None) -> pd.DataFrame:
        """List the priors in force.

        Parameters
        ----------
        data
            The table that default priors are scaled to.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter: its ``prior``, whether its ``source`` is given or default,
            and whether it applies to the ``centered`` intercept or cutpoint.

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> roaches.negbinomial.prior_summary().loc["shape", "prior"]
        Exponential(1)
        """
        return self.description.bind(data)[0].prior_table()

    def prior_predictive(
        self, data: Any = None, draws: int = 500, seed: seeds.Seed = None
    ) -> xr.DataArray:
        """Simulate outcomes from the priors alone.

        Parameters
        ----------
        data
            It needs the response only if some prior is a default.
        draws, seed
            How many datasets to simulate, and the seed.

        Returns
        -------
        xarray.DataArray
            With dims ``(chain, draw, obs)`` and one chain. A weighted row has the outcome of one of
            its copies.

        Raises
        ------
        ModelError
            Some prior is flat.

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> roaches.poisson.prior_predictive(draws=100, seed=1).shape
        (1, 100, 262)
        """
        from pymc_glms.posterior.from_priors import prior_as_posterior

        require_count("draws", draws)
        problem, _ = self.description.bind_for_simulation(data)
        rng = np.random.default_rng(seeds.settle(seed))
        return prior_as_posterior(problem, draws, rng).labelled(
            problem.rows, "random", seeds.settle(rng)
        )

    def simulate(
        self, parameters: Mapping[str, float], data: Any = None, seed: seeds.Seed = None
    ) -> pd.DataFrame:
        """Draw outcomes from given parameter values.

        Parameters
        ----------
        parameters
            A value for each row of ``Fit.summary()``. Group effects are drawn from their
            population, unless they are given too.
        data
            The predictors. A response column is needed only to name unordered categories.
        seed
            The seed.

        Returns
        -------
        pandas.DataFrame
            A copy of the data with the response drawn. A row of weight 3 becomes three rows of
            weight 1, each with its own outcome.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> model = pg.GLM("y ~ x", family="poisson")
        >>> model.simulate({"Intercept": 1, "x": 0.5}, {"x": [0, 1, 2]}, seed=1).columns.tolist()
        ['x', 'y']
        """
        from pymc_glms.posterior.from_priors import simulate_table

        if not isinstance(parameters, Mapping | pd.Series):
            raise ModelError("simulate takes a dict of values, such as {'Intercept': 1, 'x': 0.5}.")
        description, specification = self.description, self.description.specification
        frame = description.frame(data)
        labels: Sequence[Any] = ()
        absent = not set(specification.left.columns) <= set(Table(frame).names)
        if absent and description.source is not None and specification.family.support.categories:
            labels = description.bind()[0].design.response.labels
        collinear = description.choices.allowing_collinear(specification)
        return simulate_table(
            specification, frame, dict(parameters), seeds.settle(seed), labels, collinear
        )

    def code(self, data: Any = None) -> str:
        """Write the model as plain PyMC.

        Parameters
        ----------
        data
            The table that settles the factors' levels and the default priors.

        Returns
        -------
        str
            Source that defines ``build(data)``. It imports only NumPy, pandas, PyMC and PyTensor.

        Examples
        --------
        >>> from pymc_glms.models import kline
        >>> "pm.Poisson(" in kline.population.code()
        True
        """
        from pymc_glms.export.code import write_code

        problem, selection = self.description.bind(data)
        return write_code(problem, selection.frame)

    def latex(self, data: Any = None) -> str:
        r"""Write the model in the textbooks' stacked notation.

        Parameters
        ----------
        data
            The table that settles the factors' levels and the default priors.

        Returns
        -------
        str
            An ``aligned`` environment, without dollar signs.

        Examples
        --------
        >>> from pymc_glms.models import kline
        >>> print(kline.intercept.latex().splitlines()[1])
        \mathrm{total\_tools}_i &\sim \operatorname{Poisson}(\mu_i) \\
        """
        from pymc_glms.export.latex import write_latex

        return write_latex(self.description.bind(data)[0])

    def to_bambi(self, data: Any = None) -> Any:
        """Make the Bambi model that has the same posterior.

        Parameters
        ----------
        data
            As for `fit`.

        Returns
        -------
        bambi.Model

        Raises
        ------
        ModelError
            Bambi cannot express the model. The message says what it lacks.

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> roaches.negbinomial.to_bambi().family.name
        'negativebinomial'
        """
        problem, selection = self.description.bind(data)
        from pymc_glms.export.bambi import to_bambi

        return to_bambi(problem, selection.frame)

    def __repr__(self) -> str:
        arguments = [*map(repr, self.formulas), f"family={self.family!r}", f"link={self.link!r}"]
        if self.priors:
            arguments.append(f"priors={self.priors}")
        if self.nonlinear:
            arguments.append("nonlinear=True")
        if not self.center:
            arguments.append("center=False")
        return f"GLM({', '.join(arguments)})"

    def _repr_latex_(self) -> str | None:
        try:
            return f"$$\n{self.latex()}\n$$"
        except (DataError, ModelError):
            return None  # With no data to settle the terms, the notebook shows the plain repr.


def from_description(description: Description) -> GLM:
    """A model around a description that has already been checked."""
    model = object.__new__(GLM)
    object.__setattr__(model, "description", description)
    return model


def prepare_fit(model: GLM, data: Any, dropna: bool, settings: Settings, seed: int) -> Job[GLM]:
    """Check all that needs no compiling, and tie the model to the fitted rows."""
    description = model.description
    problem, (selection, *others) = description.bind_all(data, dropna)
    if others or data is not None or selection.left_out:
        settings = replace(settings, tables=1 + len(others))
        tied = replace(
            description,
            source=selection.frame,
            other_tables=tuple(x.frame for x in others),
            resolved=problem if others else None,
            origin=None,
        )
        model = from_description(tied)
    elif (
        callable(description.source)
        and getattr(description.source, "func", None) is not load_dataset
    ):
        model = from_description(replace(description, source=selection.frame, origin=description))
    with paused_collection():
        from pymc_glms.api.job import Job
        from pymc_glms.posterior.from_priors import draw_from_priors
        from pymc_glms.posterior.predict import Posterior
        from pymc_glms.posterior.record import FitRecord
        from pymc_glms.sampling.sample import sample

    def record(samples: Samples) -> FitRecord:
        frame, left_out, dropped = selection
        posterior = Posterior(replace(problem, other_tables=()), samples.values, frame, left_out)
        return FitRecord.of(posterior, samples, seed, model.description, settings, dropped)

    samplers = partial(sample, problem), partial(draw_from_priors, problem)
    return Job(model, settings, seed, *samplers, record)


def _family(family: str | families.Family) -> families.Family:
    return family if isinstance(family, families.Family) else families.get(family)


def _mapping(priors: Any) -> dict[str, Any]:
    if priors is not None and not isinstance(priors, Mapping):
        raise ModelError(
            f"priors must be a dict such as {{'slopes': Normal(0, 1)}}, not {priors!r}."
        )
    return dict(priors or {})


def data_source(data: Any) -> pd.DataFrame | Callable[[], Any] | None:
    """A model's own rows: a table, or a function that gives one."""
    if isinstance(data, str):
        return partial(load_dataset, dataset_info(data).name)
    return data if data is None or callable(data) else as_frame(data)
