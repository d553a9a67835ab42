"""`evaluate`: methods, metrics and baselines against the truth, on the user's own pairs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from itk_retina._util.options import checked_flag, checked_number
from itk_retina._util.specs import parse_spec
from itk_retina._util.types import PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, check_workers, run_jobs
from itk_retina.batch.fingerprint import inputs_of
from itk_retina.batch.pairs import PairRow, as_pairs
from itk_retina.errors import InputError
from itk_retina.evaluation.baselines import Ants, Baseline, SimpleItk, StockElastix
from itk_retina.evaluation.page import GENERATOR, write_page
from itk_retina.evaluation.scores import (
    SCORE_COLUMNS,
    TRIAL_COLUMNS,
    summary_text,
    write_scores,
    write_trials,
)
from itk_retina.evaluation.sift import Sift
from itk_retina.evaluation.trials import Contender, Score, Trial
from itk_retina.evaluation.truth import truth_column
from itk_retina.interop.elastix import package as elastix
from itk_retina.io.folder import Inputs, OutputFolder, Writer, headed
from itk_retina.methods import METHODS, Method
from itk_retina.methods.settings import Settings, sendable
from itk_retina.metrics.base import MetricLike

_BASELINES: list[type[Method]] = [StockElastix, SimpleItk, Ants, Sift]
BASELINES = {each.name: each for each in _BASELINES}
TRIALS, SCORES, PAGE = "errors.csv", "scores.csv", "evaluation.html"
FOLDER = OutputFolder(
    "evaluation",
    "evaluation.json",
    {TRIALS: headed(*TRIAL_COLUMNS), SCORES: headed(*SCORE_COLUMNS), PAGE: headed(GENERATOR)},
)


@dataclass(frozen=True)
class Evaluation:
    """The `trials` of each pair and method, pair by pair. Print it for a summary.

    `left_out` says of each baseline that `baselines` did not add, why not. `made_from` stands for the
    pairs' images, so that `save` can tell an evaluation of others.
    """

    trials: Sequence[Trial]
    left_out: Mapping[str, str] = field(default_factory=dict)
    made_from: Sequence[str] = ()

    @property
    def scores(self) -> dict[str, Score]:
        """By method, in the order given."""
        grouped: dict[str, list[Trial]] = {}
        for trial in self.trials:
            grouped.setdefault(trial.method, []).append(trial)
        return {name: Score(name, trials) for name, trials in grouped.items()}

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write errors.csv, scores.csv and evaluation.html.

        An unchanged evaluation of these pairs, or of some of them, is replaced; others only with `overwrite`.
        """
        scores = [*self.scores.values()]
        writers: dict[str, Writer] = {
            TRIALS: partial(write_trials, self.trials),
            SCORES: partial(write_scores, scores),
            PAGE: lambda path: write_page(scores, path, self.left_out),
        }
        FOLDER.write(Path(folder), writers, lambda _: {}, Inputs(self.made_from), overwrite=overwrite)
        return [Path(folder, name) for name in writers]

    def __repr__(self) -> str:
        return summary_text([*self.scores.values()], self.left_out)


