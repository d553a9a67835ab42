"""DICOM files and folders: photographs, RT images, CT and MR series, and multi-frame OCT.

Only pixels, geometry and laterality leave this module, and messages quote no metadata beyond the modality.
"""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.io.images.dicom_frames import DicomFile
from itk_retina.io.images.oct import en_face, with_spacing
from itk_retina.io.images.pictures import from_pages
from itk_retina.io.images.request import Request, no_warnings

# Slices may stray from even steps by this fraction of a step, which allows for positions rounded in the file.
_STEP_TOLERANCE = 0.1
HEAD_BYTES = 132

logging.getLogger("pydicom").addHandler(logging.NullHandler())


def is_dicom(head: bytes) -> bool:
    """By a file's first `HEAD_BYTES`: the mark after the preamble, or else the first tag."""
    return (
        head[128:132] == b"DICM"
        or re.match(rb"[\x02\x08]\0[\0-\x18]\0([A-Z]{2}|.\0\0\0)", head, re.S) is not None
    )


def read_dicom(request: Request) -> Image:
    """Read one file, or the series or photographs in a folder."""
    with request.decoding("DICOM"), no_warnings():
        groups = _groups_in_folder(request) if request.path.is_dir() else [[DicomFile.open(request.path)]]
        if "Rows" not in groups[0][0].header:
            raise request.error(
                "this DICOM file holds no image, or is cut off; give an image or a series' folder"
            )
        scans = [files[0] for files in groups if files[0].is_oct]
        if len(groups) == 2 and len(scans) == 1 and (localiser := _localiser_of(scans[0], groups)):
            views = {
                "localiser": "the fundus image",
                "enface": "the OCT's projection",
                "volume": "its B-scans",
            }
            is_localiser = request.choose(views, "localiser") == "localiser"
            files = [localiser] if is_localiser else next(files for files in groups if files[0].is_oct)
            request = replace(request, part=None) if is_localiser else request
        elif len(groups) > 1:
            number, _, rest = (request.part or "").partition("-")
            choices = {str(index + 1): _describe(files) for index, files in enumerate(groups)}
            files = groups[int(replace(request, part=number or None).choose(choices)) - 1]
            request = replace(request, part=rest or None)
        else:
            files = groups[0]
        image = _read_oct(files, request) if files[0].is_oct else _read_group(files, request)
        on_this = [scan for scan in scans if _localiser_of(scan, [files])]
        if len(on_this) == 1:
            scan_files = next(group for group in groups if group[0] is on_this[0])
            image = replace(image, bscan_lines=_lines_on_localiser(scan_files))
        return replace(image, eye=files[0].eye)


def _groups_in_folder(request: Request) -> list[list[DicomFile]]:
    """The slices of a series make one group, and every other image a group of its own."""
    groups: dict[object, list[DicomFile]] = defaultdict(list)
    for path in sorted(request.path.iterdir()):
        if not _is_dicom_file(path):
            continue
        with Request(path).decoding("DICOM"):
            file = DicomFile.open(path)
            if "Rows" in file.header:
                is_slice = file.frame_count == 1 and (file.is_oct or file.get("ImagePositionPatient"))
                facing = tuple(np.round(np.array(file.get("ImageOrientationPatient") or [], float), 2))
                groups[(file.get("SeriesInstanceUID"), file.size, facing) if is_slice else path].append(file)
    if not groups:
        raise request.error(
            "is a folder with no DICOM images directly in it; give an image or a series' folder"
        )
    for files in groups.values():
        files.sort(key=lambda file: int(file.get("InstanceNumber") or 0))
    return sorted(groups.values(), key=lambda files: int(files[0].get("SeriesNumber") or 0))


def _is_dicom_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_dicom(file.read(HEAD_BYTES))


def _describe(files: list[DicomFile]) -> str:
    first = files[0]
    size = " x ".join(map(str, (*first.size, sum(file.frame_count for file in files)))).removesuffix(" x 1")
    modality = re.fullmatch(r"[A-Z]{2,8}|", str(first.get("Modality") or ""))
    return ", ".join(filter(None, [modality and modality[0], size, first.eye and f"{first.eye} eye"]))


def _per_frame(files: list[DicomFile], keyword: str) -> list[list[float]] | None:
    """An attribute's numbers for every frame, if every frame has them."""
    values = [file.get(keyword, frame) for file in files for frame in range(file.frame_count)]
    return [[float(number) for number in value] for value in values] if all(values) else None


def _frames(files: list[DicomFile], request: Request) -> Array:
    request.check_size((*files[0].size, sum(file.frame_count for file in files)))
    return files[0].frames() if len(files) == 1 else np.concatenate([file.frames() for file in files])


