"""The frames of a DICOM film, read one at a time."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from itk_retina._util.types import Array
from itk_retina.io.images.dicom.file import DicomFile
from itk_retina.io.images.dicom.frame import Frame
from itk_retina.io.images.dicom.pixels import displayed, rescaled
from itk_retina.io.images.dicom.stacks import Stack

# The groups of the attributes that describe pixels, and how to show them.
_GROUPS = (0x0028, 0x2050)
_UNDEFINED_LENGTH = 0xFFFFFFFF


class Film:
    """A file of several frames. One whose frames cannot be found by their number is decoded whole, once."""

    def __init__(self, file: DicomFile) -> None:
        self._file = file

    def pixels(self, frame: Frame) -> Array:
        if self._reader is None:
            return rescaled(self._whole[frame.index, None].copy(), [frame])[0]
        from pydicom import Dataset

        file, own = self._file, Dataset()
        for element in deepcopy(self._description):
            own.add(element)
        own.file_meta = deepcopy(file.header.file_meta)
        own.set_original_encoding(*file.header.original_encoding)
        with file.path.open("rb") as opened:
            own.PixelData = self._reader(opened, frame.index)
        return rescaled(displayed(_OneFrame(file.path, file.request, file.called, own)), [frame])[0]

    @cached_property
    def _whole(self) -> Array:
        return displayed(self._file)

    @cached_property
    def _description(self) -> list[Any]:
        elements = (each for group in _GROUPS for each in self._file.header.group_dataset(group))
        return [each for each in elements if each.keyword != "NumberOfFrames"]

    @cached_property
    def _reader(self) -> Callable[[Any, int], bytes] | None:
        """From the open file and a frame's index to the pixel data of a file of that frame alone."""
        from pydicom import encaps, uid

        file, count = self._file, self._file.frame_count
        with suppress(Exception), file.path.open("rb") as opened:
            is_packed = file.header.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian
            if is_packed or opened.read(132)[128:] != b"DICM" or not self._description:
                return None
            data = file.read(defer_size=1).get_item("PixelData", keep_deferred=True)
            opened.seek(start := data.value_tell)
            if data.length == _UNDEFINED_LENGTH:
                encaps.parse_basic_offsets(opened)
                fragments = encaps.parse_fragments(opened)[1]

                def compressed(opened: Any, index: int) -> bytes:
                    if len(fragments) != count:
                        opened.seek(start)
                        return encaps.encapsulate([encaps.get_frame(opened, index, number_of_frames=count)])
                    opened.seek(fragments[index])
                    return encaps.encapsulate([next(encaps.generate_fragments(opened))])

                return compressed if len(fragments) >= count else None
            length = file.size[0] * file.size[1] * file.header.SamplesPerPixel * file.header.BitsAllocated / 8
            is_plain = length % 2 == 0 or (length % 1 == 0 and file.header.original_encoding[1])

            def plain(opened: Any, index: int) -> bytes:
                opened.seek(start + index * int(length))
                return bytes(opened.read(int(length)))

            fits = 0 <= data.length - count * length <= 1 and start + data.length <= file.path.stat().st_size
            return plain if is_plain and fits else None
        return None


@dataclass(frozen=True, eq=False)
class _OneFrame(DicomFile):
    dataset: Any = None
    is_whole = True

    def read(self, **options: Any) -> Any:
        return self.dataset


def times_of(stack: Stack) -> list[float | None]:
    """Each frame's seconds since the first (PS3.3 C.7.6.5)."""
    first = stack[0]
    if (steps := first.numbers("FrameTimeVector", len(stack))) is not None and len(stack) > 1:
        return [float(each - steps[0]) / 1000 for each in accumulate(steps)]
    step = first.number("FrameTime") / 1000 or 1 / (first.number("CineRate") or -1)
    return [index * step if step > 0 and len(stack) > 1 else None for index in range(len(stack))]