def evaluate(
    pairs: PathLike | Iterable[PairRow | Sequence[PathLike]],
    output: PathLike | None = None,
    *,
    methods: str | Method | Sequence[str | Method] | Mapping[str, Mapping[str, Any]] = "auto",
    metrics: MetricLike | Sequence[MetricLike] | None = (),
    baselines: bool = False,
    tolerance_px: float | None = None,
    different_eyes: bool = False,
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Evaluation:
    """Register every pair by every method, and measure each result against the pair's truth.

    Errors are in moving pixels. A pair is solved if its landmark error is within the tolerance. An "ok" is
    false at over twice that, or on two different eyes. A trial that cannot run counts as unsolved, with an
    infinite error. A row's `start` or `start_landmarks` goes to every method, though SIFT ignores it.

    Each trial runs on one thread, after an untimed one that loads the libraries. Workers compete for memory
    and caches, so use one for times that you mean to quote. An evaluation saves no images, and does not
    resume.

    Args:
        pairs: a table as for `register_batch`, with the further columns landmarks or true_transform, and
            tolerance_px and same_eye if you like. No method sees these.
        output, overwrite: a folder for errors.csv, scores.csv and evaluation.html, as for `Evaluation.save`.
        methods: methods of `register`, and the baselines "stock_elastix", "simpleitk", "ants" and "sift".
            Or a dictionary from names of your own to keywords of `register`.
        metrics: each is tried with each method that is not a baseline.
        baselines: whether to add all the baselines that are installed and have the `transform`.
        tolerance_px: the landmark error that counts as solved, for rows that give none; by default a
            hundredth of the moving image's longer side.
        different_eyes: whether all pairs are of two different eyes, so that every "ok" is false.
        workers, scheduler, progress, time_limit: as for `register_batch`; the limit is for each trial.
        settings: keywords of `register` for all methods, such as `scale` and `transform`.

    Raises:
        InputError: before any work, for a bad table, setting or output folder. A pair that cannot be read
            gives trials with the status "error".

    Examples:
        >>> import itk_retina
        >>> import numpy as np
        >>> from pathlib import Path
        >>> from itk_retina import simulate
        >>> np.savetxt("truth.txt", np.hstack(simulate.simulate_slo(simulate.photograph()).landmarks()))
        >>> _ = Path("pairs.csv").write_text("fixed,moving,landmarks\\nfundus.jpg,slo.png,truth.txt")
        >>> itk_retina.evaluate("pairs.csv", workers=1).scores["auto"].solved
        1
    """
    rows = as_pairs(pairs)
    different_eyes = checked_flag(different_eyes, "different_eyes")
    for row in rows:
        if truth_column(row) and different_eyes:
            raise row.row.error("has a truth, so it is not of different eyes; use the column same_eye")
    if tolerance_px is not None:
        tolerance_px = checked_number(tolerance_px, "tolerance_px", 1e-6)
    check_workers(workers, scheduler, time_limit)
    contenders, left_out = _contenders(methods, metrics, checked_flag(baselines, "baselines"), settings)
    inputs = inputs_of(rows)
    if output is not None:
        FOLDER.claim(Path(output), FOLDER.recognisers, inputs, overwrite=overwrite)
    # Pair by pair, so that a change in the machine's load falls on all methods alike.
    tasks = [(row, contender) for row in rows for contender in contenders]
    values = run_jobs(
        lambda task: task[1].timed(task[0], tolerance_px, different_eyes),
        tasks,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
        time_limit=time_limit,
    )
    evaluation = Evaluation(
        [
            Trial.of_error(row, contender.name, value.reason, different_eyes)
            if isinstance(value, Failure)
            else value
            for (row, contender), value in zip(tasks, values, strict=True)
        ],
        left_out,
        inputs.identities,
    )
    if output is not None:
        evaluation.save(output, overwrite=overwrite)
    return evaluation


def _contenders(
    methods: Any, metrics: Any, baselines: bool, shared: Mapping[str, Any]
) -> tuple[list[Contender], dict[str, str]]:
    if slips := {"method", "metric"} & set(shared):
        raise InputError(f"{min(slips)}: give it as {min(slips)}s=[...]")
    named = (
        methods.items() if isinstance(methods, Mapping) else [("", {"method": m}) for m in _listed(methods)]
    )
    entries = [(name, _resolved(name, shared, own)) for name, own in named]
    taken, left_out = {type(keywords["method"]) for _, keywords in entries}, {}
    for kind in (kind for kind in BASELINES.values() if baselines and kind not in taken):
        if why := _unfit(kind, shared.get("transform")):
            left_out[kind.name] = why
        else:
            entries.append(("", {**shared, "method": kind()}))
    metrics, contenders = _listed(metrics), dict[str, Contender]()
    ours = [keywords for _, keywords in entries if not isinstance(keywords["method"], Baseline)]
    if metrics and not ours:
        raise InputError("metrics: a baseline keeps its own metric; add a method such as intensity")
    for name, keywords in entries:
        varied = metrics if any(keywords is each for each in ours) else []
        for own in [keywords | {"metric": metric} for metric in varied] or [keywords]:
            checked = Settings.of(**own)
            label = f"{name or checked.method}" + (f" with {checked.metric}" if varied else "")
            if label in contenders:
                raise InputError(f"{label} is listed twice; list each method and metric once")
            contenders[label] = Contender(label, sendable(own))
    if not contenders:
        raise InputError("methods: give at least one")
    return [*contenders.values()], left_out


def _unfit(baseline: type[Method], transform: Any) -> str | None:
    """Why it cannot take part, if so."""
    if baseline is StockElastix and not elastix.is_installed():
        return f"it is not installed ({elastix.HOW_TO_INSTALL})"
    if baseline is Ants and not Ants.installed():
        return "it is not installed (pip install 'itk-retina[ants]')"
    if (model := Settings.of(transform=transform).transform) not in (None, *baseline.models):
        return f"it has no {model} transform"
    return None


def _resolved(name: str, shared: Mapping[str, Any], own: Any) -> dict[str, Any]:
    """The keywords, with the method as an object, since `register` does not know a baseline by its name."""
    if not isinstance(own, Mapping):
        raise InputError(
            f"methods: expected keywords of `register` for {name!r}, as in {{'method': 'thesis'}}"
        )
    method = own.get("method", "auto")
    method = parse_spec(method, {**METHODS, **BASELINES}, "method") if isinstance(method, str) else method
    return {**shared, **own, "method": method}


def _listed(given: Any) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str | os.PathLike)
    return list(given) if several else [] if given is None else [given]
