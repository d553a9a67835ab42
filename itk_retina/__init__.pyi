from . import features as features
from . import metrics as metrics
from .anatomy.disc.find import find_disc as find_disc
from .anatomy.disc.measured import measure_disc as measure_disc
from .api import register as register
from .batch.cohort import register_batch as register_batch
from .errors import InputError as InputError
from .evaluation.evaluate import evaluate as evaluate
from .interop.elastix.parameter_maps import parameter_map_path as parameter_map_path
from .interop.elastix.parameter_maps import parameter_object as parameter_object
from .interop.elastix.parameter_maps import set_histogram_bins as set_histogram_bins
from .interop.itk.plugin import ImageToImageMetric as ImageToImageMetric
from .io.images.read import read_image as read_image
from .methods.settings_file import read_settings as read_settings
from .result import Result as Result
from .result import load as load
from .studies.grading.grader import load_grader as load_grader
from .studies.grading.grader import train_grader as train_grader
from .studies.selection import select_features as select_features
from .studies.surface.study import study_surface as study_surface
from .studies.surface.study import study_surfaces as study_surfaces

__version__: str