def _read_group(files: list[DicomFile], request: Request) -> Image:
    first = files[0]
    positions, facing = _per_frame(files, "ImagePositionPatient"), first.get("ImageOrientationPatient")
    flat = with_spacing(Image(np.empty(0), Geometry.of_pixels(first.size)), first.spacing_mm).geometry
    if positions and facing and flat.calibrated and (len(positions) == 1 or np.ptp(positions, axis=0).any()):
        request.choose_only_image()
        return _placed(files, np.array(positions), np.array(facing, dtype=float), request)
    frames = _frames(files, request)
    if len(frames) > 1:
        return with_spacing(
            from_pages(request, [first.size] * len(frames), frames.__getitem__), first.spacing_mm
        )
    request.choose_only_image()
    if flat.calibrated and (corner := first.get("RTImagePosition")):
        # The receptor's y axis points up the image.
        flat = replace(flat, origin=(float(corner[0]), -float(corner[1])))
    return Image(frames[0], flat)


def _placed(files: list[DicomFile], positions: Array, facing: Array, request: Request) -> Image:
    """Slices as a volume in the patient's space, in the order of their positions."""
    across, down = (axis / np.linalg.norm(axis) for axis in facing.reshape(2, 3))
    normal = np.cross(across, down)
    order = np.argsort(positions @ normal, kind="stable")
    step = float(files[0].get("SliceThickness") or 1)
    if len(order) > 1:
        step = float(np.ptp(positions @ normal)) / (len(order) - 1)
        even = positions[order[0]] + np.outer(np.arange(len(order)) * step, normal)
        if np.abs(positions[order] - even).max() >= _STEP_TOLERANCE * step:
            raise request.error(
                "its slices are not evenly stacked: some are missing or repeated, or the gantry was tilted; "
                "copy the whole series, or resample it to NRRD or NIfTI"
            )
    geometry = Geometry.of_grid(
        (*files[0].size, len(order)),
        (*files[0].spacing_mm, step),
        tuple(positions[order[0]].tolist()),
        tuple(np.column_stack([across, down, normal]).ravel().tolist()),
    )
    frames = _frames(files, request)
    return Image(frames[order] if len(order) > 1 else frames[0], replace(geometry, calibrated=True))


def _localiser_of(scan: DicomFile, groups: list[list[DicomFile]]) -> DicomFile | None:
    """The image on which an OCT scan states its B-scans' places."""
    frames = scan.header.get("PerFrameFunctionalGroupsSequence")
    location = frames and frames[0].get("OphthalmicFrameLocationSequence")
    wanted = location and location[0].get("ReferencedSOPInstanceUID")
    return next((files[0] for files in groups if wanted and files[0].get("SOPInstanceUID") == wanted), None)


def _lines_on_localiser(files: list[DicomFile]) -> Array | None:
    stated = _per_frame(files, "ReferenceCoordinates")
    if stated is None:
        return None
    ascans, lines = files[0].size[0], []
    for numbers in stated:
        # Row before column, counted from the image's corner: a line's ends, or every A-scan of a curve.
        points = np.reshape(numbers, (-1, 2))[:, ::-1] - 0.5
        places = np.linspace(0, len(points) - 1, ascans)
        lines.append(np.column_stack([np.interp(places, np.arange(len(points)), axis) for axis in points.T]))
    return np.array(lines)


def _read_oct(files: list[DicomFile], request: Request) -> Image:
    choices = {
        "enface": "the projection",
        "enface-reversed": "with the last B-scan on top",
        "volume": "the B-scans",
    }
    part = request.choose(choices, "enface")
    frames, first = _frames(files, request), files[0]
    across_mm, depth_mm = first.spacing_mm if len(first.spacing_mm) == 2 else (0.0, 0.0)
    positions = _per_frame(files, "ImagePositionPatient")
    travelled = float(np.linalg.norm(np.subtract(positions[-1], positions[0]))) if positions else 0.0
    between_mm = travelled / max(len(frames) - 1, 1) or float(
        first.get("SpacingBetweenSlices") or first.get("SliceThickness") or 0
    )
    if part == "volume":
        return with_spacing(Image.from_array(frames), (across_mm, depth_mm, between_mm))
    means = frames.reshape(*frames.shape[:3], -1).mean(axis=(1, 3))
    lines = _lines_on_localiser(files)
    if lines is None:
        # With no spacing stated, the scan is taken to be square, as most cubes are.
        aspect = between_mm / across_mm if between_mm and across_mm else means.shape[1] / len(means)
        lines = np.moveaxis(np.indices(means.shape)[::-1], 0, -1) * [1.0, aspect]
    if part == "enface-reversed":
        lines = lines * [1, -1]
    unit = float(np.linalg.norm(lines[0, 1] - lines[0, 0]))
    return en_face(means, lines, request, across_mm / unit if unit else None)
