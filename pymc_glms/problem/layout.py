"""Where each parameter sits in one flat vector, and what it is called."""

from collections import Counter
from collections.abc import Iterable

from pymc_glms.distributions import Domain, Prior
from pymc_glms.errors import ModelError, first_few
from pymc_glms.parts.shared.block import Block, Section


class Layout:
    """The blocks, section by section. The sampler's unbounded vector has the same layout.

    Attributes
    ----------
    n_summary, n_shown
        How many entries the summary has, without and with the group effects.
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = sorted(blocks, key=lambda block: block.section)
        self.names: list[str] = []
        self.domains: list[Domain] = []
        for block in self.blocks:
            block.at = slice(len(self.names), len(self.names) + len(block))
            self.names += block.names
            self.domains += [block.domain] * len(block)
        self.size = len(self.names)
        self.n_summary = sum(len(x) for x in self.blocks if x.section < Section.GROUP_EFFECTS)
        self.n_shown = sum(len(x) for x in self.blocks if x.section < Section.HIDDEN)
        if shared := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ModelError(
                f"Two parameters would both be called {first_few(shared)}. "
                "Remove the repeated term. To keep both, give one a copy of its column, under "
                "another name."
            )

    @property
    def priors(self) -> dict[int, Prior]:
        """The prior at each place that has one."""
        return {at: x for block in self.blocks for at, x in enumerate(block.priors, block.at.start)}

    @property
    def given(self) -> dict[int, str]:
        """The key that gave it, at each place where the user chose the prior."""
        keys = (pair for block in self.blocks for pair in enumerate(block.given, block.at.start))
        return {at: key for at, key in keys if key}

    @property
    def unitless(self) -> set[int]:
        """The places whose unit is that of a non-linear formula's parameter."""
        return {at for block in self.blocks if block.has_no_unit for at in block.positions.tolist()}

    @property
    def scalar_priors(self) -> dict[int, Prior]:
        """The priors that are distributions of one parameter."""
        return dict(pair for block in self.blocks for pair in block.scalar_priors())

    @property
    def improper(self) -> list[int]:
        """The places whose priors do not integrate."""
        return [at for at, x in self.scalar_priors.items() if not x.is_proper(self.domains[at])]
