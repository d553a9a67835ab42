"""One DICOM file: its header, whether it is whole, and what to say if it cannot be read."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from itk_retina.errors import InputError
from itk_retina.io.images.dicom.attributes import as_numbers, items_of, standard_name, value_of
from itk_retina.io.images.request import Request

HEAD_BYTES = 132
_MARK = b"DICM"
# A first tag of group 2 or 8: little endian with or without its value representation, or big endian.
_FIRST_TAG = re.compile(
    rb"(DICM)?([\x02\x08]\0[\0-\x18]\0([A-Z]{2}|.\0\0\0)|\0\x08\0[\0-\x18][A-Z]{2})", re.S
)
_SEQUENCE_ENDS = (b"\xfe\xff\xdd\xe0\0\0\0\0", b"\xff\xfe\xe0\xdd\0\0\0\0")

logging.getLogger("pydicom").addHandler(logging.NullHandler())


def is_dicom(head: bytes) -> bool:
    """By a file's first `HEAD_BYTES`: the mark after the preamble, or else the first tag."""
    return head[128:132] == _MARK or _FIRST_TAG.match(head) is not None


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file that the user gave, or one in a folder that the user gave.

    Attributes:
        request: what the user typed, which alone is named in messages.
        called: what messages call this file.
    """

    path: Path
    request: Request
    called: str = "this DICOM file"

    def error(self, what: str) -> InputError:
        """An error whose sentence starts with this file."""
        return self.request.error(f"{self.called} {what}")

    def damaged(self) -> InputError:
        return self.error("is cut off or damaged; copy or export it again")

    def refusal(self, cause: str) -> InputError:
        """The error for this cause, unless it is only a sign that the file is cut off."""
        return self.error(cause) if self.is_whole else self.damaged()

    @contextmanager
    def failing_as(self, cause: str) -> Iterator[None]:
        """Give this cause for whatever a library raises, whose own words can quote metadata."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception:
            raise self.refusal(cause) from None

    def read(self, **options: Any) -> Any:
        """The dataset; the options are pydicom's."""
        import pydicom

        with self.path.open("rb") as file:
            lacks_preamble = file.read(len(_MARK)) == _MARK and file.read(HEAD_BYTES)[124:128] != _MARK
            file.seek(0)
            source = io.BytesIO(bytes(128) + file.read()) if lacks_preamble else file
            return pydicom.dcmread(source, force=True, **options)

    @cached_property
    def header(self) -> Any:
        """Everything but the pixels."""
        try:
            return self.read(stop_before_pixels=True)
        except MemoryError:
            raise
        except Exception:
            raise self.damaged() from None

    @cached_property
    def is_whole(self) -> bool:
        """Whether the file holds all of its last element."""
        try:
            dataset = self.read()
            last = dataset.get_item(list(dataset.keys())[-1])
        except Exception:
            return False
        with self.path.open("rb") as file:
            size = file.seek(-8, io.SEEK_END) + 8
            if file.read() in _SEQUENCE_ENDS:
                return True
        if not last.is_raw:  # an empty one, or a sequence that ends before the file does
            return bool(last.file_tell == size)
        # pydicom passes over a last few bytes that are too short for an element's header.
        return len(last.value or b"") == last.length and not 0 < size - last.value_tell - last.length < 8

    @cached_property
    def kind(self) -> str | None:
        """The standard's name for its SOP class."""
        stated = value_of(self.header, "SOPClassUID")
        return standard_name(stated or value_of(self.header.file_meta, "MediaStorageSOPClassUID"))

    @cached_property
    def size(self) -> tuple[int, ...]:
        """As x, y; empty if the file holds no image."""
        size = [as_numbers(value_of(self.header, keyword)) for keyword in ("Columns", "Rows")]
        return tuple(int(each[0]) for each in size) if all(map(len, size)) else ()

    @cached_property
    def frame_count(self) -> int:
        stated = as_numbers(value_of(self.header, "NumberOfFrames"))
        return max(int(stated[0]), 1) if len(stated) else 1

    @cached_property
    def own_groups(self) -> list[Any]:
        """Each frame's functional groups."""
        return items_of(self.header, "PerFrameFunctionalGroupsSequence")

    @cached_property
    def common_holders(self) -> dict[int, Any]:
        """For each tag that applies to all frames, the dataset that holds it."""
        shared = items_of(self.header, "SharedFunctionalGroupsSequence")
        return dict.fromkeys(map(int, self.header.keys()), self.header) | holders_in(shared)


def holders_in(groups: list[Any]) -> dict[int, Any]:
    """For each tag with a value in these functional groups or their macros, the dataset that holds it."""
    holders: dict[int, Any] = {}
    for group in groups:
        # Vendors' private macros repeat public tags with other values.
        macros = [
            item for tag in list(group.keys()) if not tag.is_private for item in items_of(group, tag)[:1]
        ]
        for holder in (*macros, group):
            stated = (tag for tag in holder.keys() if holder.get_item(tag, keep_deferred=True).value)  # noqa: SIM118 (iterating over a dataset parses it)
            holders = dict.fromkeys(map(int, stated), holder) | holders
    return holders
