"""Similarity measures of two aligned arrays. Higher is better, and information is in nats."""

from itk_retina.metrics.base import BoundMetric, Metric
from itk_retina.metrics.bins import bin_count
from itk_retina.metrics.catalogue import METRICS, MetricLike, Weighted, as_metric
from itk_retina.metrics.correlation import NCC, SSD, CorrelationRatio
from itk_retina.metrics.covariance.measures import FMI, FNMI, NIMI, RMI, CovarianceMeasure, Variates
from itk_retina.metrics.function import Function
from itk_retina.metrics.histogram import ECC, MI, NMI, entropy
from itk_retina.metrics.parzen import Parzen, entropy_map, probability_map
from itk_retina.metrics.prior import Prior, PriorMI
from itk_retina.metrics.structural import GIMI, GMI, SecondOrderMI
from itk_retina.metrics.surface import translation_surfaces

__all__ = [
    "ECC",
    "FMI",
    "FNMI",
    "GIMI",
    "GMI",
    "METRICS",
    "MI",
    "NCC",
    "NIMI",
    "NMI",
    "RMI",
    "SSD",
    "BoundMetric",
    "CorrelationRatio",
    "CovarianceMeasure",
    "Function",
    "Metric",
    "MetricLike",
    "Parzen",
    "Prior",
    "PriorMI",
    "SecondOrderMI",
    "Variates",
    "Weighted",
    "as_metric",
    "bin_count",
    "entropy",
    "entropy_map",
    "probability_map",
    "translation_surfaces",
]
