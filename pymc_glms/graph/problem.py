"""A model bound to data: all that a sampler, a worker or an exporter needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_glms.design.design import Design, learn_design
from pymc_glms.design.rows import Rows
from pymc_glms.design.specification import Specification
from pymc_glms.errors import DataError, ModelError
from pymc_glms.families import Family
from pymc_glms.graph.default_priors import default_priors
from pymc_glms.graph.layout import Layout
from pymc_glms.graph.prior_keys import assign
from pymc_glms.priors import R2, Flat, Prior


@dataclass(frozen=True)
class Problem:
    """A design, its rows and its priors.

    Attributes
    ----------
    priors, keys
        For each parameter of the summary, its prior and the key that gave it (None for a default).
    weights
        The power of each row's likelihood, where a refit leaves rows out.
    """

    design: Design
    rows: Rows
    layout: Layout
    priors: tuple[Prior, ...]
    keys: tuple[str | None, ...]
    weights: np.ndarray | None = None

    @classmethod
    def bind(
        cls,
        specification: Specification,
        frame: pd.DataFrame,
        given: Mapping[str, Prior],
        inherited: Collection[str] = (),
        *,
        outcome: bool = True,
    ) -> "Problem":
        """Check a table against a model, and settle every prior."""
        design, rows = learn_design(specification, frame, outcome=outcome)
        layout = Layout(design)
        keys = assign(given, layout, inherited)
        if isinstance(given.get("slopes"), R2):
            keys = _extend_r2_to_cutpoints(keys, layout)
        if not outcome and None in keys:
            raise DataError(
                f"Default priors are scaled to the outcome, and the data has no "
                f"{design.response.name!r}. Add it, or give "
                f"{layout.names[keys.index(None)]!r} a prior."
            )
        defaults = default_priors(design, rows, layout) if None in keys else []
        priors = (given[key] if key else defaults[at] for at, key in enumerate(keys))
        return cls(design, rows, layout, tuple(priors), tuple(keys))

    @property
    def family(self) -> Family:
        """The likelihood."""
        return self.design.family

    @property
    def r2(self) -> R2 | None:
        """The joint prior on the slopes and cutpoints, if there is one."""
        return next((prior for prior in self.priors[:1] if isinstance(prior, R2)), None)

    @property
    def r2_covariance(self) -> np.ndarray:
        """The covariance of the design columns, which turns slopes into explained variance."""
        design = self.rows[self.design.predictors["mu"].design_key]
        return np.atleast_2d(np.cov(design, rowvar=False))

    @property
    def observed(self) -> np.ndarray:
        """A copy of the outcomes, in the type that PyMC gives the family's variable."""
        return self.rows["y"].astype(np.int64 if self.family.support.discrete else float)

    @property
    def improper(self) -> list[int]:
        """The positions of the parameters whose priors do not integrate."""
        described = enumerate(zip(self.priors, self.layout.domains, strict=False))
        return [at for at, (prior, domain) in described if prior == Flat() and domain != "unit"]

    def prior_table(self) -> pd.DataFrame:
        """One row for each parameter's prior."""
        layout = self.layout
        moved = np.zeros(layout.size, dtype=bool)
        for name, predictor in layout.predictors.items():
            moved[layout.intercepts(name)] = predictor.is_centred
        table = {
            "prior": self.priors,
            "source": ["given" if key else "default" for key in self.keys],
            "centered": moved[: layout.n_summary],
        }
        return pd.DataFrame(
            table, index=pd.Index(layout.names[: layout.n_summary], name="parameter")
        )


def _extend_r2_to_cutpoints(keys: list[str | None], layout: Layout) -> list[str | None]:
    slopes = keys[layout.coefficients["mu"]]
    others = {key for key in (*slopes, *keys[layout.cutpoints]) if key not in (None, "slopes")}
    if others:
        raise ModelError(
            f"R2 is one prior for all slopes and cutpoints, so {min(others)!r} cannot have its own."
        )
    if not slopes:
        raise ModelError("R2 needs at least one predictor.")
    return ["slopes"] * layout.cutpoints.stop + keys[layout.cutpoints.stop :]
