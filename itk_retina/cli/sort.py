"""Group the images in a folder and its subfolders by eye, from their pixels alone, and write DIR/eyes.csv.

  itk-retina sort FOLDER -o DIR
  itk-retina batch DIR/eyes.csv -o ALIGNED

The table has the columns eye, path, side and flag. The side is the pixels' where no file or name gives one.
A flag says where an image's folder, name or stated laterality contradicts its group or its pixels, or why it
is in none. No image is moved or changed.

A name gives a side by OD, OS, R, L, RE, LE, right or left. Hidden files, notes, tables, outlines and
itk-retina's own results are passed over. A file of several images gets a row for each. When a folder is
sorted again, each eye keeps its id, and no id is given twice. If two eyes merge, the larger one's id stays.

Exit status: 0; 3 if a row is flagged for more than being a duplicate; 2 if no retinal image was found.
"""

import argparse
from pathlib import Path

from itk_retina.cli import BAD_INPUT, DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.eye.sorting.sort import filed, say_left_out
from itk_retina.eye.sorting.table import EYES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="FOLDER", nargs="+", help="or several folders, or files")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the table's folder")
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> int:
    rows = filed(arguments.paths, arguments.output, overwrite=arguments.overwrite, progress=None)
    say_left_out(rows)
    kept = [row for row in rows if row.eye]
    counts = {
        "Eyes": len({row.eye for row in kept}),
        "images": len(kept),
        "flagged": sum(bool(row.flags) for row in kept),
        "duplicates": sum(bool(row.duplicate_of) for row in kept),
        "left out": len(rows) - len(kept),
    }
    print(", ".join(f"{what}: {count}" for what, count in counts.items()))
    print(f"Wrote {arguments.output / EYES}")
    if not kept:
        return BAD_INPUT
    return DOUBTFUL if any(row.flags for row in rows) else TRUSTED
