"""Ready PyMC models for the classic GLM datasets, with predictive checks and model comparison."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pymc_glms._compile_folder import ensure_compile_folder
from pymc_glms.errors import DataError, GLMWarning, ModelError

if TYPE_CHECKING:
    from pymc_glms import families, plots, priors
    from pymc_glms.calibration.simulations import calibrate
    from pymc_glms.catalogue.datasets import dataset_info, list_datasets, load_dataset
    from pymc_glms.catalogue.registry import get_model, list_models, register
    from pymc_glms.comparison.compare import average, compare
    from pymc_glms.fit import Fit
    from pymc_glms.fitting import FitManyError, fit_many
    from pymc_glms.glm import GLM
    from pymc_glms.posterior.storage import load_fit
    from pymc_glms.reporting import report

__version__ = "0.1.0"

__all__ = [
    "GLM",
    "DataError",
    "Fit",
    "FitManyError",
    "GLMWarning",
    "ModelError",
    "average",
    "calibrate",
    "compare",
    "dataset_info",
    "families",
    "fit_many",
    "get_model",
    "list_datasets",
    "list_models",
    "load_dataset",
    "load_fit",
    "plots",
    "priors",
    "register",
    "report",
]

# Imported on first use, so that listing models does not wait for PyMC, ArviZ or Matplotlib.
_HOMES = {
    "calibration.simulations": ("calibrate",),
    "catalogue.datasets": ("dataset_info", "list_datasets", "load_dataset"),
    "catalogue.registry": ("get_model", "list_models", "register"),
    "comparison.compare": ("average", "compare"),
    "fit": ("Fit",),
    "fitting": ("FitManyError", "fit_many"),
    "glm": ("GLM",),
    "posterior.storage": ("load_fit",),
    "reporting": ("report",),
}

# In a checkout, models/ and datasets/ stand beside the package; a wheel has them inside it.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

ensure_compile_folder()


def __getattr__(name: str) -> Any:
    if name in ("families", "models", "plots", "priors"):
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "models"]
