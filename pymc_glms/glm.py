"""The description of a model."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_glms import families, seeds
from pymc_glms.catalogue.datasets import dataset_info, load_dataset
from pymc_glms.design.design import drop_incomplete
from pymc_glms.design.specification import Specification
from pymc_glms.design.table import as_frame
from pymc_glms.errors import DataError, ModelError, require_choice, require_count
from pymc_glms.formulas.parse import split_formula
from pymc_glms.graph.prior_keys import may_apply, merge_priors, refuse_unknown_keys
from pymc_glms.graph.problem import Problem
from pymc_glms.memory import paused_collection
from pymc_glms.priors import Prior
from pymc_glms.sampling.settings import DEFAULT_TUNE, Settings

if TYPE_CHECKING:
    import xarray as xr

    from pymc_glms.fit import Fit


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
        Formulas for the family's other parameters, such as ``"zi ~ x"``.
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

    Examples
    --------
    >>> import pymc_glms as pg
    >>> pg.GLM("y ~ treatment", "zi ~ senior", family="zero_inflated_poisson", data="roaches")
    GLM('y ~ treatment', 'zi ~ senior', family='zero_inflated_poisson', link='log')
    """

    _formulas: tuple[str, ...]
    _specification: Specification
    _priors: dict[str, Prior]
    _source: Any
    _inherited: frozenset[str]  # Prior keys from another formula, which may no longer apply.

    def __init__(
        self,
        formula: str,
        *parameter_formulas: str,
        family: str,
        link: str | None = None,
        priors: Mapping[str, Prior] | None = None,
        data: Any = None,
        center: bool = True,
    ) -> None:
        formulas = (formula, *parameter_formulas)
        specification = Specification.of(formulas, _family(family), link, center)
        refuse_unknown_keys(_mapping(priors), specification)
        vars(self).update(
            _formulas=formulas,
            _specification=specification,
            _priors=_mapping(priors),
            _source=_source(data),
            _inherited=frozenset(),
        )

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A GLM cannot be changed. Use update({name}=...) for a changed copy.")

    @property
    def formula(self) -> str:
        """The main formula."""
        return self._formulas[0]

    @property
    def formulas(self) -> tuple[str, ...]:
        """The main formula, then the parameter formulas."""
        return self._formulas

    @property
    def family(self) -> str:
        """The family's name."""
        return self._specification.family.name

    @property
    def link(self) -> str:
        """The name of the main formula's link."""
        return self._specification.link_name

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors that were given. `prior_summary` has the defaults too."""
        return dict(self._priors)

    @property
    def center(self) -> bool:
        """Whether intercept priors apply at the predictors' means."""
        return self._specification.center

    @property
    def data(self) -> pd.DataFrame | None:
        """The model's own rows, as a fresh DataFrame; None if it has none."""
        return None if self._source is None else self._frame(None)

    def update(
        self,
        formula: str | None = None,
        *,
        parameter_formulas: Sequence[str] | None = None,
        family: str | None = None,
        link: str | None = _KEEP,
        priors: Mapping[str, Prior | None] | None = _KEEP,
        data: Any = _KEEP,
        center: bool | None = None,
    ) -> GLM:
        """Make a changed copy.

        Inherited priors and parameter formulas that no longer apply are dropped.

        Parameters
        ----------
        formula, family, link, data, center
            As for `GLM`. Another family keeps the link only if both have the same choice of links.
        parameter_formulas
            Replaces all of the parameter formulas.
        priors
            Merged by key; a key set to None returns to its default. None returns to all defaults.

        Returns
        -------
        GLM

        Examples
        --------
        >>> from pymc_glms.models import roaches
        >>> roaches.negbinomial.update("y ~ treatment", family="poisson").priors
        {'Intercept': Normal(0, 2.5), 'treatment': Normal(0, 5.1)}
        """
        old = self._specification.family
        new = old if family is None else _family(family)
        if link is _KEEP:
            link = self.link if new.parameters[0].links == old.parameters[0].links else None
        if parameter_formulas is None:
            kept = (text for text in self._formulas[1:] if split_formula(text)[0] in new.arguments)
            parameter_formulas = list(kept)
        elif isinstance(parameter_formulas, str):
            parameter_formulas = [parameter_formulas]
        formulas = (self.formula if formula is None else formula, *parameter_formulas)
        specification = Specification.of(
            formulas, new, link, self.center if center is None else center
        )

        changes = {} if priors is _KEEP else _mapping(priors)
        given = {key: prior for key, prior in changes.items() if prior is not None}
        refuse_unknown_keys(given, specification)
        for key in changes.keys() - given.keys():
            require_choice("prior key to remove", key, self._priors)
        inherited = {
            key: prior
            for key, prior in self._priors.items()
            if priors is not None and key not in changes and may_apply(key, prior, specification)
        }
        doubtful = inherited if (formulas, new) != (self._formulas, old) else self._inherited
        return self._changed(
            _formulas=formulas,
            _specification=specification,
            _priors=merge_priors(inherited, given),
            _source=self._source if data is _KEEP else _source(data),
            _inherited=frozenset(inherited.keys() & doubtful),
        )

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
        problem = self._bind(self._frame(data, dropna))
        from pymc_glms.graph.build import build_model

        return build_model(problem)

    def fit(
        self,
        data: Any = None,
        *,
        draws: int = 1000,
        tune: int = DEFAULT_TUNE,
        chains: int = 4,
        seed: seeds.Seed = None,
        progress: bool = True,
        dropna: bool = False,
        sampler: str = "nutpie",
        target_accept: float | None = None,
        max_treedepth: int | None = None,
        adaptation: str | None = None,
        cores: int | None = None,
    ) -> Fit:
        """Sample the posterior with NUTS.

        After divergences, a high R-hat or a low ESS it tries again with more careful settings, up
        to three times. If the trouble remains it warns once.

        Parameters
        ----------
        data
            A pandas or polars DataFrame, or a dict of columns. The default is the model's own rows.
        draws, tune, chains
            Draws that are kept and draws for tuning, in each chain. Unless `tune` is given, a
            table of more than 20,000 distinct rows gets less tuning on the first attempt.
        seed
            The same seed gives the same draws, on any number of cores.
        progress
            Whether to show a bar in a terminal or a notebook.
        dropna
            Drop rows that lack a value that any formula needs, instead of refusing them.
        sampler
            ``"nutpie"``; or ``"pymc"`` or ``"numpyro"``, which hand `build` to ``pm.sample``.
        target_accept, max_treedepth, adaptation
            Sampler settings. Retries keep any that are given. `adaptation` is nutpie's ``"diag"``
            or ``"low_rank"``.
        cores
            How many chains run at once. The default is as many as there are cores.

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
        with paused_collection():
            from pymc_glms.fitting import Job

        settings = Settings(
            draws, tune, chains, sampler, target_accept, max_treedepth, adaptation, cores
        )
        return Job.prepare(self, data, dropna, settings, seeds.settle(seed)).run(progress)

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
        return self._bind(self._frame(data)).prior_table()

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
            With dims ``(chain, draw, obs)`` and one chain.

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
        from pymc_glms.posterior.simulate import prior_as_posterior

        require_count("draws", draws)
        frame, rng = self._frame(data), np.random.default_rng(seeds.settle(seed))
        prior = prior_as_posterior(self._bind_for_simulation(frame), draws, rng)
        return prior.labelled(prior.problem.rows, "random", seeds.settle(rng))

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
            A copy of the data with the response drawn.

        Examples
        --------
        >>> import pymc_glms as pg
        >>> model = pg.GLM("y ~ x", family="poisson")
        >>> model.simulate({"Intercept": 1, "x": 0.5}, {"x": [0, 1, 2]}, seed=1).columns.tolist()
        ['x', 'y']
        """
        from pymc_glms.posterior.simulate import simulate_table

        frame = self._frame(data)
        labels: Sequence[Any] = ()
        absent = not set(self._specification.left.columns) <= set(frame.columns)
        if absent and self._source is not None and self._specification.family.support.categories:
            labels = self._bind(self._frame(None)).design.response.labels
        return simulate_table(
            self._specification, frame, dict(parameters), seeds.settle(seed), labels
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

        frame = self._frame(data)
        return write_code(self._bind(frame), frame)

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

        return write_latex(self._bind(self._frame(data)))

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
        frame = self._frame(data)
        problem = self._bind(frame)
        from pymc_glms.export.bambi import to_bambi

        return to_bambi(problem, frame)

    def __repr__(self) -> str:
        arguments = [*map(repr, self._formulas), f"family={self.family!r}", f"link={self.link!r}"]
        arguments += [f"priors={self._priors}"] * bool(self._priors)
        return f"GLM({', '.join(arguments + ['center=False'] * (not self.center))})"

    def _repr_latex_(self) -> str | None:
        try:
            return f"$$\n{self.latex()}\n$$"
        except (DataError, ModelError):
            return None  # With no data to settle the terms, the notebook shows the plain repr.

    def _changed(self, **attributes: Any) -> GLM:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _frame(self, data: Any, dropna: bool = False) -> pd.DataFrame:
        if data is None and self._source is None:
            raise DataError("This model has no data of its own. Pass data=.")
        if data is None:
            data = self._source() if callable(self._source) else self._source
        frame = as_frame(data)
        return drop_incomplete(self._specification, frame) if dropna else frame

    def _bind(self, frame: pd.DataFrame) -> Problem:
        return Problem.bind(self._specification, frame, self._priors, self._inherited)

    def _bind_for_simulation(self, frame: pd.DataFrame) -> Problem:
        """Where every prior is given, the response may be absent or a placeholder."""
        try:
            return self._bind(frame)
        except DataError as refusal:
            absent = any(x.columns[0] not in frame for x in self._specification.left.outcomes)
            try:
                return Problem.bind(
                    self._specification, frame, self._priors, self._inherited, outcome=False
                )
            except DataError as without_outcome:
                raise (without_outcome if absent else refusal) from None


def _family(family: str | families.Family) -> families.Family:
    return family if isinstance(family, families.Family) else families.get(family)


def _mapping(priors: Any) -> dict[str, Any]:
    if priors is not None and not isinstance(priors, Mapping):
        raise ModelError(
            f"priors must be a dict such as {{'slopes': Normal(0, 1)}}, not {priors!r}."
        )
    return dict(priors or {})


def _source(data: Any) -> pd.DataFrame | Callable[[], Any] | None:
    if isinstance(data, str):
        return partial(load_dataset, dataset_info(data).name)
    return data if data is None or callable(data) else as_frame(data)
