"""What every reader shares: the file and the choice within it, the size limits, and silence."""

import math
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from itk_retina._util.types import PathLike
from itk_retina.errors import InputError

# Fifteen times an ultra-widefield photograph.
MAX_PIXELS = 250_000_000
# Four times the densest clinical OCT cube. It also bounds pixels times channels.
MAX_VOXELS = 1_000_000_000
# An hour of video.
MAX_PLANES = 100_000
# More choices than this would not fit a one-line message.
_CHOICES_SHOWN = 8

# Warning filters belong to the process, so threads take turns at changing them.
_PROCESS_STATE = threading.RLock()


@dataclass(frozen=True)
class Request:
    """A file or a DICOM folder, and the user's choice among its images.

    `first_release` is for a result that it saved, whose map is in the pixels that it read: a DICOM image as
    it is stored, the first image of a file that it did not know to hold several, and a mean of frames that
    were not aligned. Messages call the file `named`, where the path is not the one that the user typed.
    """

    path: Path
    part: str | None = None
    first_release: bool = False
    named: Path | None = None

    @classmethod
    def parse(cls, given: PathLike, part: str | int | None = None) -> "Request":
        """Split ``path#part``, unless a file really has that name."""
        path = Path(given)
        name, _, chosen = path.name.rpartition("#")
        if part is None and name and not os.path.exists(path) and os.path.exists(path.with_name(name)):  # noqa: PTH110 (Path's raises on a long name)
            path, part = path.with_name(name), chosen or None
        return cls(path, None if part is None else str(part).strip().lower().replace("lizer", "liser"))

    def error(self, what: str) -> InputError:
        """An error to raise, which names the file."""
        return InputError(f"{self.named or self.path}: {what}")

    def damaged(self, kind: str) -> InputError:
        return self.error(f"this {kind} file is cut off or damaged; copy or export it again")

    def check_size(self, size: Sequence[int], channels: int = 1) -> None:
        """Refuse an image by the size that its header states, as x, y[, z]."""
        stated = " x ".join(map(str, size[:2] if math.prod(size[2:]) == 1 else size))
        if min(size) < 1:
            raise self.error(f"holds no pixels (its size is {stated})")
        if math.prod(size[:2]) > MAX_PIXELS:
            raise self.error(
                f"{stated} is past the limit of {MAX_PIXELS // 10**6} megapixels; crop or shrink it"
            )
        if math.prod(size) * channels > MAX_VOXELS:
            raise self.error(f"{stated} is past the limit of {MAX_VOXELS:,} values; crop or shrink it")

    def choose(self, choices: Mapping[str, str], default: str | None = None) -> str:
        """The user's choice among `choices`, which map each part to a description or to nothing."""
        chosen = (
            self.part or default or (next(iter(choices)) if len(choices) == 1 or self.first_release else None)
        )
        if chosen is not None and chosen in choices:
            return chosen
        shown = [f"#{part} ({about})" if about else f"#{part}" for part, about in choices.items()]
        if len(shown) > _CHOICES_SHOWN:
            shown[_CHOICES_SHOWN - 3 : -3] = ["..."]
        problem = f"has no part {self.part!r}" if self.part else "holds several images"
        raise self.error(f"{problem}; choose by adding one of these to its name: {', '.join(shown)}")

    def choose_only_image(self) -> None:
        """Refuse a choice that a file of one image cannot meet."""
        self.choose({"1": "its only image"})

    @contextmanager
    def decoding(self, kind: str) -> Iterator[None]:
        """Turn whatever a decoder raises into our error, without its words: they can quote metadata."""
        try:
            yield
        except InputError:
            raise
        except MemoryError as error:
            raise self.error("does not fit in the free memory; crop or shrink it") from error
        except Exception:
            raise self.damaged(kind) from None


@contextmanager
def no_warnings() -> Iterator[None]:
    """Drop a library's warnings about metadata, which we do not use and which can quote a patient's name."""
    with _PROCESS_STATE, warnings.catch_warnings(action="ignore"):
        yield
