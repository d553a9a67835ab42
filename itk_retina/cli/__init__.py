"""The `itk-retina` command. Each subcommand is a module with `configure(parser)` and `run(arguments)`."""

import argparse
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable, Sequence

from itk_retina import __version__
from itk_retina._util.log import say, showing_log
from itk_retina._util.memory import explained, reserve_blas

TRUSTED, BAD_INPUT, DOUBTFUL, INTERRUPTED, PIPE_CLOSED = 0, 2, 3, 130, 141

# Only the chosen command's module is imported.
COMMANDS = {
    "demo": "register a simulated SLO image to a bundled photograph, and make a montage",
    "register": "align two images and say whether to trust the result",
    "align": "align all images of one eye: visits, modalities, fields or frames",
    "sort": "group an unsorted folder by eye, and flag what is misfiled",
    "apply": "carry an image, a label map or points through a result",
    "disc": "outline the optic disc, carry it to the other image and measure it",
    "fovea": "find the fovea, the disc's centre and the side, or correct them for later commands",
    "lesions": "measure a lesion's area and growth over the visits of an aligned eye",
    "size": "measure a length in mm or an area in mm^2, also on an ultra-widefield image",
    "etdrs": "give a map's means in the nine ETDRS sectors about the fovea",
    "visual-field": "place the points of a perimetry on the images, and read the values there",
    "oct": "find the B-scan and A-scan of a point or region, or carry OCT thickness onto an image",
    "export": "write a result for elastix or 3D Slicer",
    "variates": "write a pair as images that look alike, for ANTs and other tools to register",
    "slicer": "print or install the 3D Slicer module and the SlicerElastix presets",
    "batch": "register a whole cohort, on all cores or on a cluster",
    "evaluate": "compare methods and standard toolkits against the truth, on your own pairs",
    "surface": "plot a measure over translation and rotation, and say how well it leads to the truth",
    "select-features": "choose FNMI's features for your own kind of pairs",
    "grade": "learn your grades from the review pages, and give them to new results",
    "metrics": "list the similarity measures and their options",
}


def escape_unprintable() -> None:
    """Print a name that the terminal's encoding lacks with escapes, as Python does on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def add_verbose(parser: argparse.ArgumentParser) -> None:
    """The option may stand before or after a command's name."""
    about = "show what the stages try and find"
    parser.add_argument("-v", "--verbose", action="store_true", default=argparse.SUPPRESS, help=about)


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` it runs the process's own command line, and takes the process to end with it."""
    if argv is not None:
        return exit_status(lambda: _run([str(word) for word in argv]))
    # What is imported lives to the end. Searching it for garbage, now and at exit, would be time lost.
    gc.disable()
    # The commands keep BLAS to one thread, and its others would spin on a core while it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return exit_status(lambda: _run(sys.argv[1:], imported=_collect_anew))
    finally:
        _collect_anew()


def _collect_anew() -> None:
    gc.freeze()
    gc.enable()


def exit_status(command: Callable[[], int]) -> int:
    """Run a command. What is no fault of the program ends it with one line, and no traceback."""
    escape_unprintable()
    try:
        status = command()
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except Exception as error:
        line = explained(error, "free some, ask for more, or crop or shrink the images")
        if line is None and isinstance(error, OSError) and error.filename:
            line = f"{error.filename}: {error.strerror}; check the path and its permissions"
        if line is None:
            raise
        say(line)
        return BAD_INPUT


def _run(argv: Sequence[str], imported: Callable[[], None] = lambda: None) -> int:
    parser = argparse.ArgumentParser(
        prog="itk-retina",
        description="Multimodal image registration for the eye. Research software, not a medical device.",
        epilog="Exit status: 0 for a trusted result, 3 for an uncertain or failed one, 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"itk-retina {__version__}")
    add_verbose(parser)
    chosen = next((word for word in argv if not word.startswith("-")), None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(
            name, help=purpose, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.configure(command)
            add_verbose(command)
    arguments = parser.parse_args(argv)
    imported()
    reserve_blas()
    with showing_log("verbose" in arguments):
        return arguments.run(arguments)
