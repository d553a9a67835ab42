"""Choosing FNMI's features for a kind of pair, by sequential forward search (thesis 5.4.1)."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from itk_retina._util.options import checked_choice, checked_count, checked_flag
from itk_retina._util.types import PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, run_jobs
from itk_retina.batch.pairs import PairRow, as_pairs
from itk_retina.errors import InputError
from itk_retina.evaluation.trials import Contender
from itk_retina.evaluation.truth import truth_column
from itk_retina.features.stack import feature_names
from itk_retina.io.folder import claim_file, placing
from itk_retina.methods.settings import Settings
from itk_retina.methods.settings_file import over_settings, write_settings
from itk_retina.metrics import FNMI, as_metric

# The thesis's: every gauge derivative up to the fourth order at four scales. Lv is zero by definition.
CANDIDATES = tuple(
    f"L{'w' * (order - across)}{'v' * across}:{sigma}"
    for order in (1, 2, 3, 4)
    for across in range(order + (order > 1))
    for sigma in (1, 2, 4, 8)
)
CRITERIA = ("corner", "landmark")
MAX_FEATURES = 16

Features = tuple[str, ...]


@dataclass(frozen=True)
class Step:
    """The `action`, "added" or "removed", on one `feature` left `features` with the mean error `error_px`."""

    action: str
    feature: str
    features: Features
    error_px: float

    def __str__(self) -> str:
        return f"{self.action:8}{self.feature:10}{self.error_px:9.2f} px  {'+'.join(self.features)}"


@dataclass(frozen=True)
class Selection:
    """The best set of features that the search found.

    Attributes:
        features, error_px: that set, and its mean error.
        default_error_px: that of FNMI's default features, on the same pairs and with the same settings.
        settings: what to register with.
        steps, tried: the search's path, and the mean error of every set.
    """

    features: Features
    error_px: float
    default_error_px: float
    settings: Settings
    steps: Sequence[Step]
    tried: dict[Features, float]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the settings file. One with other contents is replaced only with `overwrite`."""
        with placing(Path(path), overwrite=overwrite) as temporary:
            write_settings(temporary, self.settings)

    def __repr__(self) -> str:
        advice = (
            "The choice flatters these pairs, so evaluate it on others."
            if self.error_px < self.default_error_px
            else "The search found nothing better than the default."
        )
        return (
            f"Chose {'+'.join(self.features)} from {len(self.tried)} sets: a mean error of "
            f"{self.error_px:.2f} px, against {self.default_error_px:.2f} px by the default.\n{advice}"
        )


def forward_search(
    candidates: Features,
    errors_of: Callable[[list[Features]], Sequence[float]],
    most: int,
    floating: bool,
    on_step: Callable[[Step], Any] | None = None,
) -> list[Step]:
    """Add the best feature until there are `most`, or until a round brings no gain.

    If `floating`, features are then taken out for as long as that beats every earlier set of that size.
    Each set is given to `errors_of` in the order of the candidates.
    """
    steps: list[Step] = []
    current: Features = ()

    def best(action: str, choices: Iterable[str]) -> Step:
        sets = {
            choice: tuple(name for name in candidates if (name in current) != (name == choice))
            for choice in choices
        }
        errors = errors_of([*sets.values()])
        tried = (Step(action, *item, error) for item, error in zip(sets.items(), errors, strict=True))
        return min(tried, key=lambda step: step.error_px)

    def least(size: int | None = None) -> float:
        return min((s.error_px for s in steps if size in (None, len(s.features))), default=math.inf)

    while len(current) < min(most, len(candidates)):
        before = least()
        step = best("added", (name for name in candidates if name not in current))
        while True:
            steps.append(step)
            current = step.features
            if on_step:
                on_step(step)
            # Every single feature has been tried, so nothing is gained by going back to one.
            if not floating or len(current) <= 2:
                break
            step = best("removed", current)
            if step.error_px >= least(len(step.features)):
                break
        if least() >= before:
            break
    return steps


