"""Multimodal image registration for the eye, built on ITK."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from itk_retina import metrics as metrics
    from itk_retina.api import Result as Result
    from itk_retina.api import load as load
    from itk_retina.api import register as register
    from itk_retina.batch.cohort import register_batch as register_batch
    from itk_retina.disc.find import find_disc as find_disc
    from itk_retina.errors import InputError as InputError
    from itk_retina.files.disc import measure_disc as measure_disc
    from itk_retina.files.settings_file import read_settings as read_settings
    from itk_retina.images.read import read_image as read_image
    from itk_retina.studies.evaluate import evaluate as evaluate
    from itk_retina.studies.grading import load_grader as load_grader
    from itk_retina.studies.grading import train_grader as train_grader
    from itk_retina.studies.selection import select_features as select_features
    from itk_retina.studies.surface import study_surface as study_surface
    from itk_retina.studies.surface import study_surfaces as study_surfaces
    from itk_retina.toolkits.parameter_maps import parameter_map_path as parameter_map_path
    from itk_retina.toolkits.parameter_maps import parameter_object as parameter_object
    from itk_retina.toolkits.parameter_maps import set_histogram_bins as set_histogram_bins
    from itk_retina.toolkits.plugin import ImageToImageMetric as ImageToImageMetric

__version__ = "0.1.0"

# The module of each public name. It is imported on first use, so nobody waits for a feature that they skip.
_EXPORTS = {
    "ImageToImageMetric": "toolkits.plugin",
    "InputError": "errors",
    "Result": "api",
    "evaluate": "studies.evaluate",
    "find_disc": "disc.find",
    "load": "api",
    "load_grader": "studies.grading",
    "measure_disc": "files.disc",
    "parameter_map_path": "toolkits.parameter_maps",
    "parameter_object": "toolkits.parameter_maps",
    "read_image": "images.read",
    "read_settings": "files.settings_file",
    "register": "api",
    "register_batch": "batch.cohort",
    "select_features": "studies.selection",
    "set_histogram_bins": "toolkits.parameter_maps",
    "study_surface": "studies.surface",
    "study_surfaces": "studies.surface",
    "train_grader": "studies.grading",
}
_SUBMODULES = ("features", "metrics")

__all__ = [*_EXPORTS, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _EXPORTS:
        return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
