from . import families as families
from . import models as models  # type: ignore[attr-defined]  # It stands beside the package.
from . import plots as plots
from . import priors as priors
from .api.fit import Fit as Fit
from .api.from_pymc import from_pymc as from_pymc
from .api.glm import GLM as GLM
from .api.many import FitManyError as FitManyError
from .api.many import fit_many as fit_many
from .api.pymc_model import PyMCModel as PyMCModel
from .api.recovery import calibrate as calibrate
from .api.registry import get_model as get_model
from .api.registry import list_models as list_models
from .api.registry import register as register
from .api.saved import load_fit as load_fit
from .api.scores import average as average
from .api.scores import compare as compare
from .api.survival import cumulative_incidence as cumulative_incidence
from .catalogue.datasets import dataset_info as dataset_info
from .catalogue.datasets import list_datasets as list_datasets
from .catalogue.datasets import load_dataset as load_dataset
from .errors import DataError as DataError
from .errors import GLMWarning as GLMWarning
from .errors import ModelError as ModelError
from .posterior.estimates import summarize as summarize
from .reporting import report as report

__version__: str
