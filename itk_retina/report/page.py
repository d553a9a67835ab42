"""report.html: one offline page to review a result."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina import __version__
from itk_retina.anatomy.disc.measure import (
    CURVE_POINTS,
    DEGREES,
    DOUBLE_CLICK,
    MAX_CLICKS,
    QUADRANT_OF,
    QUADRANTS,
)
from itk_retina.io.images.write import default_suffix
from itk_retina.io.source import Source
from itk_retina.report.document import render
from itk_retina.report.error_layer import ErrorLayer
from itk_retina.report.grades import grades_of, stamp_of
from itk_retina.report.pictures import Picture, as_urls
from itk_retina.report.scene import Scene, Side
from itk_retina.report.slices import method_of, scenes_of
from itk_retina.report.tables import deformation_grid, map_table

if TYPE_CHECKING:
    from itk_retina.result import Result

# For the pictures and the map's tables. With the script, this keeps any report under 3 MB.
DATA_BYTES = 2_800_000
HEADLINES = {"ok": "OK", "uncertain": "Uncertain", "failed": "Failed"}
_SCRIPTS = (
    "document",
    "grades",
    "plane",
    "layers",
    "pane",
    "views",
    "tsnit",
    "outline",
    "landmarks",
    "pointer",
    "own_grade",
    "main",
)


def write_report(result: "Result", path: Path) -> None:
    path.write_text(report_html(result), encoding="utf-8", errors="replace", newline="")


def report_html(result: "Result") -> str:
    return render(
        "report/assets/report.html",
        "report/assets/report.css",
        [f"report/assets/{name}.js" for name in _SCRIPTS],
        status=result.status,
        headline=HEADLINES[result.status],
        confidence=f"{result.confidence:.2f}",
        reason=result.reason,
        fixed=name_of(result.fixed, "fixed"),
        moving=name_of(result.moving, "moving"),
        facts=_facts(result),
        grades=grades_of(volume=result.map.ndim == 3),
        command=_command(result),
        version=__version__,
        data=_data(result),
    )


def name_of(source: Source, side: str) -> str:
    """The file's name without its folders. An image from memory has the name that `save` gives it."""
    return source.name or side + default_suffix(source.image)


def _facts(result: "Result") -> list[tuple[str, str]]:
    errors = result.error_summary
    facts = [
        ("Typical error (95%)", errors.typical),
        ("Worst error (95%)", errors.worst),
        ("Overlap supported", f"{errors.supported_fraction:.0%}"),
    ]
    facts += [
        (
            name.replace("_", " ").replace("windows", "regions").capitalize(),
            f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}",
        )
        for name, value in result.verdict.figures.items()
    ]
    facts += [
        ("Method, map", f"{method_of(result)}, {result.model}"),
        ("Moving px per fixed px", f"{result.map.scale:.3g}"),
    ]
    for side, source in (("Fixed", result.fixed), ("Moving", result.moving)):
        size = " \N{MULTIPLICATION SIGN} ".join(map(str, source.geometry.size))
        facts.append((f"{side} image", size + (f", {source.eye} eye" if source.eye else "")))
    return facts


def _command(result: "Result") -> str:
    """What starts from downloaded landmarks. Images in two folders get a word for the user to replace."""
    sides = {"fixed": result.fixed, "moving": result.moving}
    apart = len({source.path and source.path.parent for source in sides.values()}) > 1
    names = []
    for side, source in sides.items():
        name = name_of(source, side)
        folder = f"{side.upper()}_FOLDER/" if apart else "./" * name.startswith("-")
        names.append(folder + shlex.quote(name))
    return f"itk-retina register {' '.join(names)} --landmarks landmarks.csv -o realigned"


def _data(result: "Result") -> dict[str, Any]:
    pictures: list[Picture] = []
    errors = ErrorLayer(result)
    scenes = [
        _scene_data(scene, result, pictures) | {"errors": errors.cells(scene)} for scene in scenes_of(result)
    ]
    urls = as_urls(
        [picture.pixels for picture in pictures], max(DATA_BYTES - len(str(scenes)), DATA_BYTES // 2)
    )
    volume = result.map.ndim == 3
    return {
        "status": result.status,
        "stamp": stamp_of(result),
        "volume": volume,
        "eyes": sorted({source.eye for source in (result.fixed, result.moving) if source.eye}),
        "windows": [] if volume else [[w.x, w.y, w.width, w.agrees] for w in result.verdict.windows],
        "errorClasses": errors.legend,
        "scenes": scenes,
        "pictures": [
            {"url": url, "box": picture.box.tolist()} for url, picture in zip(urls, pictures, strict=True)
        ],
        "disc": {
            "degrees": DEGREES.tolist(),
            "quadrants": QUADRANTS,
            "quadrantOf": QUADRANT_OF.tolist(),
            "curvePoints": CURVE_POINTS,
            "maxClicks": MAX_CLICKS,
            "doubleClick": DOUBLE_CLICK,
        },
    }


def _scene_data(scene: Scene, result: "Result", pictures: list[Picture]) -> dict[str, Any]:
    """The scene's layers name their pictures by place in `pictures`, to which they are added."""

    def places(own: list[Picture]) -> list[int]:
        pictures.extend(picture for picture in own if picture not in pictures)
        return [pictures.index(picture) for picture in own]

    def layer(side: Side, own: list[Picture]) -> dict[str, Any]:
        return {
            "pictures": places(own),
            "edge": side.edge.round(2).tolist(),
            "size": side.geometry.size,
            "spacing": side.geometry.spacing,
            "calibrated": side.geometry.calibrated,
        }

    return {
        "name": scene.name,
        "fixed": layer(scene.fixed, scene.fixed.pictures(scene.focus)),
        "moving": layer(scene.moving, scene.moving_pictures),
        "unaligned": layer(scene.unaligned, [scene.unaligned.whole]),
        "aligned": {"pictures": places(scene.aligned_pictures()), "edge": scene.footprint.round(2).tolist()},
        "before": scene.before[:2].tolist(),
        "overlaps": scene.overlap is not None,
        "focus": scene.focus.tolist(),
        "map": map_table(scene),
        "grid": deformation_grid(scene, result.map),
    }
