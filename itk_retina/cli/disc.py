"""Outline the optic disc, carry it to the other image, and measure it on both.

Without --outline the disc is found in the photograph. Writes tables, Slicer curves, masks and the TSNIT plot,
also when the registration or the disc is doubtful.

Writes to DIR/disc:

  measurements.csv   for each image: the centre, the area, the mean radius and the quadrants
  radii.csv          the 36 radii, from temporal through superior, nasal and inferior
  comparison.csv     with --compare: the differences, overall and by quadrant
  outline.csv        the curve on both images, which report.html can open for editing
  *_mask.png         the pixels inside it, and *_outline.mrk.json for Slicer
  tsnit.svg          the plot
  disc.json          all of the figures; only this if no disc was found

A mask is a .nrrd file if its image has a physical geometry. A second outline has the same curves and masks,
with second_ in their names. An outline that was typed as pixels is saved as drawn_outline.csv before a new
map would lose it; give that as --outline, with --on.
"""

import argparse
import textwrap
from pathlib import Path

from itk_retina._util.types import SIDES
from itk_retina.anatomy.disc.carry import Outlined
from itk_retina.anatomy.disc.folder import summary
from itk_retina.anatomy.disc.measured import MeasuredDisc, measure_disc
from itk_retina.anatomy.disc.upright import UPRIGHTS
from itk_retina.cli.measuring import save_and_print
from itk_retina.cli.options import add_overwrite
from itk_retina.cli.typed_points import file_or_points

_OPTIONS = (
    "outline",
    "on",
    "compare",
    "compare_on",
    "eye",
    "upright",
    "fixed_spacing_mm",
    "moving_spacing_mm",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="DIR", type=Path, help="the folder that `register` wrote")
    parser.add_argument("-o", "--output", metavar="DIR2", type=Path, help="default: DIR/disc")
    add_overwrite(parser)
    parser.add_argument("--eye", help="left or right (OS or OD); needed only if the images leave it open")
    parser.add_argument(
        "--upright",
        choices=UPRIGHTS,
        metavar="IMAGE",
        help="the one with superior at its top, as stored, by its direction matrix, or once rotated "
        "clockwise: %(choices)s",
    )
    parser.add_argument(
        "--outline",
        metavar="FILE",
        type=file_or_points,
        help='the report\'s download, a table of x, y, a Slicer closed curve, or pixels as "x,y;x,y;x,y"',
    )
    parser.add_argument("--on", choices=SIDES, help="the image that it lies on, if it could be either")
    parser.add_argument(
        "--compare", metavar="FILE", type=file_or_points, help="a second outline, to compare with the first"
    )
    parser.add_argument("--compare-on", choices=SIDES, help="the image that the second lies on")
    for side in SIDES:
        parser.add_argument(
            f"--{side}-spacing-mm",
            metavar="MM",
            help=f"the size of a {side} pixel: 0.0114, or XxY if not square",
        )
    parser.add_argument("--json", action="store_true", help="print all the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    measured = measure_disc(arguments.result, **{name: getattr(arguments, name) for name in _OPTIONS})
    return save_and_print(measured, arguments, arguments.result, "disc", summary, _print)


def _print(measured: MeasuredDisc) -> None:
    disc, on = measured.disc, f"the {measured.outlined_on} image"
    source = f"outline given on {on}"
    if disc:
        source = (
            f"disc found on {on} with confidence {disc.confidence:.2f}" if disc.found else "no disc found"
        )
    print(f"{measured.status.upper()} ({measured.eye} eye, {source})")
    for note in measured.notes:
        print(textwrap.fill(note, 100))
    columns = [{"": f"{side} image", **_cells(each)} for side, each in measured.sides.items()]
    for name in columns[0] if columns else ():
        print(f"{name:<22}" + "".join(f"{column[name]:>22}" for column in columns))


def _cells(outlined: Outlined) -> dict[str, str]:
    measurement, comparison = outlined.measurement, outlined.comparison

    def shown(value: float) -> str:
        return f"{value:.3f} mm" if measurement.unit == "mm" else f"{value:.1f} px"

    cells = {"Area": f"{shown(measurement.area)}^2", "Mean radius": shown(measurement.mean_radius)}
    cells |= {f"  {name}": shown(radius) for name, radius in measurement.quadrants.items()}
    if comparison:
        cells["Second outline's area"] = f"{shown(comparison.other.area)}^2"
        for region, absolute in comparison.absolute.items():
            cells[f"Difference, {region}"] = f"{shown(absolute)} ({comparison.percent[region]:.2f}%)"
    return cells
