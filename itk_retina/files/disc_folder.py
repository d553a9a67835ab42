"""A measured disc as a folder of tables, curves, masks and the TSNIT plot."""

import json
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from itk_retina.disc.carry import Carried, Outlined
from itk_retina.disc.measure import CURVE_POINTS, DEGREES, QUADRANT_OF, QUADRANTS, fill
from itk_retina.errors import InputError
from itk_retina.files.disc_plot import tsnit_svg
from itk_retina.files.folder import Listed, Writer, write_text
from itk_retina.files.points import PointSet, write_landmarks, write_points
from itk_retina.files.tables import write_table
from itk_retina.images.image import Image
from itk_retina.images.source import checksum_of
from itk_retina.images.write import default_suffix, write_image

SUMMARY = "disc.json"
FOLDER = Listed("disc measurement", SUMMARY)
# Few enough to edit in Slicer, and enough to keep the shape.
CONTROL_POINTS = 36


def save(carried: Carried, folder: Path, inputs: Collection[Path]) -> list[Path]:
    """Replace an earlier measurement in `folder`, unless one of its files was edited or is among `inputs`."""
    _check_replaceable(folder, inputs)
    writers = _writers(carried) if carried.sides else {}

    def describe(ready: Path) -> dict[str, Any]:
        return summary(carried) | {"checksums": {name: checksum_of(ready / name) for name in writers}}

    return FOLDER.write(folder, writers, describe)


def summary(carried: Carried) -> dict[str, Any]:
    """All the figures, as disc.json and `--json` give them."""
    disc = carried.disc
    return {
        "status": carried.status,
        "notes": list(carried.notes),
        "eye": carried.eye,
        "outlined_on": carried.outlined_on,
        "registration": {
            "status": carried.registration.status,
            "confidence": carried.registration.confidence,
        },
        "disc": disc and {"status": disc.status, "confidence": disc.confidence, "reason": disc.reason},
        "degrees": DEGREES.tolist(),
        **{side: _figures(outlined) for side, outlined in carried.sides.items()},
    }


def _figures(outlined: Outlined) -> dict[str, Any]:
    measurement, comparison = outlined.measurement, outlined.comparison
    return {
        "unit": measurement.unit,
        "centre_px": measurement.centre,
        "area": measurement.area,
        "mean_radius": measurement.mean_radius,
        "quadrants": measurement.quadrants,
        "radii": measurement.radii.tolist(),
        "comparison": comparison
        and {
            "area": comparison.other.area,
            "radii": comparison.other.radii.tolist(),
            "absolute": comparison.absolute,
            "percent": comparison.percent,
        },
    }


def _check_replaceable(folder: Path, inputs: Collection[Path]) -> None:
    if not (folder / SUMMARY).exists():
        return
    try:
        checksums = dict(json.loads((folder / SUMMARY).read_bytes())["checksums"])
        kept = [folder / name for name in checksums if Path(name).name == name and (folder / name).is_file()]
        edited = [path for path in kept if checksum_of(path) != checksums[path.name]]
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{folder}: holds files that are no disc measurement; choose another folder"
        ) from error
    for path in kept:
        if path in edited or path.resolve() in inputs:
            problem = "was changed after it was written" if path in edited else "is one of the inputs"
            raise InputError(f"{path}: {problem} and would be replaced; move it or choose another folder")


def _writers(carried: Carried) -> dict[str, Writer]:
    tables = {"measurements.csv": _measurements(carried), "radii.csv": _radii(carried)}
    curves = {"outline": {side: each.outline for side, each in carried.sides.items()}}
    if second := {side: each.second for side, each in carried.sides.items() if each.second is not None}:
        tables["comparison.csv"], curves["second_outline"] = _comparison(carried), second
    writers: dict[str, Writer] = {name: partial(_write_rows, rows) for name, rows in tables.items()}
    writers["tsnit.svg"] = partial(write_text, tsnit_svg(carried))
    for name, on_both in curves.items():
        writers[f"{name}.csv"] = partial(write_landmarks, fixed=on_both["fixed"], moving=on_both["moving"])
        for side, curve in on_both.items():
            geometry = getattr(carried.registration, side).geometry
            controls = PointSet(curve[:: CURVE_POINTS // CONTROL_POINTS], closed=True)
            writers[f"{side}_{name}.mrk.json"] = partial(write_points, points=controls, geometry=geometry)
            mask = Image(fill(curve, geometry.shape), geometry)
            writers[f"{side}_{name.replace('outline', 'mask')}{default_suffix(mask)}"] = partial(
                write_image, mask
            )
    return writers


def _write_rows(rows: list[dict[str, Any]], path: Path) -> None:
    cells = [[round(cell, 6) if isinstance(cell, float) else cell for cell in row.values()] for row in rows]
    write_table(path, [*rows[0]], cells)


def _heads(carried: Carried) -> list[tuple[dict[str, Any], Outlined]]:
    """Each image's first cells, which every row repeats so that tables can be joined without losing them."""
    return [
        ({"image": side, "status": carried.status, "eye": carried.eye, "unit": each.measurement.unit}, each)
        for side, each in carried.sides.items()
    ]


def _measurements(carried: Carried) -> list[dict[str, Any]]:
    return [
        head
        | dict(zip(("centre_x_px", "centre_y_px"), each.measurement.centre, strict=True))
        | {"area": each.measurement.area, "mean_radius": each.measurement.mean_radius}
        | each.measurement.quadrants
        for head, each in _heads(carried)
    ]


def _radii(carried: Carried) -> list[dict[str, Any]]:
    rows = []
    for head, each in _heads(carried):
        columns = {"degrees": DEGREES, "radius": each.measurement.radii}
        if each.comparison:
            columns |= {
                "second_radius": each.comparison.other.radii,
                "difference": each.comparison.differences,
            }
        for ray, quadrant in enumerate(QUADRANT_OF):
            cells = {name: values[ray].item() for name, values in columns.items()}
            rows.append(head | {"quadrant": QUADRANTS[quadrant]} | cells)
    return rows


def _comparison(carried: Carried) -> list[dict[str, Any]]:
    return [
        head | {"region": region, "absolute": absolute, "percent": each.comparison.percent[region]}
        for head, each in _heads(carried)
        if each.comparison
        for region, absolute in each.comparison.absolute.items()
    ]
