"""The frames of a file or a folder, sorted into stacks: a volume, an OCT scan, a film or a single image."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from itk_retina.io.images.dicom.file import HEAD_BYTES, DicomFile, is_dicom
from itk_retina.io.images.dicom.frame import Frame
from itk_retina.io.images.request import Request

Stack = list[Frame]

# Each tells apart the volumes or scans of one series.
_DIMENSIONS = (
    "StackID",
    "TemporalPositionIndex",
    "TemporalPositionIdentifier",
    "EchoNumbers",
    "EffectiveEchoTime",
    "DiffusionBValue",
)
_ORDER = ("InConcatenationNumber", "InstanceNumber", "AcquisitionNumber", "TriggerTime", "AcquisitionTime")


def stacks_of(request: Request) -> list[Stack]:
    """In the order of their series' numbers, and otherwise of their files' names."""
    files = list(images_in_folder(request)) if request.path.is_dir() else [_image_file(request)]
    if not files:
        raise request.error(
            "is a folder with no DICOM images directly in it; give an image or a series' folder"
        )
    for file in files:
        if file.frame_count > file.path.stat().st_size:
            raise file.damaged()
    frames = [Frame(file, index) for file in files for index in range(file.frame_count)]
    stacks = [stack for related in _grouped(frames, _relation) for stack in _separated(_in_order(related))]
    return sorted(stacks, key=lambda stack: stack[0].number("SeriesNumber"))


def _image_file(request: Request) -> DicomFile:
    file = DicomFile(request.path, request)
    if not file.size:
        kind = f" (it is of the class {file.kind})" if file.kind else ""
        raise file.refusal(f"holds no image{kind}; give an image or a series' folder")
    return file


def images_in_folder(request: Request) -> Iterator[DicomFile]:
    for number, path in enumerate(sorted(path for path in request.path.iterdir() if path.is_file()), 1):
        file = DicomFile(path, request, f"its file {number}, counting by name,")
        try:
            with path.open("rb") as opened:
                head = opened.read(HEAD_BYTES)
        except OSError as error:
            raise file.error(f"cannot be read ({error.strerror}); check its permissions") from None
        if not is_dicom(head):
            continue
        if file.size:
            yield file
        elif "Image" in (file.kind or "") and not file.is_whole:  # else a series would lose a slice unseen
            raise file.damaged()


def _grouped(frames: Stack, key: Callable[[Frame], Hashable]) -> list[Stack]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _relation(frame: Frame) -> Hashable:
    """Equal for frames that may belong to one stack."""
    file, segment = frame.file, frame.text("ReferencedSegmentNumber")
    whole = frame.text("ConcatenationUID") or file
    is_slice = frame.position is not None and not frame.is_ophthalmic
    if not (is_slice or frame.is_bscan):
        return whole, segment
    if file.frame_count == 1 and whole is file:
        whole = frame.text("SeriesInstanceUID")
    # The B-scans of a star face different ways, and are one scan.
    facing = None if frame.is_bscan or frame.axes is None else tuple(frame.axes.round(2).ravel())
    shape = None if frame.is_bscan else tuple(np.round(frame.pixel_shape, 3))
    return whole, segment, frame.modality, file.size, frame.eye, facing, shape


def _in_order(stack: Stack) -> Stack:
    stack = sorted(stack, key=lambda frame: [frame.number(keyword) for keyword in _ORDER])
    if stack[0].is_bscan:
        numbers = [frame.number("InStackPositionNumber") for frame in stack]
        if len(set(numbers)) == len(stack):
            return [stack[index] for index in np.argsort(numbers)]
    return stack


def _place(frame: Frame) -> Hashable:
    """Equal for frames that were taken at the same place, as far as they say."""
    if frame.is_bscan:
        keywords = "ReferenceCoordinates", "ImagePositionPatient", "ImageOrientationPatient"
        stated = tuple(map(frame.text, keywords))
        return stated if any(stated) else frame.text("InStackPositionNumber") or frame.text("InstanceNumber")
    return None if frame.position is None or frame.is_ophthalmic else tuple(frame.position.round(2))


def _separated(stack: Stack) -> list[Stack]:
    """The several volumes or scans that one series or file can hold."""
    is_oct, places = stack[0].is_bscan, list(map(_place, stack))
    if not is_oct and len(set(places)) == 1:  # a film
        return [stack]
    # A CT scanner may count every slice as an acquisition.
    for keyword in (*_DIMENSIONS, "AcquisitionNumber") if is_oct else _DIMENSIONS:
        parts = _grouped(stack, lambda frame: frame.text(keyword))  # noqa: B023 (called at once)
        if 1 < len(parts) <= len(stack) / 2:
            parts.sort(key=lambda part: part[0].number(keyword))
            return [each for part in parts for each in _separated(_in_order(part))]
    return _passes(stack, places)


def _passes(stack: Stack, places: list[Hashable]) -> list[Stack]:
    """Where every place is visited equally often: the first visits, the second ones, and so on."""
    visits: Counter[Hashable] = Counter()
    numbers = {}
    for index, (frame, place) in enumerate(zip(stack, places, strict=True)):
        before = stack[index - 1]
        is_next = before.file is frame.file or before.text("InstanceNumber") != frame.text("InstanceNumber")
        # An OCT scanner repeats a B-scan on the spot, within one pass.
        visits[place] += not (frame.is_bscan and index and place == places[index - 1] and is_next)
        numbers[frame] = visits[place]
    return _grouped(stack, numbers.get) if len(visits) > 1 and len(set(visits.values())) == 1 else [stack]
