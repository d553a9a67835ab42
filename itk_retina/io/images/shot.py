"""One of the images of a file that holds several."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from itk_retina.images.image import Image


@dataclass(frozen=True, eq=False)
class Shot:
    """Attributes:
    part: its name after the file's "#".
    read: decodes it, and no more of the file than that.
    time_s: since the first frame, if the file says.
    run: names the frames that belong together, such as one channel's, in a file with several such sets.
    file: the one that holds it, within a DICOM folder.
    """

    part: str | None
    read: Callable[[], Image]
    time_s: float | None = None
    run: str = ""
    file: Path | None = None
