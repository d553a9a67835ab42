"""Write the canonical variates of a pair: images on which mean squares, correlation and demons work.

Each lies on its own image's grid, so a transform between the variates holds for the images. Writes
fixed_1.nrrd, moving_1.nrrd and so on, both masks, affine.tfm to start from, and the weights in variates.json.

  itk-retina variates FIXED MOVING -o DIR
  itk-retina variates T1.png PD.png --method intensity -o DIR

ANTs then takes one metric for each pair, with its weight from variates.json. On one line:

  antsRegistration -d 2 -o syn_ -r DIR/affine.tfm -x [DIR/fixed_mask.nrrd,DIR/moving_mask.nrrd]
      -m MeanSquares[DIR/fixed_1.nrrd,DIR/moving_1.nrrd,2.55]
      -m MeanSquares[DIR/fixed_2.nrrd,DIR/moving_2.nrrd,1.38] -t SyN[0.2,20,10] -c 20 -f 1 -s 0
"""

import argparse
from functools import partial
from pathlib import Path

from itk_retina._util.log import say
from itk_retina._util.types import PAIR_KEYS, SIDES
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.io.folder import Inputs, OutputFolder, Writer
from itk_retina.io.images.read import read_image
from itk_retina.io.images.write import write_image
from itk_retina.io.itk_transform import write_transform
from itk_retina.io.source import Source
from itk_retina.variates import COUNT, canonical_variates

FOLDER = OutputFolder("variates", "variates.json")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fixed", metavar="FIXED", help="an image")
    parser.add_argument("moving", metavar="MOVING", help="the image that is to be aligned to it")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write")
    add_overwrite(parser)
    parser.add_argument(
        "--count", type=int, default=COUNT, help=f"the most pairs to write (default: {COUNT})"
    )
    parser.add_argument("--method", help="as for `register`; intensity for 2D images that show no retina")
    parser.add_argument("--metric", help="fnmi, fmi or rmi, to mix that measure's variables alone")
    for side in SIDES:
        parser.add_argument(f"--{side}-mask", metavar="FILE", help=f"non-zero where {side.upper()} counts")
    parser.add_argument(
        "--as-2d", action="store_true", help="write volumes of one slice as 2D, for ANTs' SyN"
    )
    aligned = parser.add_argument_group(
        "where the variates are learnt (default: as `register` aligns the pair)"
    )
    aligned.add_argument("--alignment", metavar="PATH", help="a result or a transform file, taken as it is")
    aligned.add_argument("--start", metavar="PATH", help="a rough one, for `register` to refine")
    aligned.add_argument("--landmarks", metavar="FILE", help="a few matching pixels, likewise")


def run(arguments: argparse.Namespace) -> int:
    images = read_image(arguments.fixed), read_image(arguments.moving)
    files = {key: getattr(arguments, key) for key in ("alignment", *PAIR_KEYS)}
    choices = {key: getattr(arguments, key) for key in ("count", "method", "metric", "as_2d")}
    found = canonical_variates(images[0], images[1], **choices, **files)
    writers: dict[str, Writer] = {"affine.tfm": partial(write_transform, found.affine)}
    for side in SIDES:
        for name, image in [*enumerate(getattr(found, side), 1), ("mask", getattr(found, f"{side}_mask"))]:
            writers[f"{side}_{name}.nrrd"] = partial(write_image, image)
    status = found.result and found.result.status
    described = {"correlations": found.correlations, "weights": found.weights, "status": status}
    identities = [Source.of(image).identity for image in images]
    inputs = Inputs(identities, [arguments.fixed, arguments.moving, *files.values()])
    FOLDER.write(arguments.output, writers, lambda _: described, inputs, overwrite=arguments.overwrite)
    for number, (correlation, weight) in enumerate(zip(found.correlations, found.weights, strict=True), 1):
        print(f"Pair {number}: correlation {correlation:.2f}, weight {weight:.3g}")
    print(f"Wrote them to {arguments.output}")
    if found.affine.GetDimension() > images[0].geometry.ndim:
        say("they are volumes of one slice, which SyN leaves as they are; for ANTs, add --as-2d")
    if found.result is None or status == "ok":
        return TRUSTED
    say(f"the alignment that they were learnt on is {status}: {found.result.reason}")
    return DOUBTFUL
