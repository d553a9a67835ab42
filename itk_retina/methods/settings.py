"""The checked settings of a registration."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Self

from itk_retina import metrics
from itk_retina._util.options import checked_number, suggestion
from itk_retina._util.types import PAIR_KEYS, SIZE_KEYS, START_KEYS
from itk_retina.errors import InputError
from itk_retina.methods import Method, as_method
from itk_retina.metrics.base import Metric, MetricLike
from itk_retina.transforms import MODELS, PLANAR_MODELS

SCALE_LIMITS = (1e-3, 1e3)


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `register` that do not belong to one pair of images.

    Attributes:
        method, metric, transform, scale: as for `register`; None leaves the choice to the method.
        rotation: the degrees to search each way.
    """

    method: Method
    metric: Metric | None = None
    transform: str | None = None
    scale: float | None = None
    rotation: float | None = None

    @classmethod
    def of(
        cls,
        method: str | Method = "auto",
        metric: MetricLike | None = None,
        transform: str | None = None,
        scale: float | str | None = None,
        rotation: float | str | None = None,
        **options: Any,
    ) -> Self:
        """Check the arguments as users give them; `options` are the method's own."""
        chosen = as_method(method, options, (*KEYS, *PAIR_KEYS, *SIZE_KEYS, "settings"))
        if transform is not None:
            transform = str(transform).strip().lower()
            if transform not in MODELS:
                raise InputError(f"unknown transform {transform!r}: {suggestion(transform, MODELS)}")
            if transform not in chosen.models:
                choice = f"choose from {', '.join(chosen.models)}"
                raise InputError(f"method {chosen.name!r} has no transform {transform!r}: {choice}")
            if metric is not None and transform not in PLANAR_MODELS:
                raise InputError(f"transform {transform!r} is fitted to the vessels, and takes no metric")
        degrees = 180 if str(rotation).strip().lower() == "full" else rotation
        return cls(
            chosen,
            None if metric is None else metrics.as_metric(metric),
            transform,
            _number(scale, SCALE_LIMITS, "scale", "moving pixels per fixed pixel"),
            _number(degrees, (0, 360), "rotation", 'degrees each way, or "full"'),
        )

    def to_dict(self) -> dict[str, Any]:
        """As plain values, which `of` and `register` take back by keyword."""
        return {
            "method": str(self.method),
            "metric": None if self.metric is None else str(self.metric),
            "transform": self.transform,
            "scale": self.scale,
            "rotation": self.rotation,
        }


KEYS = tuple(each.name for each in fields(Settings))
# A result records each of the `PAIR_KEYS` as its path, or as this text.
IN_MEMORY = "given in memory"


def sendable(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The checked keywords with the options inside their method, which holds no ITK object and so pickles."""
    return {key: keywords[key] for key in KEYS if key in keywords} | {
        "method": Settings.of(**keywords).method
    }


def inverted_settings(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A result's settings for its images exchanged. A start and landmarks run one way, so they go."""
    other = {"fixed_mask": "moving_mask", "moving_mask": "fixed_mask"}
    kept = {other.get(key, key): value for key, value in recorded.items() if key not in START_KEYS}
    return kept | ({"scale": 1 / kept["scale"]} if kept.get("scale") else {})


def chained_settings(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that two results share, with None for the others, and the scale across both."""
    shared = {key: first.get(key) if first.get(key) == second.get(key) else None for key in KEYS}
    return shared | {"scale": (first.get("scale") or 0) * (second.get("scale") or 0) or None}


def _number(given: Any, limits: tuple[float, float], called: str, unit: str) -> float | None:
    """It may be text, as from the command line."""
    with suppress(TypeError, ValueError, OverflowError):
        return None if given is None else checked_number(float(given), called, *limits)
    raise InputError(f"{called}: expected {limits[0]:g} to {limits[1]:g} ({unit}), got {given!r}")
