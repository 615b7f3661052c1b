"""What the caller asked of the sampler, and the more careful settings that a retry uses."""

from dataclasses import dataclass, replace
from numbers import Real

from pymc_glms.errors import ModelError, require_choice, require_count

# Target acceptance, tree depth, and how many steps are taken for each draw that is kept.
LADDER = ((0.8, 10, 1), (0.95, 10, 1), (0.99, 11, 2), (0.998, 12, 4))


@dataclass(frozen=True)
class Settings:
    """Sampler settings. None leaves a setting to the ladder."""

    draws: int = 1000
    tune: int = 1000
    chains: int = 4
    sampler: str = "nutpie"
    target_accept: float | None = None
    max_treedepth: int | None = None
    adaptation: str | None = None
    cores: int | None = None
    thin: int = 1

    def __post_init__(self) -> None:
        for name in ("draws", "tune", "chains", "max_treedepth", "cores"):
            if getattr(self, name) is not None or name in ("draws", "tune", "chains"):
                require_count(name, getattr(self, name))
                object.__setattr__(self, name, int(getattr(self, name)))
        require_choice("sampler", self.sampler, ("nutpie", "pymc", "numpyro"))
        if self.adaptation is not None:
            require_choice("adaptation", self.adaptation, ("diag", "low_rank"))
            if self.sampler != "nutpie":
                raise ModelError("adaptation is a setting of the default sampler, nutpie.")
        if (accept := self.target_accept) is not None:
            if not isinstance(accept, Real) or not 0 < accept < 1:
                raise ModelError(f"target_accept must lie between 0 and 1, not {accept!r}.")
            object.__setattr__(self, "target_accept", float(accept))

    def attempts(self, dimensions: int) -> list["Settings"]:
        """The settings to try, in order. Whatever the caller gave stays as given."""
        # In one dimension NUTS makes fewer than half as many effective draws as steps.
        least_thinning = 2 if dimensions == 1 else 1
        return [
            replace(
                self,
                target_accept=self.target_accept or target_accept,
                max_treedepth=self.max_treedepth or max_treedepth,
                thin=max(thin, least_thinning),
            )
            for target_accept, max_treedepth, thin in LADDER
        ]
