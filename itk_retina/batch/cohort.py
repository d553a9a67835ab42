"""`register_batch`: many pairs into one folder, with a summary and an index page."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from itk_retina._util.types import PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, run_jobs
from itk_retina.batch.grades import GRADES_CSV, read_grades
from itk_retina.batch.index import GENERATOR, write_index
from itk_retina.batch.job import Outcome, PairJob
from itk_retina.batch.pairs import INDEX, SUMMARY, PairRow, as_pairs, match_pairs
from itk_retina.error_field import ErrorSummary
from itk_retina.errors import InputError
from itk_retina.io.folder import OutputFolder, headed
from itk_retina.io.tables import write_table
from itk_retina.methods.settings import Settings
from itk_retina.methods.settings_file import over_settings

_COLUMNS = ("id", "status", "confidence", "reason", "model", "seconds", "fixed", "moving")
# These are not asked of an earlier summary.csv, which may be of a version without them.
_ERROR_COLUMNS = tuple(each.name for each in fields(ErrorSummary))
FOLDER = OutputFolder("batch", recognisers={SUMMARY: headed(*_COLUMNS), INDEX: headed(GENERATOR)})


def register_batch(
    pairs: PathLike | Iterable[PairRow | Sequence[PathLike]] | None = None,
    output: PathLike | None = None,
    *,
    fixed: PathLike | Sequence[PathLike] | None = None,
    moving: PathLike | Sequence[PathLike] | None = None,
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    report: bool = True,
    **settings: Any,
) -> list[Outcome]:
    """Register each pair into ``output/<id>``, and write summary.csv and index.html.

    A pair that an earlier run finished, from the same files and settings, is not registered again.

    Args:
        pairs: a table with the columns fixed, moving and, if you like, id, fixed_mask, moving_mask, scale,
            start and start_landmarks; or tuples of paths as (fixed, moving) or (id, fixed, moving).
        fixed, moving: in place of `pairs`, two file patterns, or a baseline and its follow-ups.
        workers: how many processes; by default one a core.
        scheduler: the address of a Dask scheduler, or a `distributed.Client`, to run there instead.
        progress: whether to show a bar; by default, only on a terminal.
        report: whether each pair gets a report.html.
        settings: keywords of `register` for all pairs, such as `method`, `transform` and `settings`.

    Returns:
        An outcome for each pair, in their order. One that cannot be registered has the status "error".

    Raises:
        InputError: before any work, for a bad table, id, setting or output folder.

    Examples:
        >>> import itk_retina
        >>> outcomes = itk_retina.register_batch([("eye1", "fundus.jpg", "slo.png")], "cohort", report=False)
        >>> [(outcome.id, outcome.status) for outcome in outcomes]
        [('eye1', 'ok')]
    """
    if pairs is not None and fixed is None and moving is None:
        rows = as_pairs(pairs)
    elif pairs is None and fixed is not None and moving is not None:
        rows = match_pairs(fixed, moving)
    else:
        raise InputError("give either a table of pairs, or both fixed and moving files")
    if output is None:
        raise InputError("output: give the folder for the results")
    # The file is read once and here: a cluster may not see it, and it may change during the run.
    settings = over_settings(settings.pop("settings", None), settings)
    Settings.of(**settings)
    folder = Path(output).absolute()
    FOLDER.claim(folder, [pairs])
    job = PairJob(folder, settings, report)
    values = run_jobs(job, rows, workers=workers, scheduler=scheduler, progress=progress)
    outcomes = [
        Outcome(row.id, "error", value.reason) if isinstance(value, Failure) else value
        for row, value in zip(rows, values, strict=True)
    ]
    write_table(folder / SUMMARY, _COLUMNS + _ERROR_COLUMNS, map(_summary_row, rows, outcomes))
    write_index(outcomes, folder / INDEX, grades=read_grades(folder / GRADES_CSV, outcomes))
    return outcomes


def _summary_row(pair: PairRow, outcome: Outcome) -> list[Any]:
    confidence, seconds = (None if x is None else round(x, 3) for x in (outcome.confidence, outcome.seconds))
    paths = [pair.row.get(side) and pair.row.file(side) for side in ("fixed", "moving")]
    errors = astuple(outcome.error_summary) if outcome.folder else [None] * len(_ERROR_COLUMNS)
    return [outcome.id, outcome.status, confidence, outcome.reason, outcome.model, seconds, *paths, *errors]
