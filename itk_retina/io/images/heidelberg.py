"""Heidelberg Engineering's .vol and .e2e files, parsed by eyepy: the localiser or the en-face projection."""

import importlib.util
import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Eye, Image
from itk_retina.io.images.oct import MIN_BSCANS, circle_line, en_face, straight_line, with_spacing
from itk_retina.io.images.request import Request, no_warnings

_EYES: dict[str, Eye] = {"OD": "right", "OS": "left"}
_CIRCULAR = 2
# In a .vol header: the counts of A-scans, B-scans and samples, and the localiser's size.
_VOL_SIZES = struct.Struct("<12x3I24x2I")
# The bytes of a .vol header that hold dates and identifiers.
_VOL_PRIVATE = (slice(88, 96), slice(104, 258))
# An .e2e file gives positions in degrees but not its localiser's width; this is the standard lens's.
_E2E_FIELD_DEGREES = 30.0
# An .e2e image record starts with its length, kind, count of pixels, height and width.
_E2E_IMAGE = struct.Struct("<5I")
_E2E_LOCALISER = 33620481


def read_vol(request: Request) -> Image:
    _need_eyepy(request)
    with request.decoding("Heidelberg"), no_warnings():
        from eyepy.io.he.vol_reader import vol_format

        with request.path.open("rb") as file:
            ascans, count, depth, *size = _VOL_SIZES.unpack(file.read(_VOL_SIZES.size))
        request.check_size(size)
        request.check_size((max(ascans, 1), max(depth, 1), max(count, 1)))
        part = request.choose({"localiser": "the SLO image", "enface": "the OCT's projection"}, "localiser")
        data = bytearray(request.path.read_bytes())
        for private in _VOL_PRIVATE:  # never needed, and eyepy stops at a name that is not ASCII
            data[private] = bytes(private.stop - private.start)
        scan = vol_format.parse(data)
        draw = circle_line if scan.scan_pattern == _CIRCULAR else straight_line
        ends = [np.array([[b.start_x, b.start_y], [b.end_x, b.end_y]]) for b in scan.bscans]
        lines_mm = np.array([draw(start, end, ascans) for start, end in ends])
        if part == "enface":
            image = en_face(_ascan_means(bscan.data for bscan in scan.bscans), lines_mm, request, 1.0)
        else:
            spacing = scan.scale_x_slo, scan.scale_y_slo
            image = with_spacing(Image.from_array(scan.localizer.copy()), spacing)
            if count and image.geometry.calibrated:  # millimetres count from the localiser's corner
                image = replace(image, bscan_lines=lines_mm / spacing - 0.5)
        return replace(image, eye=_EYES.get(scan.scan_position))


def read_e2e(request: Request) -> Image:
    _need_eyepy(request)
    with request.decoding("Heidelberg"), no_warnings():
        from eyepy.io.he.e2e_format import containerheader_format
        from eyepy.io.he.e2e_reader import HeE2eReader

        with HeE2eReader(request.path) as reader:
            end = max(record.start + record.size for record in reader.file_hierarchy.all_folders)
            if end + containerheader_format.sizeof() > request.path.stat().st_size:
                raise request.damaged("Heidelberg")
            series, localiser = _choose_from_e2e(reader.series, request)
            slices = _bscans(series)
            degrees = np.array([_e2e_line(bscan.get_meta()) for bscan in slices])
            if localiser is None:
                image = en_face(_ascan_means(bscan.get_bscan() for bscan in slices), degrees, request, None)
            else:
                image = Image.from_array(localiser.data.data.copy())
                size = np.array(image.geometry.size)
                if slices:
                    image = replace(
                        image, bscan_lines=degrees * size[0] / _E2E_FIELD_DEGREES + (size - 1) / 2
                    )
            return replace(image, eye=_e2e_eye(series))


def _choose_from_e2e(every: list[Any], request: Request) -> tuple[Any, Any]:
    """The chosen series and its localiser's record, which is None for the projection."""
    fronts = [(series, record) for series in every for record in _localisers(series, request) or [None]]
    fronts = [(series, record) for series, record in fronts if record or len(_bscans(series)) >= MIN_BSCANS]
    if not fronts:
        raise request.error("holds neither a localiser nor an OCT volume; export the scan again")
    found, about = {}, {}
    for number, (series, record) in enumerate(fronts, 1):
        several, count = len(fronts) > 1, len(_bscans(series))
        if record:
            part = str(number) if several else "localiser"
            found[part], about[part] = (
                (series, record),
                f"{_e2e_eye(series) or 'unknown'} eye, {count} B-scans",
            )
        if count >= MIN_BSCANS:
            part = f"{number}-enface" if several else "enface"
            found[part], about[part] = (series, None), "the OCT's projection"
    return found[request.choose(about, "localiser" if "localiser" in found else None)]


def _localisers(series: Any, request: Request) -> list[Any]:
    from eyepy.io.he.e2e_format import TypesEnum, containerheader_format

    found = []
    for holder in (series, *series.slices.values()):
        for record in holder.folders.get(TypesEnum.image, ()):
            record.file_object.seek(record.start + containerheader_format.sizeof())
            _, kind, _, height, width = _E2E_IMAGE.unpack(record.file_object.read(_E2E_IMAGE.size))
            if kind == _E2E_LOCALISER:
                request.check_size((width, height))
                found.append(record)
        if found and holder is series:  # a slice's copy matters only where the series has none
            break
    return found


def _bscans(series: Any) -> list[Any]:
    from eyepy.io.he.e2e_format import TypesEnum

    return [bscan for _, bscan in sorted(series.slices.items()) if TypesEnum.bscanmeta in bscan.folders]


def _e2e_line(meta: Any) -> Array:
    start = np.array(meta["start_pos"])
    if meta["scan_pattern"] == _CIRCULAR:
        return circle_line(start, np.array([meta["center_x"], meta["center_y"]]), meta["size_x"])
    return straight_line(start, np.array(meta["end_pos"]), meta["size_x"])


def _e2e_eye(series: Any) -> Eye | None:
    from eyepy.io.he.e2e_format import TypesEnum

    records = series.folders.get(TypesEnum.laterality)
    return _EYES.get(records[0].data.laterality.name) if records else None


def _ascan_means(bscans: Iterable[Array]) -> Array:
    """On the fourth-root scale that the device displays. Values above one mark what was not measured."""
    means = []
    for bscan in bscans:
        measured = (bscan >= 0) & (bscan <= 1)
        with np.errstate(invalid="ignore"):
            means.append(np.sqrt(np.sqrt(np.where(measured, bscan, 0))).sum(axis=0) / measured.sum(axis=0))
    return np.array(means)


def _need_eyepy(request: Request) -> None:
    if importlib.util.find_spec("eyepy") is None:
        raise request.error("Heidelberg files need an extra: pip install 'itk-retina[heidelberg]'")
