"""What the caller asked of the sampler, and the more careful settings that a retry uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from pymc_glms.errors import ModelError, require_choice, require_count, require_share

DEFAULT_TUNE = 1000
# ArviZ's names for the sampler's statistics that are kept, and nutpie's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "tree_depth": "depth",
}


class Attempt(NamedTuple):
    """The settings of one run of NUTS. It keeps one draw in `thin`."""

    target_accept: float
    max_treedepth: int
    thin: int
    tune: int = DEFAULT_TUNE


LADDER = (Attempt(0.8, 10, 1), Attempt(0.95, 10, 1), Attempt(0.99, 11, 2), Attempt(0.998, 12, 4))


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

    @property
    def chooses_nuts(self) -> bool:
        """Whether the caller named a kind of NUTS, or gave it a setting."""
        given = self.tune, self.target_accept, self.max_treedepth, self.adaptation
        return self.sampler in ("pymc", "numpyro") or any(given) or not self.retry

    def attempts(self, ladder: Sequence[Attempt]) -> list["Settings"]:
        """The settings to try, in order. What the caller gave stays as given."""
        return [
            replace(
                self,
                tune=self.tune or (x.tune if self.sampler == "nutpie" else DEFAULT_TUNE),
                target_accept=self.target_accept or x.target_accept,
                max_treedepth=self.max_treedepth or x.max_treedepth,
                thin=x.thin,
            )
            for x in ladder
        ]
