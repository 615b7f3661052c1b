"""From a bound model to a `Fit`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pymc_glms._support.progress import show_progress
from pymc_glms.api.base import Results
from pymc_glms.api.fit import Fit
from pymc_glms.errors import warn
from pymc_glms.posterior.from_priors import sample_priors
from pymc_glms.posterior.predict import Posterior
from pymc_glms.posterior.record import FitRecord
from pymc_glms.problem.description import Description, Selection
from pymc_glms.problem.problem import Problem
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.sample import sample
from pymc_glms.sampling.settings import Settings


class Sampling[F: Results](ABC):
    """A fit whose data has been checked."""

    @property
    @abstractmethod
    def task(self) -> Callable[..., Samples]:
        """All that a worker is sent. It may be given a progress bar."""

    @abstractmethod
    def wrap(self, samples: Samples) -> F:
        """The fit."""

    def run(self, progress: bool) -> F:
        """Sample in this thread."""
        with show_progress(progress) as bar:
            samples = self.task(bar)
        return self.finish(samples, "This fit")

    def finish(self, samples: Samples, subject: str) -> F:
        """Wrap the draws, and warn if they are not sound."""
        fit = self.wrap(samples)
        if not (diagnostics := fit.diagnostics()).ok:
            warn(f"{subject} is not sound. {diagnostics.advice}")
        return fit


@dataclass(frozen=True)
class Job[Model](Sampling[Fit[Model]]):
    """The fit of a formula."""

    model: Model
    description: Description
    problem: Problem
    selection: Selection
    settings: Settings
    seed: int

    @property
    def task(self) -> Callable[..., Samples]:
        sampler = sample_priors if self.settings.prior_only else sample
        return partial(sampler, self.problem, self.settings, self.seed)

    def wrap(self, samples: Samples) -> Fit[Model]:
        frame, left_out, dropped = self.selection
        posterior = Posterior(
            replace(self.problem, other_tables=()), samples.values, frame, left_out
        )
        record = FitRecord.of(
            posterior, samples, self.seed, self.description, self.settings, dropped
        )
        return Fit(self.model, record)
