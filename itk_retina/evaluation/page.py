"""evaluation.html: the summary, success curves, box plots and every pair, in one offline page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina._util.atomic import write_text
from itk_retina.evaluation.figures import COLOURS, box_plots, colour_of, success_curves
from itk_retina.evaluation.names import method_names, reason_for_page
from itk_retina.evaluation.scores import HEADINGS, NOTE, remarks, shown, summary_row
from itk_retina.evaluation.trials import Score, Trial
from itk_retina.report.document import render

# Stands in the page's head, and tells it from a file of the user's own.
GENERATOR = "itk-retina evaluate"


def write_page(scores: Sequence[Score], path: Path, left_out: Mapping[str, str]) -> None:
    names = method_names([score.method for score in scores])
    scores = [replace(score, method=name) for score, name in zip(scores, names, strict=True)]
    trials, measured = scores[0].trials, scores[0].measured
    groups = [scores[first : first + len(COLOURS)] for first in range(0, len(scores), len(COLOURS))]
    title = f"{_counted(len(scores), 'method')} on {_counted(len(trials), 'pair')}"
    text = render(
        "evaluation/page.html",
        "evaluation/page.css",
        generator=GENERATOR,
        title=title if measured == len(trials) else f"{title}, {measured or 'none'} with a truth",
        scores=scores,
        measured=measured,
        colour_of=colour_of,
        headings=HEADINGS,
        summary_row=summary_row,
        note=NOTE,
        remarks=remarks(scores, left_out),
        curves=[(group, success_curves(group)) for group in groups if measured],
        boxes=box_plots(scores),
        pairs=[*map(_pair_row, zip(*(score.trials for score in scores), strict=True))],
    )
    write_text(text, path)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _pair_row(trials: Sequence[Trial]) -> dict[str, Any]:
    def cell(trial: Trial) -> tuple[str, ...]:
        kind = "false" if trial.false_ok else {True: "solved", False: "missed", None: "plain"}[trial.solved]
        error = shown(trial.errors.landmark_error_px) if trial.errors and trial.status != "error" else ""
        word = {"error": "not run", "unjudged": "" if error else "unjudged"}.get(trial.status, trial.status)
        return kind, reason_for_page(trial), "false ok" if trial.false_ok else word, error

    first = trials[0]
    remarked = {"different eyes": not first.same_eye, f"starting {first.start}": first.start}
    return {
        "name": first.shown_id or first.id,
        "remark": ", ".join(remark for remark, holds in remarked.items() if holds),
        "tolerance": shown(np.fmax.reduce([trial.tolerance_px for trial in trials])),
        "cells": [*map(cell, trials)],
    }
