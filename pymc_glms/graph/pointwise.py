"""A family's graphs, evaluated by NumPy on whole arrays of draws. Nothing here is compiled."""

import threading
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from pymc_glms._lazy import Tensor, pt
from pymc_glms.design.specification import Specification
from pymc_glms.families import Family, Value
from pymc_glms.families.links import IDENTITY, Link

type Arguments = Mapping[str, np.ndarray]

# PyTensor's graph building and its Python functions both keep state.
GRAPH_LOCK = threading.RLock()


def evaluate(
    specification: Specification,
    quantity: Literal["logp", "mean", "variance", "random"] | str,
    arguments: Arguments,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """The log density, a moment, random outcomes, or a parameter by name.

    In `arguments`, a parameter with a formula is its linear predictor, and the others are on their
    natural scale. Axes are (draw, row), with a third for categories, and length-one axes broadcast.
    """
    links = tuple(
        (p.name, specification.link(p.name) if p.name in specification.right_sides else IDENTITY)
        for p in specification.family.parameters
    )
    shapes = tuple(
        (name, tuple(1 if n == 1 and axis < 2 else None for axis, n in enumerate(array.shape)))
        for name, array in arguments.items()
    )
    with GRAPH_LOCK, np.errstate(all="ignore"):
        function, n_generators = _function(specification.family, quantity, links, shapes)
        generators = rng.spawn(n_generators) if rng else []
        result = function(*arguments.values(), *generators)
    draws_and_rows = np.broadcast_shapes(*(array.shape[:2] for array in arguments.values()))
    return np.broadcast_to(result, draws_and_rows + result.shape[2:])


@lru_cache(maxsize=512)
def _function(
    family: Family, quantity: str, links: tuple[tuple[str, Link], ...], shapes: tuple[Any, ...]
) -> tuple[Callable[..., np.ndarray], int]:
    import pytensor
    from pytensor.graph import ancestors
    from pytensor.tensor.random.type import RandomGeneratorType

    inputs = {name: pt.tensor(name, shape=shape, dtype="float64") for name, shape in shapes}
    link_of = dict(links)
    arguments = {n: Value(x, link_of[n]) if n in link_of else x for n, x in inputs.items()}
    output = _graph(family, quantity, arguments)
    shared = [
        x for x in ancestors([output]) if isinstance(x.type, RandomGeneratorType) and not x.owner
    ]
    generators = {x: x.type() for x in shared}
    function = pytensor.function(
        [*inputs.values(), *generators.values()],
        output,
        givens=generators,
        mode=pytensor.Mode(linker="py", optimizer="merge"),
        on_unused_input="ignore",
    )
    return function, len(generators)


def _graph(family: Family, quantity: str, arguments: dict[str, Any]) -> Tensor:
    y = arguments.pop("y", None)
    if quantity == "logp":
        logp = family.logp(y, **arguments)
        return logp.sum(axis=-1) if logp.ndim == 3 else logp
    if quantity == "random":
        outcomes = family.random(family.batch_shape(arguments), **arguments)
        return outcomes.astype("int64" if family.support.discrete else "float64")
    if quantity in ("mean", "variance"):
        return family.moments(**arguments)[quantity == "variance"]
    latent = any(p.latent for p in family.parameters if p.name == quantity)
    return arguments[quantity].eta if latent else arguments[quantity].value
