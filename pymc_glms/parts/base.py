"""What every part has, and the forms that it takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pymc_glms.design.design import Design
from pymc_glms.design.predictor import Predictor
from pymc_glms.design.rows import Rows
from pymc_glms.design.special import SpecialTerm
from pymc_glms.design.specification import Specification
from pymc_glms.distributions import Prior
from pymc_glms.formulas.expressions import Expression
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.block import Block, Channel, Key, Keys, Section
from pymc_glms.parts.shared.forms import Builder, Prediction, Translator
from pymc_glms.parts.shared.joining import Row
from pymc_glms.parts.shared.names import Names, Variable
from pymc_glms.parts.shared.scales import Scales, wide_prior

# By variable: its dims and its draws.
type NamedDraws = dict[str, tuple[tuple[str, ...], np.ndarray]]

# How many starts a part scatters, in a model that may have several modes.
RANDOM_STARTS = 6


class Part:
    """One piece of a model's right-hand side. Every stage loops over the parts, and names none.

    A part declares its parameters as `blocks`, and writes its graph in `pymc`. That is its whole
    definition: sampling, predictions, prior draws, the log prior and ``code()`` follow from it.

    Draws come as arrays whose last axis is the flat vector. They are *reported* values, for the
    columns as given, except where a method says that they are *centred*, as the priors see them.

    Attributes
    ----------
    rank
        A subclass that sets it is looked for in every model. Lower ranks come first, and a part may
        build on those before it.
    blocks
        Its parameters: the one source of their names, ranges, prior keys and priors.
    variables
        The same parameters as PyMC's variables, once `name_variables` has run.
    widths
        The length of each vector that it gives the family, by the name of that argument.
    first_attempt
        Which of the sampler's ever more careful attempts a model with this part starts at.
    """

    kinds: ClassVar[list[type["Part"]]] = []
    rank: ClassVar[int] = 30
    widths: Mapping[str, int] = {}
    first_attempt = 0
    blocks: list[Block]
    variables: list[Variable]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if vars(cls).keys() & {"rank", "term_type"}:
            Part.kinds.append(cls)
            Part.kinds.sort(key=lambda kind: (kind.rank, kind.__name__))

    # Its definition.

    @classmethod
    def find(cls, design: Design, earlier: Sequence["Part"]) -> Sequence["Part"]:
        """The parts of this kind that a design has."""
        raise NotImplementedError

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        """The prior keys that it could have, as far as the formulas alone can tell."""
        return []

    def settle(self, rows: Rows) -> None:
        """Take what it needs from the fitted rows, once it is known which priors were given."""

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        """A prior for each parameter that has keys."""
        raise NotImplementedError

    def mode_misleads(self, is_standardised: np.ndarray) -> bool:
        """Whether the density may peak far from its mass, so that a short run must find that."""
        return False

    def name_variables(self, names: Names) -> None:
        """Fill in `variables`, and name whatever else `pymc` makes."""
        self.variables = [names.scalar(x, at) for x in self.blocks for at in range(len(x))]

    def pymc(self, builder: Builder) -> None:
        """Write its graph."""
        raise NotImplementedError

    # For a graph whose free variables are not the parameters that are reported.

    def report(self, values: np.ndarray) -> None:
        """Turn centred draws into reported ones, in place."""

    def recentre(self, values: np.ndarray) -> None:
        """Turn reported draws into centred ones, in place."""

    def auxiliary_draws(self, values: np.ndarray, centred: np.ndarray) -> NamedDraws:
        """Draws of the free variables that `pymc` makes besides `variables`."""
        return {}

    # Optional.

    def starts(self, rows: Rows, scales: Scales) -> Iterator[dict[str, float]]:
        """Centred values to search from: a first guess, then any that may lead to other modes."""
        yield {}

    def check_values(self, values: np.ndarray) -> None:
        """Refuse given parameters that are each in range, but cannot hold together."""

    def predict(self, prediction: Prediction) -> bool:
        """Add its summands in NumPy and say so, where the graph is too slow or cannot."""
        return False

    def unseen_loadings(self, values: np.ndarray, rows: Rows) -> dict[Channel, np.ndarray]:
        """What the draws leave unknown of each row, such as a new group's effects.

        It is given as loadings on independent standard normal variables: (draw, row, variable).
        """
        return {}

    def confounded_with_sigma(
        self, parts: Sequence["Part"], rows: Rows
    ) -> tuple[str, list[int]] | None:
        """If its effects could as well be the rows' errors: their name, and their sds' places."""
        return None

    def findings(self, values: np.ndarray) -> list[str]:
        """What the draws, as (draw, parameter), show to be wrong. The fit is then not ok."""
        return []

    def latex(self, page: notation.Page) -> None:
        """Write it in the textbooks' notation."""
        for block in self.blocks:
            for at, name in enumerate(block.names[: len(block.priors)]):
                page.priors.append(notation.distributed(notation.text(name), block, at))

    def bambi(self, translator: Translator) -> None:
        """Translate it, or say what Bambi lacks."""
        translator.lacks(f"nothing that matches {type(self).__name__}")


