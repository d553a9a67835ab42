"""Print the folder of the 3D Slicer module, or install it or the SlicerElastix presets.

Add the installed folder to Slicer's additional module paths. The module then runs in this Python
environment, so nothing has to be installed into Slicer's own.
"""

import argparse
import shutil
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path

from itk_retina.cli import TRUSTED
from itk_retina.files.export import FOLDER
from itk_retina.files.folder import Writer, write_text
from itk_retina.toolkits import parameter_maps

MODULE = Path(str(files("itk_retina") / "data" / "slicer"))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--install", metavar="DIR", type=Path, help="copy the module into this folder")
    parser.add_argument(
        "--presets", metavar="DIR", type=Path, help="write the presets into SlicerElastix's user folder"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.install:
        writers: dict[str, Writer] = {
            path.name: partial(shutil.copy, path) for path in sorted(MODULE.glob("ITKRetina.*"))
        }
        writers["interpreter.txt"] = partial(write_text, sys.executable + "\n")
        FOLDER.write(arguments.install, writers, lambda _: {"to": "slicer module"})
        print(f"Add {arguments.install.resolve()} to Slicer's additional module paths, and restart Slicer.")
    if arguments.presets:
        # SlicerElastix deletes a preset with its whole folder, so each has one of its own.
        for name, contents in parameter_maps.slicer_presets().items():
            texts = {file: partial(write_text, text) for file, text in contents.items()}
            FOLDER.write(arguments.presets / name, texts, lambda _: {"to": "SlicerElastix"})
            print(f"Wrote {arguments.presets / name}")
    if not arguments.install and not arguments.presets:
        print(MODULE)
    return TRUSTED
