"""What a fit holds, as frozen records that checks, comparison, plots and files can read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pymc_glms._support import seeds
from pymc_glms.design import by_row
from pymc_glms.design.omitted import omitted_predictors
from pymc_glms.design.variables import Variables
from pymc_glms.errors import ModelError, first_few
from pymc_glms.posterior.draws import Draws
from pymc_glms.posterior.from_priors import draw_from_priors
from pymc_glms.posterior.outcome import Outcome
from pymc_glms.posterior.predict import Posterior
from pymc_glms.problem.description import Description
from pymc_glms.sampling.conflicts import strained_priors
from pymc_glms.sampling.confounding import sigma_with_groups
from pymc_glms.sampling.diagnostics import Diagnostics, Samples, diagnose
from pymc_glms.sampling.settings import Settings

MOST_CODES = 8
_CENSORING = {
    by_row.NONE: "exact",
    by_row.RIGHT: "censored on the right",
    by_row.LEFT: "censored on the left",
    by_row.INTERVAL: "censored in an interval",
}


@dataclass(frozen=True)
class Record:
    """Any model's draws.

    Attributes
    ----------
    pooled
        Every draw, for the parameters and for new rows. For the fitted rows, use `draws`.
    names, n_summary, n_shown
        Of the parameters. The summary has the first `n_summary`, and with group effects `n_shown`.
    """

    pooled: Draws
    samples: Samples
    names: list[str]
    n_summary: int
    n_shown: int
    seed: int
    settings: Settings = field(default_factory=Settings, kw_only=True)

    @property
    def outcome(self) -> Outcome:
        """What it predicts."""
        return self.pooled.outcome

    @property
    def draws(self) -> Draws:
        """The draws that were fitted to the rows of `outcome`: of imputed tables, the first's."""
        return self.by_table[0]

    def draws_for(self, data: Any) -> Draws:
        """The draws that predict a table's rows or, for None, the fitted rows."""
        return self.draws if data is None else self.pooled

    @cached_property
    def by_table(self) -> Sequence[Draws]:
        """The draws of each imputed table, with that table as their fitted rows."""
        return [self.pooled]

    def seed_or_own(self, seed: seeds.Seed) -> int:
        """The caller's seed, or else the fit's."""
        return self.seed if seed is None else seeds.settle(seed)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Whether the draws can be trusted."""
        if self.settings.prior_only:
            note = "These are independent draws from the priors, which ignore the outcomes."
            return Diagnostics(True, advice=note, attempts=(), **self.samples.mixing.figures)
        return self._diagnose()

    def _diagnose(self) -> Diagnostics:
        return diagnose(self.names, self.samples)

    @property
    def why_unscored(self) -> str | None:
        """Why these draws cannot be scored, if they cannot."""
        if self.settings.prior_only:
            return (
                "These draws are the priors', so they cannot be scored, compared or weighed "
                "against the data. Fit the model without prior_only=True."
            )
        if (tables := self.settings.tables) > 1:
            return (
                f"This fit pools {tables} imputed tables, so its rows have no one likelihood to "
                "score. Fit each table by itself, compare the models within each, and average."
            )
        return None

    def of_formula(self, what: str) -> "FitRecord":
        """Itself, for `what` only a formula can answer."""
        raise ModelError(
            f"{what} needs a formula, to say what each variable is. For a hand-written model, use "
            "summary(), hypothesis(), pg.plots.intervals or the draws in fit.idata."
        )

    def draw_from_priors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Parameters as (draw, parameter). It raises `ModelError` if they cannot be drawn."""
        raise ModelError("A fit from from_pymc cannot draw from its priors.")

    def priors(self) -> pd.DataFrame | None:
        """The priors in force, where they are known."""
        return None

    def facts(self) -> dict[str, str]:
        """What was fitted, to what, and how."""
        chains, draws = self.samples.values.shape[:2]
        return {
            "Model": f"written in PyMC, for {self.outcome.name}",
            "Data": f"{len(self.outcome):,} rows",
            "Draws": f"{chains} chains of {draws:,}" + " (priors only)" * self.settings.prior_only,
        }


