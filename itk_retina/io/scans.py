"""The way from an image with B-scan lines back to the B-scans in its file."""

from contextlib import suppress
from pathlib import Path

from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.io.images import dicom, heidelberg
from itk_retina.io.images.bscans import BScans
from itk_retina.io.images.files import state_of
from itk_retina.io.images.heidelberg.thickness import ThicknessPart
from itk_retina.io.images.read import kind_of
from itk_retina.io.images.request import Request
from itk_retina.io.source import Source, holds

_KINDS = ("vol", "e2e", "DICOM")


def lines_of(source: Source) -> Array | None:
    """Its `bscan_lines`. A file of a kind that has none is not decoded, and need not be there."""
    if source.held is None and source.path:
        kind = None
        with suppress(InputError):
            kind = kind_of(Request(source.path))
        if kind not in _KINDS:
            return None
    return source.read().bscan_lines


def bscans_of(source: Source) -> BScans:
    """Of an image that has lines. A file that has changed may hold another scan, and is refused."""
    if source.path is None:
        raise InputError("the scan was given without its file, which holds the B-scans; give its path")
    request = Request(source.path, source.part, source.first_release, Path(source.given or source.path))
    kind = kind_of(request)
    is_untouched = source.held is not None and source.held.source_state == state_of(source.path)
    if kind not in _KINDS or not (
        is_untouched or holds(source.path, source.file_checksum or "", source.reel, source.part)
    ):
        raise request.error("has changed since it was registered; register it again")
    thickness = ThicknessPart.of(request)
    readers = {"vol": heidelberg.vol_bscans, "e2e": heidelberg.e2e_bscans, "DICOM": dicom.dicom_bscans}
    return readers[kind](thickness.view if thickness else request)
