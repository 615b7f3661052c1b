"""Where each parameter sits in one flat vector, and what it is called."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pymc_glms.design.design import Design
from pymc_glms.design.predictor import GroupTerm, Predictor
from pymc_glms.errors import ModelError, first_few
from pymc_glms.priors import Domain


@dataclass(frozen=True)
class GroupBlock:
    """The parameters of one group term, for one category or response if there are several."""

    predictor: Predictor
    output: int
    term: GroupTerm
    sd: slice
    cor: slice
    effects: slice

    @property
    def width(self) -> int:
        """The number of effects for each group."""
        return len(self.term.columns)

    @property
    def effect_names(self) -> list[str]:
        """The coefficients that vary."""
        return [self.predictor.prefixes[self.output] + column.name for column in self.term.columns]

    def effects_of(self, values: np.ndarray) -> np.ndarray:
        """Draws of the effects, as (..., effect, group)."""
        return values[..., self.effects].reshape(*values.shape[:-1], self.width, -1)

    def correlation_factor(self, values: np.ndarray) -> np.ndarray:
        """Draws of the Cholesky factor of the correlation matrix."""
        matrix = np.tile(np.eye(self.width), (*values.shape[:-1], 1, 1))
        rows, columns = np.tril_indices(self.width, -1)
        # A correlation that rounded to 1 must not make the matrix singular.
        shrunk = values[..., self.cor] * (1 - 1e-14)
        matrix[..., rows, columns] = matrix[..., columns, rows] = shrunk
        return np.linalg.cholesky(matrix)

    def covariance_factor(self, values: np.ndarray) -> np.ndarray:
        """Draws of the Cholesky factor of the effects' covariance matrix."""
        return values[..., self.sd, None] * self.correlation_factor(values)


class Layout:
    """Coefficients, cutpoints, constant parameters, group sds, correlations, then group effects.

    The sampler's unconstrained vector has the same layout as the reported one.

    Attributes
    ----------
    n_scalar
        How many entries come before the correlations. Each has a prior of its own.
    n_summary
        How many come before the group effects.
    """

    def __init__(self, design: Design) -> None:
        self.names: list[str] = []
        self.domains: list[Domain] = []
        self.predictors = design.predictors
        self.coefficients = {
            name: self._add([prefix + column.name for prefix in p.prefixes for column in p.columns])
            for name, p in design.predictors.items()
        }
        labels = design.response.labels if design.family.has_cutpoints else ()
        self.cutpoints = self._add([f"cutpoint[{low}|{high}]" for low, high in pairwise(labels)])
        self.constants = {
            parameter.name: self._add([parameter.name], parameter.domain).start
            for parameter in design.family.parameters
            if parameter.name not in design.predictors
        }
        self.blocks = self._add_groups()
        self.size = len(self.names)
        if shared := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ModelError(
                f"Two parameters would both be called {first_few(shared)}. "
                "Rename the column, or remove the repeated term."
            )

    def coefficients_of(self, parameter: str, values: np.ndarray) -> np.ndarray:
        """A parameter's coefficients as (..., category or response, column)."""
        predictor = self.predictors[parameter]
        shape = (*values.shape[:-1], len(predictor.prefixes), len(predictor.columns))
        return values[..., self.coefficients[parameter]].reshape(shape)

    def intercepts(self, parameter: str) -> slice:
        """Where a parameter's intercepts are, or the cutpoints that stand in for one."""
        predictor, block = self.predictors[parameter], self.coefficients[parameter]
        if predictor.has_intercept:
            return slice(block.start, block.stop, len(predictor.columns))
        return self.cutpoints if parameter == "mu" else slice(0, 0)

    def to_centred(self, values: np.ndarray) -> np.ndarray:
        """With the intercepts and cutpoints that the priors apply to."""
        return self._shift_intercepts(values, 1)

    def from_centred(self, values: np.ndarray) -> np.ndarray:
        """With the intercepts and cutpoints for the columns as given."""
        return self._shift_intercepts(values, -1)

    def _shift_intercepts(self, values: np.ndarray, sign: int) -> np.ndarray:
        shifted = values.copy()
        for name, predictor in self.predictors.items():
            shift = sign * (self.coefficients_of(name, values) @ predictor.means)
            if predictor.is_centred:
                shifted[..., self.intercepts(name)] += shift if predictor.has_intercept else -shift
        return shifted

    def _add(self, names: list[str], domain: Domain = "real") -> slice:
        start = len(self.names)
        self.names += names
        self.domains += [domain] * len(names)
        return slice(start, len(self.names))

    def _add_groups(self) -> list[GroupBlock]:
        terms = [
            (predictor, output, term, [prefix + column.name for column in term.columns])
            for predictor in self.predictors.values()
            for term in predictor.groups
            for output, prefix in enumerate(predictor.prefixes)
        ]
        sds = [
            self._add([f"sd_{term.name}_{effect}" for effect in effects], "positive")
            for *_, term, effects in terms
        ]
        self.n_scalar = len(self.names)
        cors = [
            self._add(
                [f"cor_{term.name}_{a}_{b}" for at, b in enumerate(effects) for a in effects[:at]],
                "correlation",
            )
            for *_, term, effects in terms
        ]
        self.n_summary = len(self.names)
        return [
            GroupBlock(
                predictor,
                output,
                term,
                sd,
                cor,
                self._add(
                    [f"r_{term.name}[{level},{e}]" for e in effects for level in term.levels]
                ),
            )
            for (predictor, output, term, effects), sd, cor in zip(terms, sds, cors, strict=True)
        ]
