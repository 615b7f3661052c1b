"""From a model whose data has been checked to its `Fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pymc_glms._support.progress import show_progress
from pymc_glms.api.fit import Fit
from pymc_glms.errors import warn
from pymc_glms.posterior.from_priors import sample_priors
from pymc_glms.posterior.record import Record
from pymc_glms.sampling.diagnostics import Samples
from pymc_glms.sampling.settings import Settings


@dataclass(frozen=True)
class Job[Model]:
    """A fit that is ready to be sampled, here or in another process.

    Attributes
    ----------
    model
        With the fitted rows as its own data.
    sample, draw_from_priors
        From the settings, a seed and a progress bar; and from a count and a generator.
    record
        What the fit holds, from its samples.
    """

    model: Model
    settings: Settings
    seed: int
    sample: Callable[..., Samples]
    draw_from_priors: Callable[[int, np.random.Generator], np.ndarray]
    record: Callable[[Samples], Record]

    @property
    def task(self) -> Callable[..., Samples]:
        """All that a worker is sent. It may be given a progress bar."""
        if self.settings.prior_only:
            return partial(sample_priors, self.draw_from_priors, self.settings, self.seed)
        return partial(self.sample, self.settings, self.seed)

    def run(self, progress: bool) -> Fit[Model]:
        """Sample in this thread."""
        with show_progress(progress) as bar:
            samples = self.task(bar)
        return self.finish(samples, "This fit")

    def finish(self, samples: Samples, subject: str) -> Fit[Model]:
        """Wrap the draws, and warn if they are not sound."""
        fit = Fit(self.model, self.record(samples))
        if not (diagnostics := fit.diagnostics()).ok:
            warn(f"{subject} is not sound. {diagnostics.advice}")
        return fit
