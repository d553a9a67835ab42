"""Installing the Slicer module and the SlicerElastix presets."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path

from itk_retina._util.atomic import write_text
from itk_retina.interop.export import FOLDER
from itk_retina.interop.slicer.presets import slicer_presets
from itk_retina.io.folder import Inputs, Writer

# Users add this folder to Slicer's settings, and the script in it runs `cli.slicer_run`.
MODULE = Path(str(files("itk_retina") / "data" / "slicer"))


def install_module(folder: Path, *, overwrite: bool = False) -> None:
    """Copy the module, with the path of this interpreter for it to run."""
    writers: dict[str, Writer] = {
        path.name: partial(shutil.copy, path) for path in sorted(MODULE.glob("ITKRetina.*"))
    }
    writers["interpreter.txt"] = partial(write_text, sys.executable + "\n")
    FOLDER.write(folder, writers, lambda _: {"to": "slicer module"}, Inputs(), overwrite=overwrite)


def install_presets(folder: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """SlicerElastix deletes a preset with its whole folder, so each gets one of its own."""
    for name, contents in slicer_presets().items():
        texts = {file: partial(write_text, text) for file, text in contents.items()}
        FOLDER.write(folder / name, texts, lambda _: {"to": "SlicerElastix"}, Inputs(), overwrite=overwrite)
        yield folder / name