class TermPart[T: SpecialTerm](Part):
    """The part for a special term, in one linear predictor.

    Attributes
    ----------
    term_type
        The kind of term. A subclass that sets it is looked for in every model.
    for_each_output
        Whether each category or response gets its own copy.
    """

    term_type: ClassVar[type[SpecialTerm]]
    for_each_output: ClassVar[bool] = True

    def __init__(self, design: Design, predictor: Predictor, output: int, term: T) -> None:
        self.design, self.predictor, self.output, self.term = design, predictor, output, term
        self.channel: Channel = (predictor.parameter, output)
        self.key = term.key(predictor.parameter)
        self.prefix = predictor.prefixes[output] if self.for_each_output else ""
        self.link = design.link(predictor.parameter).name
        self.blocks = self.declare()

    def declare(self) -> list[Block]:
        """Its parameters."""
        raise NotImplementedError

    def coefficients(self, *endings: str) -> Block:
        """Parameters such as ``season(month)_sin``, whose prior keys are those of slopes."""
        names = [f"{self.prefix}{self.term.name}_{ending}" for ending in endings]
        return Block(names, Section.COEFFICIENTS, keys=[self.keys()] * len(names), link=self.link)

    def columns(self, builder: Builder, function: Callable[..., np.ndarray]) -> Any:
        """The term's columns. ``code()`` copies the NumPy `function` that makes them."""
        return builder.data(
            f"{self.key}_columns",
            self.key,
            lambda data: data.call(function, data.numbers(self.term.variable)),
        )

    @classmethod
    def key_names(cls, variable: Expression) -> list[list[str]]:
        """For each kind of parameter that it has, the keys that cover it, most specific first."""
        return [[f"{cls.term_type.function}({variable.text})", "slopes"]]

    def default_priors(self, rows: Rows, scales: Scales) -> dict[Block, list[Prior]]:
        """These suit parameters that each move the predictor by about their own size."""
        prior = wide_prior(0, scales.of(self.predictor.parameter).unit)
        return {block: [prior] * len(block) for block in self.blocks}

    def latex(self, page: notation.Page) -> None:
        function = notation.text(self.term.function)
        page.summands[self.channel].append(f"{function}({notation.in_row(self.term.variable)})")
        super().latex(page)

    @classmethod
    def find(cls, design: Design, earlier: Sequence[Part]) -> list[Self]:
        return [
            cls(design, predictor, output, term)  # type: ignore[arg-type]
            for predictor in design.predictors.values()
            for output in range(len(predictor.prefixes) if cls.for_each_output else 1)
            for term in predictor.specials
            if type(term) is cls.term_type
        ]

    @classmethod
    def possible_keys(cls, specification: Specification) -> list[Keys]:
        found = []
        for parameter, side in specification.parse().items():
            for call in side.specials:
                if call.function == cls.term_type.function:
                    variable = cls.term_type.read(call)[0]
                    term = (parameter, call.function, variable.text)
                    for prefixes in possible_prefixes(specification, parameter):
                        found += [Keys(chain(prefixes, x), term) for x in cls.key_names(variable)]
        return found

    def keys(self, kind: int = 0, own: str | None = None) -> Keys:
        """The keys for one kind of its parameters, after that parameter's `own` name."""
        names = self.key_names(self.term.variable)[kind]
        prefixes = prefixes_for(self.predictor, self.output) if self.for_each_output else [""]
        term = (self.predictor.parameter, self.term.function, self.term.variable.text)
        return Keys(chain(prefixes, [own, *names] if own else names), term)

    def bambi(self, translator: Translator) -> None:
        translator.lacks(f"no term that matches {self.term.name}")


class RowWise(Part):
    """A part that does more than add to a linear predictor.

    Once those are summed, each such part may `join` them, and then each may `add_noise`. The same
    lines run for ``build()``, ``code()``, predictions and the engine.

    Attributes
    ----------
    reads
        The names that its graph shares, for those two methods to read.
    """

    reads: Sequence[str] = ()

    def join(self, row: Row) -> None:
        """Make a parameter of the family from other predictors."""

    def add_noise(self, row: Row) -> None:
        """Turn the parameters into those of the outcome's own distribution."""

    def own_noise(self, values: np.ndarray, rows: Rows) -> dict[str, np.ndarray]:
        """Arguments that predictions leave out, since fitted rows learn them from the outcome."""
        return {}

    def draw_data(
        self, arguments: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """New arrays for any data that it models besides the outcome, given one draw."""
        return {}


@dataclass(frozen=True, repr=False)
class JointPrior(Prior):
    """A prior on several parameters at once. It brings the parts that know its density."""

    joint = True

    def refusal(self, key: str, specification: Specification) -> str | None:
        """Why it cannot be given under this key, if it cannot."""
        raise NotImplementedError

    def take_over(self, key: str, parts: list[Part]) -> list[Part]:
        """The model's parts, with those that it covers replaced."""
        return parts


def chain(prefixes: Sequence[str], names: Sequence[str]) -> list[Key]:
    """Keys from specific to general. The last name is the general one, and yields to all others."""
    *specific, general = names
    return [(p, name) for p in prefixes for name in specific] + [(p, general) for p in prefixes]


def prefixes_for(predictor: Predictor, output: int) -> list[str]:
    """A key can name one category or response; without its prefix it covers them all."""
    own = predictor.prefixes[output]
    return [own, ""] if predictor.several else [own]


def possible_prefixes(specification: Specification, parameter: str) -> list[list[str]]:
    """`prefixes_for` each output, before the data has named any categories."""
    if parameter != "mu":
        return [[f"{plain_name(parameter)}_"]]
    if specification.family.has_baseline:
        return [["mu_*_", ""]]
    outcomes = specification.left.outcomes
    return [[f"{outcome.text}_", ""] for outcome in outcomes] if len(outcomes) > 1 else [[""]]
