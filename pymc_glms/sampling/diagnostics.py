"""Whether a set of draws can be trusted, and what to do if not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_glms.errors import first_few
from pymc_glms.sampling.mixing import ESS_LIMIT, Mixing


@dataclass(frozen=True)
class Samples:
    """Draws as (chain, draw, parameter), and how they were made.

    `findings` holds what the search for the mode found wrong, in words.
    """

    values: np.ndarray
    statistics: dict[str, np.ndarray]
    mixing: Mixing
    attempts: tuple[dict[str, Any], ...] = ()
    findings: tuple[str, ...] = ()

    @property
    def flat(self) -> np.ndarray:
        """The draws as (draw, parameter)."""
        return self.values.reshape(-1, self.values.shape[-1])


def pooled(by_table: Sequence[Samples]) -> Samples:
    """The chains of each imputed table, one after another."""
    values = np.concatenate([x.values for x in by_table])
    shared = [k for k in by_table[0].statistics if all(k in x.statistics for x in by_table)]
    statistics = {k: np.concatenate([x.statistics[k] for x in by_table]) for k in shared}
    attempts = (x | {"table": at} for at, one in enumerate(by_table, 1) for x in one.attempts)
    findings = dict.fromkeys(x for one in by_table for x in one.findings)
    mixing = Mixing.within([x.mixing for x in by_table])
    return Samples(values, statistics, mixing, tuple(attempts), tuple(findings))


@dataclass(frozen=True)
class Diagnostics:
    """The soundness of a fit, over all parameters, group effects included.

    Attributes
    ----------
    ok
        No divergences, R-hat below 1.01, bulk and tail ESS above 400, no second mode with a fair
        share of the mass, and no prior in conflict with the data.
    divergences, max_r_hat, min_ess, min_ess_tail
        The figures behind that. `min_ess` is the bulk ESS.
    advice
        What is wrong and what to do, in words. For a fit that is ok, at most a note.
    attempts
        The settings and figures of each run of the sampler. The last run gave the draws.

    Examples
    --------
    >>> from pymc_glms.models import roaches
    >>> diagnostics = roaches.poisson.fit(seed=1).diagnostics()
    >>> diagnostics.ok, diagnostics.divergences, len(diagnostics.attempts)
    (True, 0, 1)
    """

    ok: bool
    divergences: int
    max_r_hat: float
    min_ess: float
    min_ess_tail: float
    advice: str
    attempts: tuple[dict[str, Any], ...]

    def __str__(self) -> str:
        figures = (
            f"{self.divergences} divergences, R-hat at most {self.max_r_hat:.3f}, "
            f"bulk ESS at least {self.min_ess:.0f}"
        )
        runs, tables = len(self.attempts), {x.get("table") for x in self.attempts}
        retried = f" (after {runs} runs of the sampler)" if runs > len(tables) else ""
        return f"{'OK' if self.ok else 'NOT OK'}: {figures}{retried}. {self.advice}".strip()


def diagnose(
    names: Sequence[str], samples: Samples, more: Sequence[str] = (), notes: Sequence[str] = ()
) -> Diagnostics:
    """Judge some draws. `more` is any further trouble, in words, and `notes` are no fault."""
    mixing, advice = samples.mixing, [*samples.findings, *more]
    if mixing.divergences:
        advice.append(
            f"{mixing.divergences} draws diverged, so the posterior may be biased. Try narrower "
            "priors or a simpler model, or a target_accept nearer 1."
        )
    if (slow := mixing.slow()).any():
        listed = first_few(name for name, flag in zip(names, slow, strict=True) if flag)
        advice.append(
            f"R-hat is above {mixing.r_hat_limit:.4g} or the ESS is below {ESS_LIMIT} for "
            f"{listed}. Ask for more draws."
        )
        if mixing.is_troubled:
            advice.append(
                "If that does not help, the data say little about them: try narrower priors."
            )
    return Diagnostics(
        not advice, advice=" ".join([*advice, *notes]), attempts=samples.attempts, **mixing.figures
    )
