"""Writing a file so that it is either whole or not there."""

import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from itk_retina._util.types import PathLike
from itk_retina.errors import InputError

# Marks the hidden folders that hold unfinished files; only a killed process leaves one behind.
UNFINISHED = ".unfinished-"
_HIDDEN_FOLDER = re.compile(re.escape(UNFINISHED) + r"[\w-]+[/\\]")
# HDF5 crashes the process if the disk fills under it, so there must be room for a transform's file.
HEADROOM_BYTES = 2**20


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to, which becomes `path` if the block succeeds.

    The temporary file has the final name, in a hidden folder beside `path`, since writers go by the suffix.
    Whatever else the block writes into that folder moves too, once all is written, and `path` itself last.
    Missing folders are made, and an `OSError` becomes an `InputError` that names `path`.
    """
    path = Path(path)
    try:
        make_folder(path.parent)
        with tempfile.TemporaryDirectory(prefix=_prefix(path), dir=path.parent) as folder:
            temporary = Path(folder, path.name)
            yield temporary
            for companion in set(Path(folder).iterdir()) - {temporary}:
                companion.replace(path.with_name(companion.name))
            temporary.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    except InputError as error:  # a writer's message must name the file that the user asked for
        if UNFINISHED in str(error):
            raise InputError(_HIDDEN_FOLDER.sub("", str(error))) from error
        raise


def unfinished(path: Path) -> list[Path]:
    """The hidden folders in which `path` is being written, or was when its process was killed."""
    return [*path.parent.glob(f"{_prefix(path)}*")]


def sweep(path: Path) -> None:
    """Remove what killed attempts at `path` left, and nothing that is on its way to another name."""
    for left in unfinished(path):
        shutil.rmtree(left, ignore_errors=True)


def _prefix(path: Path) -> str:
    return f"{UNFINISHED}{zlib.crc32(os.fsencode(path.name)):08x}-"


def make_folder(folder: Path) -> None:
    """Make the folder if it is missing, and raise an `OSError` unless there is room to write in it."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(prefix=UNFINISHED, dir=folder) as probe:
        probe.write(bytes(HEADROOM_BYTES))


def unwritable(path: Path, error: OSError) -> InputError:
    """The error to raise for a file or folder that could not be written."""
    cause = "a file stands where a folder should be" if isinstance(error, FileExistsError) else error.strerror
    return InputError(f"{path}: cannot be written ({cause or error}); make room or write elsewhere")


def write_text(text: str, path: PathLike) -> None:
    """As UTF-8, whole or not at all."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace", newline="")


def reserve(path: Path, size: int) -> None:
    """Raise an `OSError` now unless `size` bytes and a header fit: a C library may crash or print instead."""
    path.write_bytes(bytes(size + 2**16))
