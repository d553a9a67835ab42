"""An evaluation's tables: as CSV files, and as the summary that the terminal and the page show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from itk_retina._util.text import aligned_text
from itk_retina.evaluation.errors import Errors
from itk_retina.evaluation.names import reason_for_table
from itk_retina.evaluation.trials import Score, Trial
from itk_retina.io.tables import write_table

ERRORS: tuple[str, ...] = tuple(each.name for each in fields(Errors))
TRIAL_COLUMNS = (
    *("id", "method", "status", "confidence", *ERRORS),
    *("tolerance_px", "solved", "false_ok", "seconds", "model", "reason"),
)
SCORE_COLUMNS = (
    *("method", "pairs", "measured", "solved", "success_rate", "auc", "ok", "false_ok", "not_run"),
    *(f"{kind}_{error}" for error in ERRORS for kind in ("median", "mean")),
    "median_seconds",
)
HEADINGS = (
    *("method", "solved", "AUC", "ok", "false ok"),
    *("landmark px", "corner px", "translation px", "rotation deg", "seconds"),
)
NOTE = "Errors and times are medians; distances are in moving pixels."


def write_trials(trials: Sequence[Trial], path: Path) -> None:
    def row(trial: Trial) -> list[Any]:
        errors = astuple(trial.errors) if trial.errors else [None] * len(ERRORS)
        reason = reason_for_table(trial)
        outcome = trial.tolerance_px, trial.solved, trial.false_ok, trial.seconds, trial.model, reason
        return [*map(_plain, (trial.id, trial.method, trial.status, trial.confidence, *errors, *outcome))]

    write_table(path, TRIAL_COLUMNS, map(row, trials))


def write_scores(scores: Sequence[Score], path: Path) -> None:
    def row(score: Score) -> list[Any]:
        success = (score.solved, score.solved / score.measured) if score.measured else (None, None)
        counts = len(score.trials), score.measured, *success, score.auc, score.ok, score.false_ok
        errors = [kind(error) for error in ERRORS for kind in (score.median, score.mean)]
        return [*map(_plain, (score.method, *counts, score.count("error"), *errors, score.seconds))]

    write_table(path, SCORE_COLUMNS, map(row, scores))


def summary_row(score: Score) -> list[str]:
    """The cells under `HEADINGS`."""
    medians = [score.median(ERRORS[index]) for index in (3, 2, 0, 1)]
    return [
        score.method,
        f"{score.solved}/{score.measured}" if score.measured else "-",
        shown(score.auc, 3),
        "-" if score.ok is None else f"{score.ok}/{len(score.trials)}",
        shown(score.false_ok, 0),
        *map(shown, (*medians, score.seconds)),
    ]


def summary_text(scores: Sequence[Score], left_out: Mapping[str, str]) -> str:
    return "\n".join([aligned_text([HEADINGS, *map(summary_row, scores)]), NOTE, *remarks(scores, left_out)])


def remarks(scores: Sequence[Score], left_out: Mapping[str, str]) -> list[str]:
    """What a reader must know to trust the summary."""
    pairs, lines = scores[0].trials, []
    for kind, words in (("landmarks", "starting landmarks"), ("transform", "a starting transform")):
        if helped := sum(trial.start == kind for trial in pairs):
            lines.append(f"{helped} of {len(pairs)} pairs had {words}, a help to all methods but SIFT.")
    if stopped := sum(score.count("error") for score in scores):
        counted = ", and count as unsolved, with an infinite error" * bool(scores[0].measured)
        lines.append(f"{stopped} of {len(pairs) * len(scores)} trials could not run{counted}.")
    return lines + [f"The baseline {name} was left out: {why}." for name, why in left_out.items()]


def shown(value: float | None, decimals: int = 2) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.{decimals}f}"


def _plain(value: Any) -> Any:
    """Flags as 1 and 0, which every spreadsheet can add up."""
    if isinstance(value, bool):
        return int(value)
    return round(value, 4) if isinstance(value, float) else value
