"""Print the folder of the 3D Slicer module, or install it or the SlicerElastix presets.

Add the installed folder to Slicer's additional module paths. The module then runs in this Python
environment, so nothing has to be installed into Slicer's own.

SlicerElastix keeps user presets in the folder Elastix, beside Slicer's settings file. The retinal presets
start with the images' centres together. The portal presets start where the images lie, so two slices must
be in one plane. The similarity presets need elastix 5.1, and the others 5.0.1.

If a preset stops with "Too many samples map outside moving image buffer", the slice is thinner than a
pixel is wide: raise its third spacing in the Volumes module. For an oblique slice, use the module.
"""

import argparse
from pathlib import Path

from itk_retina.cli import TRUSTED
from itk_retina.cli.options import add_overwrite
from itk_retina.interop.slicer.install import MODULE, install_module, install_presets


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--install", metavar="DIR", type=Path, help="copy the module into this folder")
    parser.add_argument(
        "--presets", metavar="DIR", type=Path, help="write the presets into SlicerElastix's user folder"
    )
    add_overwrite(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.install:
        install_module(arguments.install, overwrite=arguments.overwrite)
        print(f"Add {arguments.install.resolve()} to Slicer's additional module paths, and restart Slicer.")
    if arguments.presets:
        for folder in install_presets(arguments.presets, overwrite=arguments.overwrite):
            print(f"Wrote {folder}")
    if not arguments.install and not arguments.presets:
        print(MODULE)
    return TRUSTED
