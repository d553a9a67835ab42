"""An eye's folder: which files it gets, and what goes when another eye takes its place."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina._util.log import say
from itk_retina.eye.eye_json import FOLDER, described
from itk_retina.eye.graph import Graph
from itk_retina.eye.montage.write import montage_writers
from itk_retina.eye.report.page import write_eye_report
from itk_retina.eye.series.files import is_series, series_writers
from itk_retina.io.folder import Inputs, Writer, same_file
from itk_retina.io.followers import made_from_any
from itk_retina.io.images.write import default_suffix, write_image
from itk_retina.io.manifest import Manifest
from itk_retina.io.result_folder import is_in_cohort
from itk_retina.io.source import Source
from itk_retina.io.tables import write_table
from itk_retina.result import REPORT

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

TABLE = "images.csv"
# The outputs that say something of an eye, and lie in its folder only while that is the same eye.
_DERIVED = ("lesion measurement", "export")


def save(
    eye: "Eye",
    folder: Path,
    *,
    report: bool,
    montage: Mapping[str, Any] | None = {},
    overwrite: bool = False,
    as_typed: Callable[[str], str] = str,
    keys: Mapping[str, Any] = {},
) -> list[Path]:
    """`Eye.save`, with the options of `montage_writers` or None for no montage, and further `keys`.

    `as_typed` gives what the user typed for a path that was made absolute on the way to `align`.
    """
    sources = [each.source for each in eye.placements]
    copies = _copies(sources, folder)
    read_from = {source.path for index, source in enumerate(sources) if index not in copies}
    inputs = Inputs([source.identity for source in sources], read_from)
    FOLDER.claim(folder, [], inputs, overwrite=overwrite)
    writers: dict[str, Writer] = {TABLE: partial(_write_images, eye)}
    writers |= {} if montage is None else montage_writers(eye, **montage)
    writers |= series_writers(eye) if is_series(eye) else {}
    writers |= {REPORT: partial(write_eye_report, eye, in_batch=is_in_cohort(folder))} if report else {}
    writers |= {name: partial(_write_copy, sources[index]) for index, name in copies.items()}

    def describe(ready: Path) -> dict[str, Any]:
        return {**described(eye, folder, {i: ready / name for i, name in copies.items()}, as_typed), **keys}

    outdated = _of_another_eye(folder, inputs)
    paths = FOLDER.write(folder, writers, describe, inputs, overwrite=overwrite, outdated=outdated)
    if kinds := sorted({each.kind for each in outdated}):
        say(f"{folder}: removed the {' and the '.join(kinds)} of the earlier eye")
    return paths


def _copies(sources: list[Source], folder: Path) -> dict[int, str]:
    """An image that no file holds, or will hold after this, is kept here under such a name."""
    own = FOLDER.files_in(folder)
    paths = {source.path for source in sources if source.path and source.path.name in own}
    replaced = {path for path in paths if same_file(path, folder / path.name)}
    return {
        index: f"image_{index:03}{default_suffix(source.read())}"
        for index, source in enumerate(sources)
        if source.file_checksum is None or source.path in replaced
    }


def _write_copy(source: Source, path: Path) -> None:
    write_image(source.read(), path)


def _write_images(eye: "Eye", path: Path) -> None:
    graph = Graph(eye.links)
    rows = (
        (
            *(index, each.source.name, each.verdict.status, round(each.verdict.confidence, 3)),
            *("yes" if index == eye.reference else None, len(graph.neighbours[index]), each.verdict.reason),
        )
        for index, each in enumerate(eye.placements)
    )
    write_table(path, ("image", "name", "status", "confidence", "reference", "links", "reason"), rows)


def _of_another_eye(folder: Path, inputs: Inputs) -> list[Manifest]:
    earlier = FOLDER.read(folder)
    found = made_from_any(folder, earlier.made_from) if earlier and not inputs.cover(earlier) else []
    return [each for each in found if each.kind in _DERIVED and not inputs.cover(each)]