@dataclass(frozen=True)
class FitRecord(Record):
    """The draws of one of our own models. `dropped` counts the rows that ``dropna`` took."""

    pooled: Posterior
    description: Description
    dropped: int

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        samples: Samples,
        seed: int,
        description: Description,
        settings: Settings,
        dropped: int,
    ) -> "FitRecord":
        """With the names of the posterior's own layout."""
        layout = posterior.problem.layout
        sizes = layout.n_summary, layout.n_shown
        return cls(
            posterior, samples, layout.names, *sizes, seed, description, dropped, settings=settings
        )

    @property
    def draws(self) -> Posterior:
        return self.by_table[0]

    @cached_property
    def by_table(self) -> Sequence[Posterior]:
        model, whole = self.description, self.pooled
        if not (model.resolved and model.other_tables):
            return [whole]
        first, *values = np.split(whole.values, 1 + len(model.other_tables))
        others = zip(model.resolved.other_tables, values, model.other_tables, strict=True)
        return [replace(whole, values=first)] + [
            replace(whole, problem=replace(whole.problem, rows=rows), values=own, frame=frame)
            for rows, own, frame in others
        ]

    def _diagnose(self) -> Diagnostics:
        problem = self.draws.problem
        confounded = sigma_with_groups(problem)
        notes = [confounded.words] if confounded and confounded.is_deliberate else []
        strained = strained_priors(problem, self.samples.values)
        omitted = omitted_predictors(problem.design, problem.rows)
        return diagnose(self.names, self.samples, strained + omitted, notes)

    def of_formula(self, what: str) -> "FitRecord":
        return self

    def draw_from_priors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return draw_from_priors(self.draws.problem, count, rng)

    def priors(self) -> pd.DataFrame:
        return self.draws.problem.prior_table()

    def facts(self) -> dict[str, str]:
        design, outcome, settings = self.draws.problem.design, self.outcome, self.settings
        data = [f"{len(outcome):,} rows"]
        if "weight" in outcome.by_row:
            data[0] += f" that count as {outcome.weights.sum():,.10g}"
        data += dict.fromkeys(
            f"{len(term.cells):,} levels of {term.name}" for term in design.groups
        )
        if self.dropped:
            data.append(f"{self.dropped:,} more dropped for missing values")
        found = {
            "Family": f"{self.description.family.name} ({design.link_name} link)",
            "Formula": "; ".join(self.description.formulas),
            "Data": ", ".join(data),
        }
        if outcome.support.labels == "two" and outcome.labels != (0, 1):
            found["Outcome"] = f"{outcome.labels[1]!r} is 1, {outcome.labels[0]!r} is 0"
        elif design.family.has_baseline:
            found["Outcome"] = f"{first_few(outcome.labels[:1])} is the baseline"
        elif design.response.is_censored:
            found["Outcome"] = self._censoring()
        if series := self.draws.problem.series:
            found["Series"] = series.describe()
        if aliases := [x.column.name for p in design.predictors.values() for x in p.aliases]:
            found["Dropped"] = (
                f"{first_few(aliases, 10)}, as redundant: the other columns cover every cell that "
                "has rows"
            )
        source = "priors only" if settings.prior_only else settings.sampler
        found["Draws"] = f"{settings.chains} chains of {settings.draws:,} ({source})"
        if settings.tables > 1:
            found["Draws"] += f" for each of {settings.tables} imputed tables"
            found["Data"] += "; plots, checks and row-by-row results use the first table"
        return found

    def _censoring(self) -> str:
        """Other software codes an event as 1, so a reader must see which code was taken as what."""
        design, table, counts = self.draws.problem.design, self.outcome.table, []
        left = design.response.left
        codes = by_row.censoring_codes(left, Variables(table, design.learned, fitting=False))
        columns = left.columns_for("censoring")
        # In cens(1 - status) it is the column's own codes that a reader knows.
        has_codes = len(columns) == 1 and table.series(columns[0]).nunique() <= MOST_CODES
        for code, meaning in _CENSORING.items():
            rows = codes == code
            if rows.any() and has_codes:
                spelt = " or ".join(map(str, table.series(columns[0])[rows].unique()))
                counts.append(f"{rows.sum():,} {meaning} ({columns[0]} = {spelt})")
            elif rows.any() or code == by_row.NONE:
                counts.append(f"{rows.sum():,} {meaning}")
        return ", ".join(counts)
