"""From a point or a region on any image to the OCT's B-scan and A-scan, and from the scan onto the image.

  itk-retina oct DIR --points '700,650;720,655'      the A-scan at each point; with -o, as a table
  itk-retina oct DIR --region lesion.png -o in.csv   the A-scans in a region
  itk-retina oct DIR --thickness -o map.tif          the map in micrometres; as .png, drawn on the image
  itk-retina oct DIR --values drusen.npy -o map.tif  any array of B-scans by A-scans
  itk-retina oct DIR --bscan 49 -o bscan.png         one B-scan

With --points or --region, --thickness and --values add each A-scan's value. Numbers count from 1.
A map keeps its numbers as .tif, .nrrd or .npy. The layers are those that the device segmented before the
export, such as ILM, RNFL, GCL, IPL, INL, OPL, ELM, PR1, PR2, RPE and BM.
Exit status: 0; 3 if the alignment is uncertain, or nothing asked for lies in the scan; 2 for bad input.
"""

import argparse
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina._util.log import say
from itk_retina._util.types import Array
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.typed_points import file_or_points
from itk_retina.error_field import rounded_up
from itk_retina.errors import InputError
from itk_retina.eye import eye_json
from itk_retina.eye.given_shapes import pixels_on
from itk_retina.eye.load import as_aligned
from itk_retina.eye.oct import OctScan, scan_among
from itk_retina.images.image import Image
from itk_retina.interop.points import read_points
from itk_retina.io import result_folder
from itk_retina.io.folder import placing
from itk_retina.io.followers import carrying
from itk_retina.io.images.heidelberg.thickness import BOTTOM, TOP
from itk_retina.io.images.write import LOSSY_SUFFIXES, write_image
from itk_retina.io.point_table import ERROR, PointTable
from itk_retina.io.points import PointSet
from itk_retina.io.tables import write_table
from itk_retina.report.bscans import draw_map

# So many points or stretches are printed. A table has them all.
_PRINTED = 50


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "images", metavar="DIR|SCAN", help="the folder of a result or an eye, or a scan alone"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--points", metavar="FILE", type=file_or_points, help="pixels: a table, or as '1,2;3,4'"
    )
    where.add_argument(
        "--region",
        metavar="FILE",
        type=file_or_points,
        help="a mask, GeoJSON, an ImageJ .roi or RoiSet.zip, or a polygon's corners as for --points",
    )
    where.add_argument("--bscan", metavar="NUMBER", type=int, help="write this B-scan's picture")
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--thickness",
        metavar="LAYER",
        nargs="*",
        help="between two of a Heidelberg file's layers (default: ILM BM)",
    )
    what.add_argument(
        "--values", metavar="FILE", help=".npy, .tif or another image, with a row for each B-scan"
    )
    parser.add_argument("--labels", action="store_true", help="keep the --values: do not interpolate")
    parser.add_argument(
        "--on", metavar="IMAGE", help="the image meant: its name or index (default: of two, the other)"
    )
    parser.add_argument("--scan", metavar="IMAGE", help="the scan meant, if there are several")
    parser.add_argument("-o", "--output", type=Path, help="its suffix chooses the format")
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    images = as_aligned(arguments.images)
    scan = scan_among(images, arguments.scan)
    on = scan.image if arguments.bscan is not None else scan.index_of(arguments.on)
    values, name = None, "oct_value"
    if arguments.thickness is not None:
        values, name = scan.thickness_um(*arguments.thickness), "thickness_um"
    elif arguments.values:
        values = scan.values(arguments.values, labels=arguments.labels)
    with _writing(images, arguments) as path:
        count, ascans = scan.shape
        print(f"{images.name(scan.image)}: {count} B-scan{'s' * (count > 1)} of {ascans} A-scans")
        if arguments.points is not None:
            found = _points(
                scan, images, on, arguments.points, {} if values is None else {name: values}, path
            )
        elif arguments.region is not None:
            found = _region(
                scan, images, on, arguments.region, {} if values is None else {name: values}, path
            )
        elif path and values is not None:
            found = _map(scan, images, on, values, arguments, path)
        else:
            assert path
            found = _bscan(scan, arguments.bscan, path)
    if arguments.output:
        print(f"Wrote {arguments.output}")
    if scan.status(on) != "ok":
        say(f"the alignment of {images.name(on)} with the scan is {scan.status(on)}; check it in the report")
    return TRUSTED if found and scan.status(on) == "ok" else DOUBTFUL


def _check(arguments: argparse.Namespace) -> None:
    is_table = arguments.points is not None or arguments.region is not None
    has_values = arguments.thickness is not None or arguments.values is not None
    if not is_table and has_values == (arguments.bscan is not None):
        raise InputError("give --points, --region, --thickness or --values, or else --bscan alone")
    if len(arguments.thickness or ()) not in (0, 2):
        raise InputError("--thickness: name two layers, as in --thickness ILM RNFL, or none")
    if arguments.labels and not arguments.values:
        raise InputError("--labels: is for --values; leave it out")
    if not (is_table or arguments.output):
        raise InputError("-o: name the file to write, such as map.tif or map.png")
    if is_table and arguments.output and arguments.output.suffix.lower() != ".csv":
        raise InputError(f"{arguments.output}: points and regions give a table; write a .csv file")
    if arguments.labels and not is_table and arguments.output.suffix.lower() in LOSSY_SUFFIXES:
        raise InputError(f"{arguments.output}: JPEG would change the labels; write .png or .nrrd")


