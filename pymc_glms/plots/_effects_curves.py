"""The numbers behind an effects plot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_glms._support.listed import as_list, is_one_value
from pymc_glms.api.scores import by_name, model_weights
from pymc_glms.comparison.blend import mix
from pymc_glms.design.table import Table
from pymc_glms.effects import follow_up
from pymc_glms.effects.averager import Averager, CellMeans
from pymc_glms.effects.roles import ColumnRoles, roles_of
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.plots._effects_grid import Aesthetics, Grid, value_in_each_level
from pymc_glms.posterior.draws import Draws, count_of, labelled
from pymc_glms.posterior.estimates import estimates
from pymc_glms.posterior.outcome import Ordered, Outcome

# A curve that is averaged over a large table uses fewer draws.
MOST_CELLS, FEWEST_DRAWS = 100_000_000, 200
MOST_SERIES = 30
# Up to this many rows, all of a curve's averages are predicted from one table.
MOST_STACKED = 100_000
MOST_COMBINATIONS = 200
# A curve whose upper limit is everywhere this many times its median says too little.
VAGUE_RATIO = 2.5


@dataclass(frozen=True)
class Request:
    """The arguments of :func:`effects` that settle its numbers."""

    x: Any
    by: Any
    facet: Any
    at: Mapping[Any, Any] | None
    weights: Any
    kind: str | None
    groups: str | None
    parameter: str | None
    average: bool


class Curves:
    """Draws at each row of a grid, as (draw, row, label). A cell that had no data is NaN."""

    def __init__(self, fit: Any, request: Request) -> None:
        fits = by_name(fit)
        self.request, self.shares = request, model_weights(fits, request.weights)
        aesthetics, at = _aesthetics(request)
        kept = [*aesthetics[0], *aesthetics[1:], *at]
        choices = [
            request.groups or _default_groups(x.record.pooled, request) for x in fits.values()
        ]
        posteriors = [
            x.record.pooled.for_groups(groups, kept + _enclosing(x.record.outcome, kept))
            for x, groups in zip(fits.values(), choices, strict=True)
        ]
        roles = [roles_of(posterior, request.parameter) for posterior in posteriors]
        self.roles, self.outcome = roles[0], posteriors[0].outcome
        self.groups = choices[0]
        self.skipped = sorted({name for model in roles for name in model.skipped})
        if not request.parameter:
            follow_up.require_means(self.outcome, of_fitted_rows=True)
        self.scored = _shows_scores(self.outcome, request)
        for model in roles if request.parameter else ():
            require_choice("parameter with a formula", request.parameter, model.parameters)
        aesthetics = self._with_partner(aesthetics, kept)
        self.grid = Grid(_all_columns(roles), roles, aesthetics, at)
        rows = self.grid.frame.assign(**self.grid.held)
        unused_by_mean = (name for x in roles for name in x.unused_by_mean if name not in rows)
        self.rows = rows.assign(
            **{name: self.grid.table.series(name).iloc[0] for name in unused_by_mean}
        )
        free = [name for name in self.grid.held if name not in self.grid.given]
        atypical = {name for x in roles for name in self._without_typical_value(x, free)}
        self.averaged = [name for name in free if request.average or name in atypical]
        self.known = np.all([model.can_predict(self.rows) for model in roles], axis=0)
        self.known &= self.grid.is_near_data
        if not self.known.any():
            raise ModelError("The fitted data had no rows in any of these cells. Change at=.")
        seed = next(iter(fits.values())).record.seed
        self.draws = self._draws(posteriors, seed)
        self.follow_up_note = max(self._follow_up_note(x, seed) for x in posteriors)

    @property
    def labels(self) -> list[Any]:
        """The categories or responses that each have a curve, if any do."""
        return (
            list(self.outcome.labels[-self.draws.shape[-1] :]) if self.draws.shape[-1] > 1 else []
        )

    def table(self, prob: float) -> pd.DataFrame:
        """A row for each row of the grid and each label."""
        levels = dict(self.grid.values)
        if self.labels:
            levels[self.outcome.label_dim] = self.labels
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        flat = self.draws.reshape(len(self.draws), -1)
        return estimates(flat, index if len(levels) > 1 else index.get_level_values(0), prob)

    @property
    def population_is_vague(self) -> bool:
        """Whether a few groups leave the population's mean, ``exp(sd^2 / 2)``, all but unknown."""
        if not (self.skipped and self.groups == "population" and self.outcome.support.amounts):
            return False
        medians, upper = np.quantile(self.draws[:, self.known], [0.5, 0.975], axis=0)
        return bool(np.all(upper > VAGUE_RATIO * medians))

    def _without_typical_value(self, roles: ColumnRoles, free: list[str]) -> set[str]:
        names = [x for x in free if x in roles.predictors and x not in roles.averaged]
        held = {name: self.grid.held[name] for name in names if self.grid.is_number(name)}
        if self.request.average or not held or not roles.makes_new_group(held):
            return roles.averaged
        return roles.averaged | {name for name in held if roles.makes_new_group({name: held[name]})}

    def _with_partner(self, aesthetics: Aesthetics, named: list[str | None]) -> Aesthetics:
        """One curve cannot stand for a smooth whose shape depends on another column."""
        xs, by, facet = aesthetics
        partner = self.roles.partners.get(xs[0])
        has_colours = by is not None or (self.outcome.width > 1 and not self.scored)
        if has_colours or len(xs) > 1 or partner in named or partner not in self.roles.predictors:
            return aesthetics
        levels = self.roles.levels(partner) or ()
        return (xs, partner, facet) if len(levels) <= MOST_SERIES else aesthetics

    def _follow_up_note(self, posterior: Draws, seed: int) -> str:
        if self.request.parameter or not self.outcome.is_censored:
            return ""
        if not self.request.average:
            return follow_up.extrapolation_of_means(posterior, self.rows[self.known], seed)
        highest = self.grid.frame.iloc[np.nanargmax(self.draws.mean(axis=0))].to_dict()
        frame, cells = self.grid.table.assign(highest), np.zeros(len(self.outcome), int)
        return follow_up.extrapolation_of_means(posterior, frame, seed, cells, self.outcome.weights)

    def _draws(self, posteriors: list[Draws], seed: int) -> np.ndarray:
        count, name = min(map(count_of, posteriors)), self.request.parameter
        if self.averaged:
            size = len(self.outcome if self.request.average else self._combinations()[0])
            cells = len(self.rows) * size * self.outcome.width
            count = min(count, max(MOST_CELLS // cells, FEWEST_DRAWS))
        shares = list(self.shares.values())
        if len(posteriors) == 1:
            mixed = self._predict(posteriors[0].thinned(count), seed)
        else:
            mixed = mix(posteriors, shares, self._predict, seed, count, is_mean=not name)
        found = mixed.to_numpy().reshape(count, self.known.sum(), -1)
        if self.scored:
            assert isinstance(self.outcome, Ordered)
            found = found @ self.outcome.scores[:, None]
        draws = np.full((count, len(self.rows), found.shape[-1]), np.nan)
        draws[:, self.known] = found
        return draws

    def _predict(self, posterior: Draws, seed: int) -> xr.DataArray:
        plain = self.request.parameter
        name = roles_of(posterior).parameters[plain] if plain else None
        quantity = f"parameter:{name}" if name else "mean"
        # Each table costs a hand-written model a new graph. But only the fitted table's own rows
        # have true values for mi().
        is_large = len(self.rows) * len(self.outcome) > MOST_STACKED
        if self.request.average and (is_large or roles_of(posterior).imputed):
            averager = Averager(posterior, None, None, None, None, seed, quantity)
            settings = self.grid.frame[self.known].to_dict("records")
            averages = np.hstack([averager.average(setting) for setting in settings])
        else:
            others, shares = self._combinations()
            grid = self.rows[self.known].drop(columns=self.averaged)
            frame = grid.merge(others, how="cross")
            rows = posterior.rows(frame, "parameter" if name else "per trial", name)
            every = np.arange(len(frame))
            cells = CellMeans(every, every // len(others), np.tile(shares, len(grid)), len(grid))
            averages = cells.means(posterior.map_rows(rows, cells.add_up, [quantity], seed=seed))
        return labelled(posterior, averages if averages.shape[-1] > 1 else averages[..., 0])

    def _combinations(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The fitted values to average over, or an even sample of many, with their shares."""
        table = self.grid.table
        codes = np.array([np.zeros(len(table)), *(table.factor(x).codes for x in self.averaged)])
        _, first, kinds = np.unique(codes, axis=1, return_index=True, return_inverse=True)
        shares = np.bincount(kinds, table.weights) / table.weights.sum()
        if len(first) > MOST_COMBINATIONS and not self.request.average:
            chosen = np.searchsorted(
                shares.cumsum(), np.arange(0.5, MOST_COMBINATIONS) / MOST_COMBINATIONS
            )
            first, shares = first[chosen], np.full(MOST_COMBINATIONS, 1 / MOST_COMBINATIONS)
        return table.frame.iloc[first][self.averaged], shares


def curves_for(fit: Any, request: Request) -> Curves:
    """By default over the population of groups or, if that says too little, the fitted groups."""
    curves = Curves(fit, request)
    if request.groups is None and curves.population_is_vague:
        return Curves(fit, replace(request, groups="fitted"))
    return curves


def _default_groups(posterior: Draws, request: Request) -> str:
    return "fitted" if request.average else roles_of(posterior, request.parameter).curve_groups


def _enclosing(outcome: Outcome, names: list[str | None]) -> list[str]:
    """The groupings in which some others are nested, as classes are in schools."""
    labels = outcome.label_columns
    pairs = product(labels - set(names), labels.intersection(names))
    return [outer for outer, inner in pairs if value_in_each_level(outcome.table, outer, inner)]


def _aesthetics(request: Request) -> tuple[Aesthetics, dict[str, list]]:
    """The columns for x, by and facet, and `at`. One with several values takes a free role."""
    if not isinstance(request.at, Mapping | None):
        raise ModelError(f"at must be a dict such as {{'age': 30}}, not {request.at!r}.")
    at = {str(name): as_list(values) for name, values in (request.at or {}).items()}
    xs = list(map(str, as_list(request.x)))
    if not xs or not all(map(pd.api.types.is_scalar, (request.by, request.facet))):
        raise ModelError("x names one or more columns, and by and facet each name one.")
    by, facet = (None if name is None else str(name) for name in (request.by, request.facet))
    for name, values in at.items():
        if not values or not all(map(is_one_value, values)):
            raise ModelError(f"at= needs a value or a list of values for {name!r}.")
        if len(values) == 1 or name in (*xs, by, facet):
            continue
        if by is not None and facet is not None:
            raise ModelError(f"at= gives {name!r} several values, but by and facet are both taken.")
        by, facet = (name, facet) if by is None else (by, name)
    return (xs, by, facet), at


def _shows_scores(outcome: Outcome, request: Request) -> bool:
    is_ordered, kind = isinstance(outcome, Ordered), request.kind
    if kind is not None:
        require_choice("kind", kind, ("score", "probability"))
        if request.parameter or not (is_ordered if kind == "score" else outcome.support.categories):
            raise ModelError(f"kind={kind!r} does not apply to this plot. Leave it out.")
    return is_ordered and kind != "probability" and not request.parameter


def _all_columns(roles: list[ColumnRoles]) -> Table:
    """The fits share their rows, but a loaded one has only the columns that it uses."""
    frames = [x.table.frame.reset_index(drop=True).rename(columns=str) for x in roles]
    frame, first = pd.concat(frames, axis=1), roles[0]
    table = Table(frame.loc[:, ~frame.columns.duplicated()])
    table.weights = first.outcome.weights * first.trials(first.table)
    return table
