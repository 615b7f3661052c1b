"""One run of NUTS on the general path, by nutpie, PyMC or NumPyro."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from pymc_glms._support import graphs
from pymc_glms._support.lazy import Tensor
from pymc_glms._support.progress import Progress
from pymc_glms.errors import ModelError
from pymc_glms.sampling.nuts import run_nutpie
from pymc_glms.sampling.settings import STATISTICS, Settings
from pymc_glms.sampling.target import Points, Target

type Evaluate = Callable[[np.ndarray], tuple[Any, np.ndarray]]


def with_nutpie(
    evaluate: Evaluate, target: Target, settings: Settings, seed: int, bar: Progress
) -> Points:
    """Through nutpie's interface for a Python function."""
    from nutpie.compiled_pyfunc import from_pyfunc

    size = len(target.centre)
    model = from_pyfunc(
        size,
        lambda: evaluate,
        lambda *seeds: lambda point: {"z": point.copy()},
        [np.dtype(float)],
        [(size,)],
        ["z"],
        make_initial_point_fn=target.initial_point,
    )
    # The function holds Python's global lock, so a second thread would only wait for it.
    trace = run_nutpie(model, size, replace(settings, cores=1), seed, bar)
    statistics = {ours: trace["sample_stats"][x].to_numpy() for ours, x in STATISTICS.items()}
    return trace["posterior"]["z"].to_numpy(), statistics


def with_pymc(
    logp: Callable[[Tensor], Tensor], target: Target, settings: Settings, seed: int, bar: Progress
) -> Points:
    """Through ``pm.sample``, on a model whose one variable is the point."""
    nuts = {"target_accept": settings.target_accept}
    if settings.sampler == "pymc":
        options = {
            "init": "adapt_diag",
            "nuts": nuts | {"max_treedepth": settings.max_treedepth},
            "compile_kwargs": {"mode": "FAST_COMPILE"},
        }
    elif find_spec("numpyro") is None:
        raise ModelError(
            "sampler='numpyro' needs the package's numpyro extra: pip install numpyro."
        )
    else:
        options = {"nuts": nuts | {"jitter": False, "max_tree_depth": settings.max_treedepth}}
    draws, chains = settings.draws * settings.thin, settings.chains
    # pm.sample changes global settings and then restores them, so two must never overlap.
    with bar.paused(), graphs.building(), pm.Model(model=None) as model:
        pm.Potential("logp", logp(pm.Flat("z", shape=len(target.centre))))
        if settings.sampler == "numpyro":
            _require_jax_form(model)
        idata = pm.sample(
            draws,
            tune=settings.tune,
            chains=chains,
            cores=1,
            random_seed=seed,
            nuts_sampler=settings.sampler,
            initvals=[{"z": target.initial_point([seed, chain])} for chain in range(chains)],
            quiet=not bar.visible,
            progressbar=bar.visible,
            compute_convergence_checks=False,
            **options,
        )
    if (idata.posterior.sizes["chain"], idata.posterior.sizes["draw"]) != (chains, draws):
        raise KeyboardInterrupt  # PyMC swallows it, and returns the draws so far.
    statistics = {name: idata.sample_stats[name].to_numpy() for name in STATISTICS}
    return idata.posterior["z"].to_numpy(), statistics


def _require_jax_form(model: Any) -> None:
    from pymc.sampling.jax import get_jaxified_graph

    try:
        get_jaxified_graph(model.value_vars, [model.logp()])
    except (NotImplementedError, AttributeError, ImportError) as error:
        raise ModelError(
            "sampler='numpyro' cannot sample this model, since JAX lacks one of its functions, "
            "such as the tail of a censored gamma. Use the default sampler."
        ) from error


class Compiled(Op):
    """A log density and its gradient that are compiled already, as one operation."""

    default_output = 0

    def __init__(self, evaluate: Evaluate) -> None:
        self.evaluate = evaluate

    def make_node(self, point: Tensor) -> Any:
        return Apply(self, [point], [pt.dscalar(), point.type()])

    def perform(self, node: Any, inputs: list[np.ndarray], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = map(np.asarray, self.evaluate(inputs[0]))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]
