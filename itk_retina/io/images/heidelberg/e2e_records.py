"""The container of an .e2e file: directories of records, each of a type and of one series."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, BinaryIO

from itk_retina.io.images.request import Request

# An export of several volumes has 64 bytes before the usual mark, which its positions do not count.
_PREFIXES = {b"CMDb": 0, b"E2EMultipleVolumeFile": 64}
_MAIN_DIRECTORY = 36
# A directory's mark, its count of entries, and the positions of the current and the previous directory.
_DIRECTORY = struct.Struct("<6s30x3I4x")
# An entry's own position; its record's position and length; patient, study, series, slice, channel and type.
_ENTRY = struct.Struct("<3I4x4iH2xI4x")
_RECORD_HEADER_BYTES = 60
# The type of record that holds pixels.
IMAGE = 2**30


def is_e2e(head: bytes) -> bool:
    return head.startswith(tuple(_PREFIXES))


@dataclass(frozen=True)
class Record:
    """`slice` is -1 for a record of the whole series. `channel` is 0 for the SLO and 1 for the OCT."""

    file: BinaryIO
    start: int
    length: int
    slice: int
    channel: int
    type: int

    def read(self, offset: int, length: int) -> bytes:
        """Fewer bytes, if the record ends before."""
        self.file.seek(self.start + offset)
        return self.file.read(max(min(length, self.length - offset), 0))

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        """Its first fields. Older software writes shorter records, whose missing fields are zero."""
        return layout.unpack(self.read(0, layout.size).ljust(layout.size, b"\0"))


def series_in(file: BinaryIO, request: Request) -> list[list[Record]]:
    """The records of each series, in the order of the series' numbers."""
    head, size = file.read(32), request.path.stat().st_size
    prefix = next(length for mark, length in _PREFIXES.items() if head.startswith(mark))
    file.seek(prefix + _MAIN_DIRECTORY)
    last = _DIRECTORY.unpack(file.read(_DIRECTORY.size))[2]
    if prefix + last >= size:
        raise request.damaged("Heidelberg")
    # Each directory names the one before it, and is followed by the next: either may be all that a file has.
    waiting = {_MAIN_DIRECTORY + _DIRECTORY.size, last}
    directories: dict[int, list[tuple[int, ...]]] = {}
    while waiting := waiting - directories.keys():
        position = waiting.pop()
        file.seek(prefix + position)
        header = file.read(_DIRECTORY.size)
        directories[position] = []
        if header.startswith(b"MDbDir"):
            _, count, _, previous = _DIRECTORY.unpack(header)
            if count * _ENTRY.size > size - file.tell():
                raise request.damaged("Heidelberg")
            entries = _ENTRY.iter_unpack(file.read(count * _ENTRY.size))
            used = directories[position] = [entry for entry in entries if entry[1] and entry[-1]]
            end = max((start + _RECORD_HEADER_BYTES + length for _, start, length, *_ in used), default=0)
            waiting |= {previous, end}
    if not any(directories.values()):
        raise request.damaged("Heidelberg")
    series = defaultdict(list)
    for position in sorted(directories):
        for _, start, length, patient, study, number, slice_id, channel, kind in directories[position]:
            if number != -1:
                record = Record(file, prefix + start + _RECORD_HEADER_BYTES, length, slice_id, channel, kind)
                # The device's anonymiser can leave entries for records that it took out, but not for images.
                if kind == IMAGE and record.start + length > size:
                    raise request.damaged("Heidelberg")
                series[patient, study, number].append(record)
    return [series[key] for key in sorted(series, key=lambda key: key[2])]
