"""report.html: one offline page to review a result."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina._util.threads import side_by_side
from itk_retina._util.types import SIDES
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.disc import measure, scale
from itk_retina.anatomy.disc.upright import Orientation
from itk_retina.anatomy.scale.choose import rulers_of
from itk_retina.report.anatomy import anatomy_data
from itk_retina.report.error_layer import ErrorLayer
from itk_retina.report.facts import facts_of, needs_mirroring
from itk_retina.report.grades import grades_of, stamp_of
from itk_retina.report.pictures import Picture
from itk_retina.report.scans import scans_data
from itk_retina.report.scene import Scene, Side
from itk_retina.report.slices import scenes_of
from itk_retina.report.tables import deformation_grid, map_table
from itk_retina.report.viewer import embedded, name_of, viewer_html, write_page

if TYPE_CHECKING:
    from itk_retina.result import Result

# For the pictures and the map's tables. With the script, this keeps any report under 3 MB.
DATA_BYTES = 2_800_000
_SCRIPTS = (
    "grades",
    "scenes",
    "overlays",
    "tsnit",
    "doubts",
    "outline_file",
    "outline",
    "landmarks",
    "own_grade",
    "main",
)


def write_report(result: "Result", path: Path, *, in_batch: bool = False) -> None:
    write_page(report_html(result, in_batch=in_batch), path)


def report_html(result: "Result", *, in_batch: bool = False) -> str:
    """A report `in_batch` links back to the index in the folder above."""
    return viewer_html(
        "report/assets/report.html",
        [f"report/assets/{name}.js" for name in _SCRIPTS],
        status=result.status,
        confidence=f"{result.confidence:.2f}",
        reason=result.reason,
        fixed=name_of(result.fixed, "fixed"),
        moving=name_of(result.moving, "moving"),
        facts=facts_of(result),
        grades=grades_of(volume=result.map.ndim == 3),
        in_batch=in_batch,
        data=_data(result),
    )


def _data(result: "Result") -> dict[str, Any]:
    def sought() -> dict[str, Any]:
        return {"anatomy": anatomy_data(AlignedImages.of_result(result), range(2))}

    anatomy, rest = side_by_side(lambda make: make(), [sought, lambda: _shown(result)])
    return rest | anatomy


def _shown(result: "Result") -> dict[str, Any]:
    """All but the anatomy, whose search takes as long as this."""
    pictures: list[Picture] = []
    errors = ErrorLayer(result)
    scenes = [
        _scene_data(scene, result, pictures) | {"errors": errors.cells(scene)} for scene in scenes_of(result)
    ]
    volume = result.map.ndim == 3
    return {
        "status": result.status,
        "mirrored": needs_mirroring(result),
        "stamp": stamp_of(result),
        "volume": volume,
        "images": [result.fixed.identity, result.moving.identity],
        "eyes": {side: getattr(result, side).eye for side in SIDES},
        "windows": [] if volume else [[w.x, w.y, w.width, w.agrees] for w in result.verdict.windows],
        "errorClasses": errors.legend,
        "scenes": scenes,
        "pictures": embedded(pictures, DATA_BYTES, scenes),
        "scans": scans_data(
            (result.fixed, result.moving),
            {0: result.fixed.image.bscan_lines, 1: result.moving.image.bscan_lines},
        ),
        "disc": None if volume else _disc_data(result),
    }


def _disc_data(result: "Result") -> dict[str, Any]:
    """What lets the script measure and doubt an outline as `measure_disc` does."""
    orientation = Orientation(result, scale.spacings_of(result))
    frame, turned = orientation.found()
    return {
        "degrees": measure.DEGREES.tolist(),
        "quadrants": measure.QUADRANTS,
        "quadrantOf": measure.QUADRANT_OF.tolist(),
        "curvePoints": measure.CURVE_POINTS,
        "maxClicks": measure.MAX_CLICKS,
        "doubleClick": measure.DOUBLE_CLICK,
        "pairTolerance": measure.PAIR_TOLERANCE_PX,
        "areaMm2": scale.AREA_MM2,
        "diameterMm": scale.DIAMETER_MM,
        "scalesAgree": scale.SCALES_AGREE,
        "frames": {each.name: {"on": each.on, "axes": each.axes.T.tolist()} for each in orientation.choices},
        "upright": frame.name,
        "turned": turned,
    }


def _scene_data(scene: Scene, result: "Result", pictures: list[Picture]) -> dict[str, Any]:
    """The scene's layers name their pictures by place in `pictures`, to which they are added."""

    def places(own: list[Picture]) -> list[int]:
        pictures.extend(picture for picture in own if picture not in pictures)
        return [pictures.index(picture) for picture in own]

    rulers = rulers_of({0: result.fixed, 1: result.moving}) if result.map.ndim == 2 else []

    def layer(side: Side, own: list[Picture], image: int = 1) -> dict[str, Any]:
        ruler = next((each for each in rulers if each.image == image), None)
        spacing = ruler.spacing_mm if ruler else scale.spacing_mm(side.geometry)
        return {
            "pictures": places(own),
            "edge": side.edge.round(2).tolist(),
            "size": side.geometry.size,
            "spacing": scale.pixel_sides(side.geometry, spacing),
            "calibrated": spacing is not None,
            "projection": ruler and ruler.projection and asdict(ruler.projection),
        }

    return {
        "name": scene.name,
        "fixed": layer(scene.fixed, scene.fixed.pictures(scene.focus), 0),
        "moving": layer(scene.moving, scene.moving_pictures),
        "unaligned": layer(scene.unaligned, [scene.unaligned.whole]),
        "aligned": {"pictures": places(scene.aligned_pictures()), "edge": scene.footprint.round(2).tolist()},
        "before": scene.before[:2].tolist(),
        "overlaps": scene.overlap is not None,
        "focus": scene.focus.tolist(),
        "map": map_table(scene),
        "grid": deformation_grid(scene, result.map),
    }
