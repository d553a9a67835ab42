"""One contender on one pair, and what its trials add up to."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from itk_retina._util.worker import restart_clock
from itk_retina.api import register
from itk_retina.batch.messages import name_for_page, typed_folders
from itk_retina.batch.pairs import PairRow
from itk_retina.evaluation.errors import FALSE_OK_TOLERANCES, LOST, Errors, auc, measure_errors
from itk_retina.evaluation.truth import COLUMNS, read_truth, same_eye
from itk_retina.transforms import Transform

_warmed_up: set[str] = set()


@dataclass(frozen=True)
class Trial:
    """One method on one pair.

    Attributes:
        id, method: the pair's name, and the method's as the tables give it.
        status, reason, confidence: its own verdict; "unjudged" if it gives none, "error" if it stopped.
        errors, tolerance_px: against the truth (None without one), and the error that counts as solved.
        same_eye: false if no alignment of the pair can be right.
        seconds, model, map: as of a `Result`.
        start: what its row gave the method to start from: "landmarks", a "transform", or None.
        shown_id, folders: for pages, which name no folder: the id, and those that `reason` may hold.
    """

    id: str
    method: str
    status: str
    reason: str
    errors: Errors | None
    tolerance_px: float = math.nan
    same_eye: bool = True
    confidence: float = math.nan
    seconds: float = math.nan
    model: str = ""
    map: Transform | None = field(default=None, repr=False)
    start: str | None = None
    shown_id: str = field(default="", repr=False, compare=False)
    folders: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of_error(cls, pair: PairRow, method: str, reason: str, different_eyes: bool = False) -> Self:
        """It counts as unsolved, so that a method gains nothing by stopping."""
        errors = LOST if any(map(pair.row.get, COLUMNS)) else None
        alike = same_eye(pair) and not different_eyes
        return cls(pair.id, method, "error", reason, errors, same_eye=alike, **_known_of(pair))

    @property
    def solved(self) -> bool | None:
        """Whether the landmark error is within the tolerance."""
        return self.errors.landmark_error_px <= self.tolerance_px if self.errors else None

    @property
    def false_ok(self) -> bool | None:
        """Whether a wrong alignment was reported "ok"; None where the truth or the verdict is missing."""
        if self.status == "unjudged" or (self.errors is None and self.same_eye):
            return None
        wrong = self.errors is None or self.errors.landmark_error_px > FALSE_OK_TOLERANCES * self.tolerance_px
        return self.status == "ok" and wrong


@dataclass(frozen=True)
class Contender:
    """Keywords of `register`, under the name that the tables give them."""

    name: str
    settings: Mapping[str, Any]

    def timed(self, pair: PairRow, tolerance_px: float | None, different_eyes: bool) -> Trial:
        """As `attempt`, after a warm-up run once a process, so that loading a library is not counted."""
        if self.name not in _warmed_up:
            self.attempt(pair, tolerance_px, different_eyes)
            _warmed_up.add(self.name)
            restart_clock()
        return self.attempt(pair, tolerance_px, different_eyes)

    def attempt(self, pair: PairRow, tolerance_px: float | None, different_eyes: bool) -> Trial:
        keywords = {**self.settings, **pair.known()}
        began = time.perf_counter()
        result = register(pair.fixed, pair.moving, **keywords)
        seconds = time.perf_counter() - began
        truth = read_truth(pair, result.fixed.geometry, result.moving.geometry, tolerance_px)
        return Trial(
            pair.id,
            self.name,
            "unjudged" if math.isnan(result.confidence) else result.status,
            result.reason,
            measure_errors(result.fixed_to_moving, truth) if truth else None,
            truth.tolerance_px if truth else math.nan,
            same_eye(pair) and not different_eyes,
            result.confidence,
            seconds,
            result.model,
            result.map,
            **_known_of(pair),
        )


def _known_of(pair: PairRow) -> dict[str, Any]:
    given = {"start_landmarks": "landmarks", "start": "transform"}
    start = next((kind for column, kind in given.items() if pair.row.get(column)), None)
    return {"start": start, "shown_id": name_for_page(pair), "folders": typed_folders(pair)}


@dataclass(frozen=True)
class Score:
    """One `method` and its `trials`. Accuracy is over the pairs with a truth, and NaN if there are none."""

    method: str
    trials: Sequence[Trial] = field(repr=False)

    def count(self, status: str) -> int:
        """The trials with this status."""
        return sum(trial.status == status for trial in self.trials)

    def values(self, error: str = "landmark_error_px") -> list[float]:
        """One of the fields of `Errors`, for each pair with a truth."""
        return [getattr(trial.errors, error) for trial in self.trials if trial.errors]

    def median(self, error: str = "landmark_error_px") -> float:
        """Of one of the fields of `Errors`."""
        return _median(self.values(error))

    def mean(self, error: str = "landmark_error_px") -> float:
        """Of one of the fields of `Errors`."""
        return float(np.mean(self.values(error) or math.nan))

    @property
    def measured(self) -> int:
        """How many pairs have a truth."""
        return len(self.values())

    @property
    def solved(self) -> int:
        """How many are within their tolerance."""
        return sum(bool(trial.solved) for trial in self.trials)

    @property
    def ok(self) -> int | None:
        """None for a method that gives no verdict."""
        return None if self.count("unjudged") else self.count("ok")

    @property
    def false_ok(self) -> int | None:
        """None if there is no verdict, or nothing to check it against."""
        known = [trial.false_ok for trial in self.trials if trial.false_ok is not None]
        return sum(known) if known and self.ok is not None else None

    @property
    def auc(self) -> float:
        """FIRE's area under the success curve."""
        return auc(self.values()) if self.measured else math.nan

    @property
    def times(self) -> list[float]:
        return [trial.seconds for trial in self.trials if trial.status != "error"]

    @property
    def seconds(self) -> float:
        """The median time from two files to a result."""
        return _median(self.times)


def _median(values: Sequence[float]) -> float:
    return float(np.median(values or math.nan))
