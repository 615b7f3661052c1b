"""The true values of a predictor that is missing in places, or measured with error."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from pymc_glms._support.memory import require_memory
from pymc_glms.design.design import Purpose
from pymc_glms.design.rows import Rows
from pymc_glms.design.table import Table
from pymc_glms.design.variables import Variables
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.parts.missing import TrueValues
from pymc_glms.posterior.draws import Draws, batches, thin
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.unseen import Mixture


def true_values(
    posterior: Posterior, name: str, seed: int, positions: np.ndarray | None = None
) -> np.ndarray:
    """Of some fitted rows, as (draw, row), given all the data, the row's own outcome included."""
    rows, count, parts = posterior.problem.rows, len(posterior.flat), _parts(posterior)
    if not parts:
        raise ModelError("This model has no term such as mi(x), so it imputes nothing.")
    require_choice("predictor in mi()", name, parts)
    part, positions = parts[name], np.arange(rows.size) if positions is None else positions
    require_memory(2 * count * len(positions), f"The true values of {name!r}", "Fit fewer draws.")
    found = np.tile(rows[part.value][positions], (count, 1))
    if (uncertain := rows[part.uncertain][positions] > 0).any():
        found[:, uncertain] = _uncertain_values(posterior, part, seed, positions[uncertain])
    return found


@dataclass(frozen=True)
class WithTrueValues(Posterior):
    """Draws for rows whose columns are set, though their true values must not follow.

    A fitted row gets a true value in each draw, a batch of rows at a time. For any other row it is
    integrated over, given the row as it was. Each is then shifted as far as its own column was.
    """

    @classmethod
    def of(cls, posterior: Posterior) -> "WithTrueValues":
        """The same draws, and the same choice of groups."""
        return cls(*_fields_of(posterior))

    def as_fitted(self, rows: Rows, name: str, means: np.ndarray) -> Rows:
        """For `rows` that were made from the fitted ones, with `means` in the column `name`."""
        shift = rows[_parts(self)[name].value] - means
        return rows.replace(position=np.arange(rows.size), **{f"{name} shift": shift})

    def as_measured(self, rows: Rows, name: str, table: Table) -> Rows:
        """For `rows` that were made from a new table. Without its errors, a value is exact."""
        part, design = _parts(self)[name], self.problem.design
        errors = {column for x in part.predictor.inputs[1:] for column in x.columns}
        exact = not errors or not errors <= set(table.names)
        if exact and not table.missing(name).any():
            return rows
        table.require(set(part.predictor.columns_needed((), self.skipped)) - errors)
        variables = Variables(table, design.learned, fitting=False)
        arrays, new = part.predictor.encode(variables, skipped=self.skipped, exact=exact)
        arrays[f"{name} shift"] = rows[part.value] - arrays[part.value]
        return Rows(rows.size, rows.arrays | arrays, rows.new_levels | new)

    def mixture(self, rows: Rows, seed: int | None = None) -> Mixture:
        mixture = super().mixture(rows, seed)
        arguments = dict(mixture.arguments)
        for name, part in _parts(self).items():
            if (shift := rows.arrays.get(f"{name} shift")) is None:
                continue
            if "position" in rows.arrays:
                arguments[part.value] = true_values(self, name, 0, rows["position"])
            for key in (part.value, part.predictor.parameter):
                arguments[key] = arguments[key] + shift
        return replace(mixture, arguments=arguments)


@dataclass(frozen=True)
class Completed(Posterior):
    """Draws that each have fitted rows of their own, with the gaps filled in given all the data.

    The outcome may decide which values are missing. Then neither the rows with a gap nor the others
    follow the model by themselves, but the completed rows do (Gelman, Van Mechelen, Verbeke,
    Heitjan and Meulders 2005).

    Attributes
    ----------
    filled
        Each column's true values, as (chain, draw, row). None marks a column as wholly unseen.
    """

    filled: dict[str, np.ndarray | None] = field(default_factory=dict)

    def thinned(self, draws: int | None) -> Self:
        filled = {name: x if x is None else thin(x, draws) for name, x in self.filled.items()}
        return replace(self, values=thin(self.values, draws), filled=filled)

    def rows(self, data: Any, purpose: Purpose = "prediction", only: str | None = None) -> Rows:
        assert data is None
        rows = super().rows(None)
        zeros, arrays = np.zeros(rows.size, dtype=int), {"position": np.arange(rows.size)}
        for name, values in self.filled.items():
            part = _parts(self)[name]
            arrays |= {part.seen: zeros + (values is not None), part.error: zeros}
            arrays |= {part.uncertain: zeros}
        return rows.replace(**arrays)

    def mixture(self, rows: Rows, seed: int | None = None) -> Mixture:
        mixture = super().mixture(rows, seed)
        own = {
            _parts(self)[name].value: values[..., rows["position"]].reshape(-1, rows.size)
            for name, values in self.filled.items()
            if values is not None
        }
        return replace(mixture, arguments=mixture.arguments | own)


def completed(draws: Draws, seed: int) -> Draws:
    """`Completed`, if any predictor has gaps."""
    if not isinstance(draws, Posterior):
        return draws
    parts, rows = _parts(draws), draws.problem.rows
    if all(rows[part.seen].all() for part in parts.values()):
        return draws
    found = Completed(*_fields_of(draws))
    if rows.weights.max() > 1:  # Each copy of a row would need a true value of its own.
        return replace(found, filled=dict.fromkeys(parts))
    # Each is drawn given the earlier ones. Those that the sampler drew must come first.
    rng = np.random.default_rng([seed, 0, 6])
    for name in sorted(parts, key=lambda name: parts[name].widens_sigma):
        values = true_values(found, name, int(rng.integers(2**63)))
        filled = {name: values.reshape(*draws.values.shape[:2], -1)}
        found = replace(found, filled=found.filled | filled)
    return found


def _fields_of(posterior: Posterior) -> list[Any]:
    return [getattr(posterior, x.name) for x in fields(Posterior)]


def _parts(posterior: Posterior) -> dict[str, TrueValues]:
    return {part.name: part for part in posterior.problem.parts if isinstance(part, TrueValues)}


def _uncertain_values(
    posterior: Posterior, part: TrueValues, seed: int, positions: np.ndarray
) -> np.ndarray:
    posterior = replace(posterior, skipped=frozenset())  # The data were of the fitted groups.
    problem, values = posterior.problem, posterior.flat
    rows, found = posterior.rows(None).take(positions), np.empty((len(values), len(positions)))
    rng = np.random.default_rng([seed, 6, part.sigma.at.start, positions[0]])
    for where in batches(rows.size, len(values)):
        arguments = posterior.mixture(rows.take(where)).arguments
        mean, sd = part.given_seen(arguments)
        if not part.widens_sigma:
            found[:, where] = mean + sd * part.noise.of(values)[:, rows[part.uncertain][where] - 1]
            continue
        # The true value and the outcome are jointly normal, so one regresses on the other.
        centre, spread = problem.likelihood.evaluate("mu and sigma", arguments)
        outcomes = posterior.array(rows.take(where), "completed", int(rng.integers(2**63)))
        correlation = arguments[part.slopes[0].shared_name] * sd / spread
        scores = (problem.family.on_scale_of_mu(outcomes) - centre) / spread
        rest = np.sqrt(1 - correlation**2) * rng.normal(size=centre.shape)
        found[:, where] = mean + sd * (correlation * scores + rest)
    return found
