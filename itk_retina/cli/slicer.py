"""Print the folder of the 3D Slicer module, or install it or the SlicerElastix presets.

Add the installed folder to Slicer's additional module paths. The module then runs in this Python
environment, so nothing has to be installed into Slicer's own.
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
