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
from itk_retina.eye.scaling import with_sources
from itk_retina.eye.series.files import is_series, series_writers
from itk_retina.io import given_fovea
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
# The outputs that say something of an eye, and lie in its folder only while it has their images, in order.
_DERIVED = ("lesion measurement", "ETDRS measurement", "visual field measurement", "export")


def save(
    eye: "Eye",
    folder: Path,
    *,
    report: bool,
    montage: Mapping[str, Any] | None = {},
    overwrite: bool = False,
    progress: bool | None = None,
    as_typed: Callable[[str], str] = str,
    keys: Mapping[str, Any] = {},
) -> list[Path]:
    """`Eye.save`, with the options of `montage_writers` or None for no montage, and further `keys`.

    `as_typed` gives what the user typed for a path that was made absolute on the way to `align`.
    """
    sources = given_fovea.with_kept([each.source for each in eye.placements], folder)
    eye = with_sources(eye, sources)
    copies = _copies(sources, folder)
    read_from = {source.path for index, source in enumerate(sources) if index not in copies}
    inputs = Inputs([source.identity for source in sources], read_from)
    FOLDER.claim(folder, [], inputs, overwrite=overwrite)
    writers: dict[str, Writer] = {TABLE: partial(_write_images, eye, as_typed)}
    writers |= {} if montage is None else montage_writers(eye, **montage, progress=progress)
    writers |= series_writers(eye) if is_series(eye) else {}
    writers |= (
        {REPORT: partial(write_eye_report, eye, in_batch=is_in_cohort(folder), progress=progress)}
        if report
        else {}
    )
    writers |= {name: partial(_write_copy, sources[index]) for index, name in copies.items()}

    def describe(ready: Path) -> dict[str, Any]:
        return {**described(eye, folder, {i: ready / name for i, name in copies.items()}, as_typed), **keys}

    outdated, lacking = _overtaken(folder, inputs)
    rescaled = _rescaled(folder, eye, inputs)
    paths = FOLDER.write(folder, writers, describe, inputs, overwrite=overwrite, outdated=outdated)
    if outdated:
        say(f"{as_typed(str(folder))}: removed the {_kinds(outdated)} of the earlier eye")
    if lacking:
        say(f"{as_typed(str(folder))}: the new images are missing from its {_kinds(lacking)}; run that again")
    if rescaled := [each for each in rescaled if each not in outdated]:
        say(f"{as_typed(str(folder))}: its {_kinds(rescaled)} has the earlier scale; run that again")
    return paths + given_fovea.keep(sources, folder)


def typed_path(source: Source, as_typed: Callable[[str], str] = str) -> str | None:
    """For a table: the image's path as the user typed it, with its part."""
    return source.given and as_typed(source.given) + (f"#{source.part}" if source.part else "")


def _copies(sources: list[Source], folder: Path) -> dict[int, str]:
    """An image that no file holds, or only an earlier copy, is kept here under such a name."""
    own = {name for name in FOLDER.files_in(folder) if name.startswith("image_")}
    paths = {source.path for source in sources if source.path and source.path.name in own}
    replaced = {path for path in paths if same_file(path, folder / path.name)}
    return {
        index: f"image_{index:03}{default_suffix(source.read())}"
        for index, source in enumerate(sources)
        if source.file_checksum is None or source.path in replaced
    }


def _write_copy(source: Source, path: Path) -> None:
    write_image(source.read(), path)


def _write_images(eye: "Eye", as_typed: Callable[[str], str], path: Path) -> None:
    graph = Graph(eye.links)
    rows = (
        (
            *(index, each.source.name, each.verdict.status, round(each.verdict.confidence, 3)),
            *("yes" if index == eye.reference else None, len(graph.neighbours[index]), each.verdict.reason),
            typed_path(each.source, as_typed),
        )
        for index, each in enumerate(eye.placements)
    )
    write_table(path, ("image", "name", "status", "confidence", "reference", "links", "reason", "path"), rows)


def _overtaken(folder: Path, inputs: Inputs) -> tuple[list[Manifest], list[Manifest]]:
    """Of the outputs there, those of another eye or another order, and those that only lack new images."""
    earlier, images = FOLDER.read(folder), [*inputs.identities]
    if earlier is None or earlier.made_from == images:
        return [], []
    outdated, lacking = [], []
    for each in made_from_any(folder, earlier.made_from):
        if each.kind not in _DERIVED:
            continue
        if not inputs.cover(each):
            outdated += [] if inputs.cover(earlier) else [each]
        elif each.follows is None:  # the export of one pair has no indices
            if each.made_from != images[: len(each.made_from)]:
                outdated.append(each)
            elif each.made_from != images:
                lacking.append(each)
    return outdated, lacking


def _rescaled(folder: Path, eye: "Eye", inputs: Inputs) -> list[Manifest]:
    """The measurements there, if the eye that they were made on had another scale."""
    earlier = FOLDER.read(folder)
    scale = earlier and earlier.stored.get("scale")
    if not isinstance(scale, dict) or scale.get("spacing_mm") == (
        eye.scale and [*eye.scale.ruler.spacing_mm]
    ):
        return []
    return [each for each in made_from_any(folder, inputs.identities) if each.kind.endswith("measurement")]


def _kinds(outputs: list[Manifest]) -> str:
    return " and ".join(sorted({each.kind for each in outputs}))