def select_features(
    pairs: PathLike | Iterable[PairRow],
    output: PathLike | None = None,
    *,
    candidates: str | Iterable[str] = CANDIDATES,
    most: int = 4,
    floating: bool = False,
    criterion: Literal["corner", "landmark"] = "corner",
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    overwrite: bool = False,
    on_step: Callable[[Step], Any] | None = None,
    **settings: Any,
) -> Selection:
    """Register every pair with each set of features that the search tries, and keep the most accurate set.

    This is sequential forward search (thesis 5.4.1), which stops when a round gains nothing. The defaults
    take up to 203 registrations of each pair. One failed pair can outweigh the rest in the mean. The error is
    measured on the pairs that chose the features, so check the choice on others.

    Args:
        pairs: a table as for `evaluate`, with a truth in every row.
        output, overwrite: the settings file to write, and whether it may exist.
        candidates, most: the features to choose from, and how many to take at most.
        floating: whether a feature that was taken may be dropped again.
        criterion: the error whose mean counts: "corner", as in the thesis, or "landmark".
        workers, scheduler, progress, time_limit: as for `register_batch`.
        on_step: called with each `Step` as it is taken.
        settings: keywords of `register`. Without a `method`, it is the thesis's rigid registration. A
            `metric` must be FNMI, and gives its other options.
    """
    candidates, most = feature_names(candidates), checked_count(most, "most", 1, MAX_FEATURES)
    if not candidates:
        raise InputError("candidates: give at least one feature, such as Lw:2")
    measure = checked_choice(criterion, "criterion", CRITERIA) + "_error_px"
    floating = checked_flag(floating, "floating")
    given = over_settings(settings.pop("settings", None), settings)
    if "method" not in given:
        given = {"method": "thesis", "transform": "rigid"} | given
    base = as_metric(given.pop("metric", "fnmi"))
    if not isinstance(base, FNMI):
        raise InputError(f"metric: features are chosen for fnmi, not for '{base}'; leave it out")
    checked, rows = Settings.of(**given), as_pairs(pairs)
    for row in rows:
        if not truth_column(row):
            raise row.row.error("has no landmarks or true_transform; give one, or remove the row")
    if output is not None:
        claim_file(Path(output), [pairs], overwrite=overwrite)
    tried: dict[Features, float] = {}
    where: dict[str, Any] = {
        "workers": workers,
        "scheduler": scheduler,
        "progress": progress,
        "time_limit": time_limit,
    }

    def trial(task: tuple[Features, PairRow]) -> float:
        contender = Contender("", given | {"metric": replace(base, features=task[0])})
        return getattr(contender.attempt(task[1], None, False).errors, measure)

    def errors_of(sets: list[Features]) -> list[float]:
        new = [features for features in sets if features not in tried]
        tasks = [(features, row) for features in new for row in rows]
        values = run_jobs(trial, tasks, **where) if new else []
        errors: dict[Features, list[float]] = {features: [] for features in new}
        for (features, row), value in zip(tasks, values, strict=True):
            # A pair that cannot be used at all shows with the default features, before hours are spent.
            if isinstance(value, Failure) and not tried:
                raise row.row.error(value.reason)
            errors[features].append(math.inf if isinstance(value, Failure) else value)
        tried.update({features: statistics.fmean(each) for features, each in errors.items()})
        return [tried[features] for features in sets]

    (default,) = errors_of([tuple(FNMI().features)])
    steps = forward_search(candidates, errors_of, most, floating, on_step)
    best = min(steps, key=lambda step: (step.error_px, len(step.features)))
    if math.isinf(best.error_px):
        raise InputError("candidates: with none of them could every pair be registered; try others")
    chosen = replace(checked, metric=replace(base, features=best.features))
    selection = Selection(best.features, best.error_px, default, chosen, steps, tried)
    if output is not None:
        selection.save(output, overwrite=overwrite)
    return selection