def _writing(images: AlignedImages, arguments: argparse.Namespace) -> AbstractContextManager[Path | None]:
    if (output := arguments.output) is None:
        return nullcontext()
    if any(output.name in each.FOLDER.files_in(output.parent) for each in (result_folder, eye_json)):
        raise InputError(f"{output}: belongs to the alignment in that folder; choose another name")
    files = [each for each in (arguments.points, arguments.region, arguments.values) if isinstance(each, str)]
    inputs, home = [*files, *(each.path for each in images.sources)], Path(arguments.images)
    if images.placements or not images.between:
        return placing(output, inputs, overwrite=arguments.overwrite)
    home = home if home.is_dir() else home.parent
    return carrying(output, images.between(0, 1), home, inputs, overwrite=arguments.overwrite)


def _points(
    scan: OctScan, images: AlignedImages, on: int, given: Any, values: dict[str, Array], path: Path | None
) -> bool:
    """A table keeps its own columns."""
    read = read_points(given, images.sources[on].geometry) if isinstance(given, str) else None
    points = read or PointSet(pixels_on(given, images, on, least=1))
    found = scan.locate(given, on)
    at = found.bscan.compressed(), found.ascan.compressed()

    def cells(of_inside: Iterable[float]) -> list[str]:
        texts = map(_text, of_inside)
        return [next(texts) if inside else "" for inside in found.inside]

    columns = {
        "bscan": cells(at[0] + 1),
        "ascan": cells(at[1] + 1),
        "outside_scan": [str(int(not each)) for each in found.inside],
        "distance_px": cells(found.distance_px[found.inside].round(2)),
        ERROR: cells(rounded_up(found.error_px[found.inside])),
    } | {name: cells(each[at]) for name, each in values.items()}
    print(f"{found.inside.sum()} of {len(found.inside)} points on {images.name(on)} lie in the scan")
    for index, (x, y) in enumerate(points.points[:_PRINTED]):
        row = {name: each[index] or "missing" for name, each in columns.items()}
        said = "B-scan {bscan}, A-scan {ascan}, {distance_px} px away, error {error_px} px".format(**row)
        said += "".join(f", {name} {row[name]}" for name in values)
        print(f"  {x:g}, {y:g}: {said if found.inside[index] else 'outside the scan'}")
    if len(found.inside) > _PRINTED and not path:
        print("  ... for the rest, write a table with -o")
    if path:
        own = dict(zip("xy", ([*map(_text, axis)] for axis in points.points.T), strict=True))
        table = points.table or PointTable.of_columns(
            own | ({"label": [*points.labels]} if points.labels else {})
        )
        for name, each in columns.items():
            table = table.with_column(name, each)
        table.write(path)
    return bool(found.inside.any())


def _region(
    scan: OctScan, images: AlignedImages, on: int, given: Any, values: dict[str, Array], path: Path | None
) -> bool:
    found = scan.within(given, on)
    covered = f"{100 * found.covered:.4g}% of the region on {images.name(on)}"
    print(f"{covered} lies in the scan, and holds {found.mask.sum()} A-scans")
    if found.covered and not found.mask.any():
        print("  No B-scan passes through it. --points gives the nearest.")
    for bscan, first, last in found.runs[:_PRINTED]:
        print(f"  B-scan {bscan + 1}: A-scans {first + 1} to {last + 1}")
    if len(found.runs) > _PRINTED and not path:
        print("  ... for the rest, write a table with -o")
    if path:
        columns = [*(np.argwhere(found.mask) + 1).T, *scan.lines(on)[found.mask].round(3).T]
        columns += [each[found.mask].astype(float).round(6) for each in values.values()]
        write_table(
            path,
            ("bscan", "ascan", "x", "y", *values),
            zip(*(each.tolist() for each in columns), strict=True),
        )
    return bool(found.mask.any())


def _map(
    scan: OctScan, images: AlignedImages, on: int, values: Array, arguments: argparse.Namespace, path: Path
) -> bool:
    labels, suffix = arguments.labels or values.dtype == bool, path.suffix.lower()
    carried, source = scan.carry(values, on, labels=labels), images.sources[on]
    count = np.count_nonzero(np.nan_to_num(carried) if labels else np.isfinite(carried))
    print(f"{count:,} pixels of {images.name(on)} get a {'label' if labels else 'value'}")
    if suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, carried)
    elif suffix in (".png", *LOSSY_SUFFIXES) and not labels:
        layers = " to ".join(map(str.upper, arguments.thickness or (TOP, BOTTOM)))
        draw_map(path, carried, source, "" if arguments.values else f"{layers} (\N{MICRO SIGN}m)")
    else:
        write_image(Image(carried, source.geometry), path)
    return bool(count or (labels and not values.any()))


def _bscan(scan: OctScan, number: int, path: Path) -> bool:
    if not 1 <= number <= scan.shape[0]:
        raise InputError(f"--bscan is {number}: expected a number from 1 to {scan.shape[0]}")
    write_image(Image.from_array(scan.bscan(number - 1)), path)
    return True


def _text(value: float) -> str:
    return "" if np.isnan(value) else f"{float(value):.7g}"
