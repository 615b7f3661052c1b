"""What the caller asked of the sampler, and the more careful settings that a retry uses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from pymc_glms.errors import ModelError, require_choice, require_count, require_share

# Target acceptance, tree depth, and how many steps are taken for each draw that is kept.
LADDER = ((0.8, 10, 1), (0.95, 10, 1), (0.99, 11, 2), (0.998, 12, 4))
# From this many distinct rows, the posterior is near normal and tuning has little to learn.
MANY_ROWS, LEAST_TUNING = 20_000, 150
# There longer steps are safe too, and they reach an independent draw with fewer gradients.
NEAR_NORMAL_ACCEPT = 0.7
# Standardised group effects are as quick to tune from this many, but lose by longer steps.
MANY_GROUPED_ROWS, GROUPED_TUNING = 1000, 250
DEFAULT_TUNE = 1000
# ArviZ's names for the sampler's statistics that are kept, and nutpie's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "tree_depth": "depth",
}


@dataclass(frozen=True)
class Settings:
    """Sampler settings. None leaves a setting to the ladder. Each of `tables` has its `chains`."""

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    sampler: str = "nutpie"
    target_accept: float | None = None
    max_treedepth: int | None = None
    adaptation: str | None = None
    cores: int | None = None
    retry: bool = True
    thin: int = 1
    tables: int = 1
    prior_only: bool = False

    def __post_init__(self) -> None:
        for name in ("draws", "tune", "chains", "max_treedepth", "cores"):
            if getattr(self, name) is not None or name in ("draws", "chains"):
                require_count(name, getattr(self, name))
                object.__setattr__(self, name, int(getattr(self, name)))
        require_choice("sampler", self.sampler, ("nutpie", "pymc", "numpyro", "laplace"))
        if self.adaptation is not None:
            require_choice("adaptation", self.adaptation, ("diag", "draw_diag", "low_rank"))
            if self.sampler != "nutpie":
                raise ModelError("adaptation is a setting of the default sampler, nutpie.")
        for name in ("retry", "prior_only"):
            if not isinstance(getattr(self, name), bool):
                raise ModelError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if (accept := self.target_accept) is not None:
            require_share("target_accept", accept)
            object.__setattr__(self, "target_accept", float(accept))

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Settings":
        """From the keywords of ``fit``."""
        for name in keywords:
            require_choice(
                "setting", name, (x.name for x in fields(cls) if x.name not in ("thin", "tables"))
            )
        return cls(**keywords)

    def attempts(
        self, dimensions: int, rows: int, first_rung: int = 0, *, has_groups: bool = False
    ) -> list["Settings"]:
        """The settings to try, in order. What the caller gave stays as given."""
        # In one dimension NUTS makes fewer than half as many effective draws as steps.
        least_thinning = 2 if dimensions == 1 else 1
        first_tuning, ladder = DEFAULT_TUNE, list(LADDER[first_rung:])
        if self.sampler == "nutpie" and has_groups and rows >= MANY_GROUPED_ROWS:
            first_tuning = GROUPED_TUNING
        elif self.sampler == "nutpie" and rows > MANY_ROWS:
            first_tuning = max(LEAST_TUNING, round(DEFAULT_TUNE * (MANY_ROWS / rows) ** 0.5))
            if not first_rung:
                ladder[0] = (NEAR_NORMAL_ACCEPT, *ladder[0][1:])
        return [
            replace(
                self,
                tune=self.tune or (DEFAULT_TUNE if retry else first_tuning),
                target_accept=self.target_accept or target_accept,
                max_treedepth=self.max_treedepth or max_treedepth,
                thin=max(thin, least_thinning),
            )
            for retry, (target_accept, max_treedepth, thin) in enumerate(ladder)
        ]
