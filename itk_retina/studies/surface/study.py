"""Studying a measure (thesis 3.4.1 and 5.6.1): its surface on one pair, or its figures on a table of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from itk_retina._util.options import Checked, within
from itk_retina._util.specs import with_options
from itk_retina._util.threads import small_arrays
from itk_retina._util.types import Array, PathLike
from itk_retina._util.worker import Failure
from itk_retina._util.workers import Scheduler, run_jobs
from itk_retina.api import as_landmarks, as_pixel_map, prepared, register
from itk_retina.batch.fingerprint import inputs_of
from itk_retina.batch.pairs import PairRow, as_pairs
from itk_retina.errors import InputError
from itk_retina.evaluation.truth import Truth, placement, truth_column
from itk_retina.images.image import ImageLike
from itk_retina.interop.foreign import TransformLike
from itk_retina.io.folder import Inputs, OutputFolder, Writer, headed
from itk_retina.io.source import Source
from itk_retina.metrics import Metric, as_metric
from itk_retina.metrics.base import MetricLike
from itk_retina.result import Result
from itk_retina.studies.surface.figures import Figures, Surface
from itk_retina.studies.surface.grid import Grid
from itk_retina.studies.surface.plot import GENERATOR, SEARCHES, as_png, plot_convergence, plot_surfaces
from itk_retina.studies.surface.tables import COLUMNS, by_metric, summary_of, write_findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE, PICTURE, CONVERGENCE = "surfaces.csv", "surface.png", "convergence.png"
# Places on one surface: its arrays then take about a gigabyte.
MAX_PLACES = 2 * 10**7


@dataclass(frozen=True)
class Sampling(Checked):
    """The defaults are the thesis's coarse level.

    Attributes:
        size: the template's width, in the pixels that it moves by.
        rotations, step_deg: how many rotations there are, with the true one in the middle, and how far apart.
        reach: how many of its own widths the template may move each way, if the other image is that large.
        field: whether the images are retinal, so that only their fields of view count.
    """

    size: Annotated[int, within(24, 512)] = 72
    rotations: Annotated[int, within(1, 361)] = 13
    step_deg: Annotated[float, within(0.001, 120)] = 0.5
    reach: Annotated[float, within(0.05, 10)] = 2.0
    field: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rotations % 2 == 0:
            raise InputError("rotations: give an odd number, so that the true rotation is among them")
        if self.rotations * (2 * self.reach * self.size) ** 2 > MAX_PLACES:
            raise InputError(f"a surface may have {MAX_PLACES:,} places; lower size, rotations or reach")

    @property
    def degrees(self) -> Array:
        return self.step_deg * (np.arange(self.rotations) - self.rotations // 2)


@dataclass(frozen=True)
class Finding:
    """One metric's figures on one pair.

    Attributes:
        id, metric: their names.
        truth: "landmarks", "true_transform" or "registered".
        translation, overall: the figures at the true rotation, and over rotation too.
    """

    id: str
    metric: str
    truth: str
    translation: Figures
    overall: Figures


@dataclass(frozen=True)
class SurfaceStudy:
    """The `surfaces` of one pair, by metric, and what stood for the `truth`. Print it for their figures.

    `made_from` stands for the images, so that `save` can tell a study of others.
    """

    surfaces: dict[str, Surface]
    truth: str
    made_from: Sequence[str] = ()

    def findings(self, name: str = "") -> list[Finding]:
        return [Finding(name, s.metric, self.truth, s.translation, s.overall) for s in self.surfaces.values()]

    def plot(self) -> "Figure":
        """A Matplotlib figure, with a row for each metric."""
        return plot_surfaces([*self.surfaces.values()])

    def save(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write surface.png and surfaces.csv, in place of an unchanged study of the same images only."""
        _save(
            Path(folder), {PICTURE: as_png(self.plot())}, self.findings(), Inputs(self.made_from), overwrite
        )
        return [Path(folder, PICTURE), Path(folder, TABLE)]

    def __repr__(self) -> str:
        return summary_of(self.findings())


@dataclass(frozen=True)
class CohortStudy:
    """The `findings` on many pairs, and by id the `errors` of those with none. Print it for the means."""

    findings: Sequence[Finding]
    errors: dict[str, str]

    def plot(self) -> "Figure":
        """A Matplotlib figure with box plots of the fraction of starts that converge."""
        return plot_convergence(
            {
                search: {
                    metric: [each.convergence for each in figures]
                    for metric, figures in by_metric(self.findings, search).items()
                }
                for search in SEARCHES
            }
        )

    def __repr__(self) -> str:
        return summary_of(self.findings)


