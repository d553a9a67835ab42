"""`register_batch`: many pairs into one folder, with a summary and an index page."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina._util.types import PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, check_workers, run_jobs
from itk_retina.batch.earlier import merged, with_earlier_ids
from itk_retina.batch.fingerprint import images_of_row
from itk_retina.batch.grades import GRADES_CSV, read_grades
from itk_retina.batch.job import PairJob, fits, put_aside
from itk_retina.batch.listing import FOLDER, INDEX, SUMMARY, Entry, entries_in, locked, write_listing
from itk_retina.batch.messages import for_page, typed_folders
from itk_retina.batch.outcome import Outcome
from itk_retina.batch.pairs import PairRow, as_pairs, match_pairs
from itk_retina.errors import InputError
from itk_retina.io.folder import Inputs
from itk_retina.io.followers import has_result
from itk_retina.methods.settings import sendable
from itk_retina.methods.settings_file import over_settings


def register_batch(
    pairs: PathLike | Iterable[PairRow | Sequence[PathLike]] | None = None,
    output: PathLike | None = None,
    *,
    fixed: PathLike | Sequence[PathLike] | None = None,
    moving: PathLike | Sequence[PathLike] | None = None,
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    report: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> list[Outcome]:
    """Register each pair into ``output/<id>``, and write summary.csv and index.html.

    A pair that an earlier run finished, from the same files and settings, is not registered again, nor is one
    that you corrected by hand. The summary and the index list the folder's earlier pairs too.

    Args:
        pairs: a table with the columns fixed, moving and, if you like, id, fixed_mask, moving_mask, scale,
            rotation, transform, method, start and start_landmarks; or tuples of paths as (fixed, moving)
            or (id, fixed, moving).
        fixed, moving: in place of `pairs`, two file patterns, or a baseline and its follow-ups.
        workers: how many processes; by default one a core.
        scheduler: the address of a Dask scheduler, or a `distributed.Client`, to run there instead.
        progress: whether to show a bar; by default, only on a terminal.
        time_limit: the seconds after which a pair is stopped, and becomes an error.
        report: whether each pair gets a report.html.
        overwrite: whether to replace corrections, changed files, and other pairs of the same ids.
        settings: keywords of `register` for all pairs, such as `method`, `transform` and `settings`.

    Returns:
        An outcome for each pair, in their order. One that cannot be registered has the status "error".

    Raises:
        InputError: before any work, for a bad table, id, setting or output folder, or if the images of
            finished pairs are out of reach.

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
    settings = sendable(over_settings(settings.pop("settings", None), settings))
    check_workers(workers, scheduler, time_limit)
    folder, inputs = Path(output), Inputs(paths=[pairs])
    FOLDER.claim(folder, [SUMMARY, INDEX], inputs, overwrite=overwrite)
    read_grades(folder / GRADES_CSV, [])  # one that cannot be read is refused now, and not after hours
    job = PairJob(folder.absolute(), settings, report, overwrite)
    with locked(folder):
        earlier = entries_in(job.output)
        rows = with_earlier_ids(rows, earlier, job.output)
        entries = merged(rows, earlier, job.output, overwrite=overwrite)
        before = [earlier.get(row.id, entry) for row, entry in zip(rows, entries, strict=False)]
        resumed: dict[str, bool] = {}

        def finished(index: int, value: tuple[Outcome, list[str]] | Failure) -> None:
            if isinstance(value, Failure):
                _note_failure(entries[index], rows[index], value, job.output)
            else:
                entries[index].images = value[1]
            resumed[rows[index].id] = not isinstance(value, Failure) and value[0].resumed

        if FOLDER.read(folder) is None:  # a result that is saved from now on knows that it is in a cohort
            write_listing(job.output, entries, inputs, overwrite=overwrite)
        try:
            run_jobs(
                lambda task: job(*task),
                [
                    (row, new.images, new.files != old.files)
                    for row, new, old in zip(rows, entries, before, strict=False)
                ],
                workers=workers,
                scheduler=scheduler,
                progress=progress,
                time_limit=time_limit,
                finished=finished,
            )
        finally:
            for row, new, old in zip(rows, entries, before, strict=False):
                if row.id not in resumed and (new.files, new.state) != (old.files, old.state):
                    _note_unreached(new, row, job.output)
            listing = write_listing(job.output, entries, inputs, overwrite=overwrite)
    if others := len(entries) - len(rows):
        say(f"{folder} also holds {others} of earlier runs' pairs, which the summary and the index list too")
    listing.say_dropped_grades()
    return [replace(each, resumed=resumed.get(each.id, False)) for each in listing.outcomes[: len(rows)]]


def _note_failure(entry: Entry, pair: PairRow, failure: Failure, output: Path) -> None:
    entry.error = for_page(failure.reason, [*typed_folders(pair), f"{output}{os.sep}"])
    with suppress(InputError):  # a folder that cannot be written has been named already
        put_aside(output / pair.id, entry.images)
    if not has_result(output / pair.id):
        entry.images = images_of_row(pair)


def _note_unreached(entry: Entry, pair: PairRow, output: Path) -> None:
    """A run was stopped before this pair, whose files have changed. It must not keep others' verdict."""
    folder = output / pair.id
    if has_result(folder) and not fits(folder, images_of_row(pair), entry.images):
        with suppress(InputError):
            put_aside(folder, entry.images)
