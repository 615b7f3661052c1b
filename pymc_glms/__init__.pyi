from . import families as families
from . import models as models  # type: ignore[attr-defined]  # It stands beside the package.
from . import plots as plots
from . import priors as priors
from .calibrating import calibrate as calibrate
from .catalogue.datasets import dataset_info as dataset_info
from .catalogue.datasets import list_datasets as list_datasets
from .catalogue.datasets import load_dataset as load_dataset
from .comparing import average as average
from .comparing import compare as compare
from .errors import DataError as DataError
from .errors import GLMWarning as GLMWarning
from .errors import ModelError as ModelError
from .fit import Fit as Fit
from .glm import GLM as GLM
from .handwritten import from_pymc as from_pymc
from .loading import load_fit as load_fit
from .many import FitManyError as FitManyError
from .many import fit_many as fit_many
from .posterior.tables import summarize as summarize
from .registry import get_model as get_model
from .registry import list_models as list_models
from .registry import register as register
from .reporting import report as report

__version__: str
