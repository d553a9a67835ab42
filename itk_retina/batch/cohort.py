"""`register_batch`: many pairs or eyes into one folder, with a summary and an index page."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina._util.types import PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, check_workers, run_jobs
from itk_retina.batch.earlier import absorbed, merged, with_earlier_ids
from itk_retina.batch.entry import Entry
from itk_retina.batch.eye_job import EyeJob
from itk_retina.batch.eyes import read_cohort
from itk_retina.batch.fingerprint import images_of_row
from itk_retina.batch.grades import GRADES_CSV, read_grades
from itk_retina.batch.job import PairJob
from itk_retina.batch.listing import FOLDER, INDEX, SUMMARY, entries_in, locked, write_listing
from itk_retina.batch.messages import for_row
from itk_retina.batch.outcome import Outcome, kind_in
from itk_retina.batch.pairs import PairRow, as_pairs, match_pairs
from itk_retina.batch.rows import BatchRow
from itk_retina.batch.scales import BatchScales
from itk_retina.batch.set_aside import set_aside
from itk_retina.errors import InputError
from itk_retina.io.folder import Inputs
from itk_retina.methods.settings import sendable
from itk_retina.methods.settings_file import over_settings
from itk_retina.pairing.request import Crop, PairRequest, Size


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
    pair: Crop | None = None,
    size: Size = None,
    **settings: Any,
) -> list[Outcome]:
    """Register each pair, or align each eye, into ``output/<id>``, and write summary.csv and index.html.

    A pair that an earlier run finished, from the same files and settings, is not registered again, nor is one
    that you corrected by hand. The summary and the index list the folder's earlier pairs too. An eye that
    has gained images takes them as by `Eye.add`.

    Args:
        pairs: a table with the columns fixed, moving and, if you like, id, fixed_mask, moving_mask, scale,
            rotation, transform, method, start and start_landmarks; or tuples of paths as (fixed, moving)
            or (id, fixed, moving). Or a table of eyes: a row for each image, with its eye and its path.
        fixed, moving: in place of `pairs`, two file patterns, or a baseline and its follow-ups.
        workers: how many processes; by default one a core.
        scheduler: the address of a Dask scheduler, or a `distributed.Client`, to run there instead.
        progress: whether to show a bar; by default, only on a terminal.
        time_limit: the seconds after which a pair or an eye is stopped, and becomes an error.
        report: whether each gets a report.html.
        overwrite: whether to replace corrections, changed files, and other pairs of the same ids.
        pair, size: with either, each pair also gets the files of `Result.pair` with this crop and size.
        settings: keywords of `register` for all pairs, such as `method`, `transform` and `settings`.
            Its spacings and field angles are only for images whose file and row state none. Eyes take
            `spacing_mm`, `field_angle` and `axial_length_mm`. A table may have a column of each such name.

    Returns:
        An outcome for each pair or eye, in their order. One that has no result has the status "error".

    Raises:
        InputError: before any work, for a bad table, id, setting or output folder, or if the images of
            finished pairs are out of reach.

    Examples:
        >>> import itk_retina
        >>> outcomes = itk_retina.register_batch([("eye1", "fundus.jpg", "slo.png")], "cohort", report=False)
        >>> [(outcome.id, outcome.status) for outcome in outcomes]
        [('eye1', 'ok')]
    """
    rows = _rows(pairs, fixed, moving)
    if output is None:
        raise InputError("output: give the folder for the results")
    folder, inputs, noun = Path(output), Inputs(paths=[pairs]), rows[0].noun
    job = _job(noun, folder.absolute(), settings, PairRequest.if_any(pair, size), report, overwrite)
    check_workers(workers, scheduler, time_limit)
    FOLDER.claim(folder, [SUMMARY, INDEX], inputs, overwrite=overwrite)
    if noun == "pair":
        read_grades(folder / GRADES_CSV, [])  # one that cannot be read is refused now, and not after hours
    with locked(folder):
        earlier = entries_in(job.output)
        rows = with_earlier_ids(rows, earlier, job.output)
        entries = merged(rows, earlier, job.output, overwrite=overwrite)
        before = [earlier.get(row.id, entry) for row, entry in zip(rows, entries, strict=False)]
        resumed: dict[str, bool] = {}
        work: Callable[..., tuple[Outcome, list[str]]] = job

        def finished(index: int, value: tuple[Outcome, list[str]] | Failure) -> None:
            if isinstance(value, Failure):
                _note_failure(entries[index], rows[index], value, job)
            else:
                entries[index].images, entries[index].left_out = value[1], [*value[0].left_out]
            resumed[rows[index].id] = not isinstance(value, Failure) and value[0].resumed

        if FOLDER.read(folder) is None:  # a result that is saved from now on knows that it is in a cohort
            write_listing(job.output, entries, inputs, overwrite=overwrite)
        try:
            run_jobs(
                lambda task: work(*task),
                [
                    (row, new.images, new.files != old.files)
                    for row, new, old in zip(rows, entries, before, strict=False)
                ],
                workers=workers,
                scheduler=scheduler,
                progress=progress,
                time_limit=time_limit,
                finished=finished,
                unit=noun,
            )
            for entry in absorbed(entries[: len(rows)], entries[len(rows) :]):
                set_aside(job.output / entry.id, entry.images, why="is of images that are now another eye's")
                entries.remove(entry)
        finally:
            for row, new, old in zip(rows, entries, before, strict=False):
                if row.id not in resumed and (new.files, new.state) != (old.files, old.state):
                    _note_unreached(new, row, job)
            listing = write_listing(job.output, entries, inputs, overwrite=overwrite)
    if others := len(entries) - len(rows):
        say(
            f"{folder} also holds {others} of earlier runs' {noun}s, which the summary and the index list too"
        )
    listing.say_dropped_grades()
    return [replace(each, resumed=resumed.get(each.id, False)) for each in listing.outcomes[: len(rows)]]


def _rows(
    pairs: PathLike | Iterable[PairRow | Sequence[PathLike]] | None,
    fixed: PathLike | Sequence[PathLike] | None,
    moving: PathLike | Sequence[PathLike] | None,
) -> Sequence[BatchRow]:
    if pairs is not None and fixed is None and moving is None:
        return read_cohort(pairs) if isinstance(pairs, str | os.PathLike) else as_pairs(pairs)
    if pairs is None and fixed is not None and moving is not None:
        return match_pairs(fixed, moving)
    raise InputError("give either a table of pairs or eyes, or both fixed and moving files")


def _job(
    noun: str,
    output: Path,
    settings: dict[str, Any],
    paired: PairRequest | None,
    report: bool,
    overwrite: bool,
) -> PairJob | EyeJob:
    scales = BatchScales.taken_from(settings)
    if noun == "pair":
        # The file is read once and here: a cluster may not see it, and it may change during the run.
        settings = sendable(over_settings(settings.pop("settings", None), settings))
        return PairJob(output, settings, report, overwrite, paired, scales)
    if given := [name for name, value in {**settings, "pair": paired}.items() if value is not None]:
        raise InputError(f"{given[0]}: is for a table of pairs, and this one lists eyes; leave it out")
    if scales.moving.size:
        raise InputError("a table of eyes has no moving images; give --spacing or --field-angle, or a column")
    return EyeJob(output, report, overwrite, scales)


def _note_failure(entry: Entry, row: BatchRow, failure: Failure, job: PairJob | EyeJob) -> None:
    folder = job.output / row.id
    entry.error, entry.left_out = for_row(failure.reason, row, job.output), []
    # An eye that could not take a new visit is as good as it was, and the next run starts from it.
    if isinstance(job, EyeJob) and job.fits(folder, images_of_row(row), entry.images):
        return
    with suppress(InputError):  # a folder that cannot be written has been named already
        set_aside(folder, entry.images)
    if not kind_in(folder):
        entry.images = images_of_row(row)


def _note_unreached(entry: Entry, row: BatchRow, job: PairJob | EyeJob) -> None:
    """A run was stopped before this row, whose files have changed. It must not keep others' verdict."""
    folder = job.output / row.id
    if not kind_in(folder):
        return
    images = images_of_row(row)
    if not job.fits(folder, images, entry.images):
        with suppress(InputError):
            set_aside(folder, entry.images)
    elif isinstance(job, EyeJob) and (new := Counter(images) - Counter(entry.images)):
        entry.left_out = ["a new image, which the run did not reach; run the batch again"] * new.total()