@small_arrays()
def study_surface(
    fixed: ImageLike,
    moving: ImageLike,
    metrics: MetricLike | Sequence[MetricLike] = "fnmi",
    *,
    landmarks: PathLike | ArrayLike | None = None,
    true_transform: Result | TransformLike | None = None,
    fixed_mask: ImageLike | None = None,
    moving_mask: ImageLike | None = None,
    **sampling: float | bool,
) -> SurfaceStudy:
    """Slide and rotate a part of one image over the other, and see how well each metric leads to the truth.

    From every place, a climber moves to its highest neighbour until none is higher, and the `Figures` follow
    from that. Compare them only at the same sampling. Without a truth, measures like the default method's own
    are favoured. FNMI, RMI, FMI and NIMI share their sums between translations, so any other measure is much
    slower.

    Args:
        fixed, moving, fixed_mask, moving_mask: as for `register`, in 2D.
        metrics: a metric, or a list of them.
        landmarks, true_transform: the truth, as `register` takes `landmarks` and `start`. Without either, the
            default method's alignment stands for it, if its verdict is "ok".
        sampling: `size`, `rotations`, `step_deg`, `reach` and `field`; see `Sampling`.

    Examples:
        >>> import itk_retina
        >>> study = itk_retina.study_surface("fundus.jpg", "slo.png", "fmi", rotations=1, reach=0.2)
        >>> study.surfaces["fmi"].values.shape[0], study.truth
        (1, 'registered')
    """
    how, chosen = with_options(Sampling(), sampling, "a surface"), _metrics(metrics)
    if landmarks is not None and true_transform is not None:
        raise InputError("give landmarks or a true_transform, not both")
    sides = (
        prepared(fixed, fixed_mask, "fixed", retinal=how.field),
        prepared(moving, moving_mask, "moving", retinal=how.field),
    )
    images, geometries = [side.image for side in sides], [side.geometry for side in sides]
    if any(geometry.ndim != 2 for geometry in geometries):
        raise InputError("a surface needs two 2D images; give a slice of each volume")
    if landmarks is not None:
        truth, points = "landmarks", as_landmarks(landmarks, *images)
        if min(len(np.unique(side, axis=0)) for side in points) < 2:
            raise InputError("landmarks: at least 2 different ones are needed to tell a rotation; add some")
    else:
        truth = "registered" if true_transform is None else "true_transform"
        if true_transform is None:
            method = "auto" if how.field else "intensity"
            true_transform = register(*images, method=method, fixed_mask=fixed_mask, moving_mask=moving_mask)
            if true_transform.status != "ok":
                raise InputError("the pair has no truth, and its registration is not trusted; give landmarks")
        known = Truth.of_map(
            as_pixel_map(true_transform, geometries[0], geometries[1], truth),
            geometries[0],
            geometries[1],
            truth,
        )
        points = known.fixed, known.moving
    grid = Grid.of(*sides, placement(*points), how.size, how.degrees, how.reach)
    x_px, y_px = (
        grid.step_px * (np.arange(count) - true)
        for count, true in zip(grid.allowed.shape[::-1], grid.truth, strict=True)
    )
    surfaces = [
        Surface.of(name, grid.values(metric), x_px, y_px, how.degrees) for name, metric in chosen.items()
    ]
    made_from = ["-".join(Source.of(image).identity for image in images)]
    return SurfaceStudy(dict(zip(chosen, surfaces, strict=True)), truth, made_from)


def study_surfaces(
    pairs: PathLike | Iterable[PairRow | Sequence[PathLike]],
    output: PathLike | None = None,
    *,
    metrics: MetricLike | Sequence[MetricLike] = "fnmi",
    workers: int | None = None,
    scheduler: "Scheduler | None" = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    overwrite: bool = False,
    **sampling: float | bool,
) -> CohortStudy:
    """`study_surface` for each of `pairs`, a table as for `evaluate`. One that fails costs only itself.

    `output` is a folder for surfaces.csv, convergence.png and each pair's surface_<id>.png. `metrics` and
    `sampling` are as for `study_surface`, and the other keywords as for `register_batch`.
    """
    with_options(Sampling(), sampling, "a surface")
    chosen, rows = [*_metrics(metrics).values()], as_pairs(pairs)
    pictures = {row.id: f"surface_{row.id}.png" for row in rows}
    columns = {row.id: truth_column(row) for row in rows}
    inputs = Inputs() if output is None else inputs_of(rows)
    if output is not None:
        names = [CONVERGENCE, *pictures.values()]
        _folder(names).claim(Path(output), [TABLE, *names], inputs, overwrite=overwrite)

    def job(pair: PairRow) -> tuple[list[Finding], bytes]:
        names = [
            name for name in ("fixed_mask", "moving_mask", columns[pair.id]) if name and pair.row.get(name)
        ]
        keywords: dict[str, Any] = {name: pair.row.file(name) for name in names} | sampling
        study = study_surface(pair.fixed, pair.moving, chosen, **keywords)
        return study.findings(pair.id), b"" if output is None else as_png(study.plot())

    values = run_jobs(
        job, rows, workers=workers, scheduler=scheduler, progress=progress, time_limit=time_limit
    )
    done = {row.id: value for row, value in zip(rows, values, strict=True) if not isinstance(value, Failure)}
    cohort = CohortStudy(
        [finding for findings, _ in done.values() for finding in findings],
        {row.id: value.reason for row, value in zip(rows, values, strict=True) if isinstance(value, Failure)},
    )
    if not cohort.findings:
        raise InputError(f"no pair has a surface; {rows[0].id}: {cohort.errors[rows[0].id]}")
    if output is not None:
        drawn = {pictures[name]: png for name, (_, png) in done.items()} | {
            CONVERGENCE: as_png(cohort.plot())
        }
        _save(Path(output), drawn, cohort.findings, inputs, overwrite)
    return cohort


def _folder(pictures: Iterable[str]) -> OutputFolder:
    known = {TABLE: headed(",".join(COLUMNS) + "\n"), **dict.fromkeys(pictures, headed(GENERATOR))}
    return OutputFolder("study", "surfaces.json", known)


def _save(
    folder: Path, pictures: Mapping[str, bytes], findings: Sequence[Finding], inputs: Inputs, overwrite: bool
) -> None:
    writers: dict[str, Writer] = {name: partial(Path.write_bytes, data=png) for name, png in pictures.items()}
    writers[TABLE] = partial(write_findings, findings)
    _folder(pictures).write(folder, writers, lambda _: {}, inputs, overwrite=overwrite)


def _metrics(given: Any) -> dict[str, Metric]:
    chosen = [as_metric(each) for each in (given if isinstance(given, list | tuple) else [given])]
    named = {str(metric): metric for metric in chosen}
    if not chosen or len(named) < len(chosen):
        raise InputError("metrics: give at least one, and each only once")
    return named
