"""What the stages try and find, on the standard error stream."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("itk_retina")


def say(line: str) -> None:
    """Tell the user something that the return value or the files do not show."""
    print(f"itk-retina: {line}", file=sys.stderr)


@contextmanager
def showing_log(shown: bool, prefix: str = "") -> Iterator[None]:
    """Print the package's log within the block, if `shown`. For the command and its workers."""
    handler, level = logging.StreamHandler(), LOGGER.level
    handler.setFormatter(logging.Formatter(prefix + "%(relativeCreated)6.0f ms  %(message)s"))
    if shown:
        LOGGER.addHandler(handler)
        LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
