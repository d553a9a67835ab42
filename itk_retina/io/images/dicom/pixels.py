"""Frames' pixels as they are meant to be seen: RGB, or grey with black lowest and in the modality's units."""

import math
from itertools import groupby
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.io.images.dicom.attributes import as_numbers, standard_name, value_of
from itk_retina.io.images.dicom.compression import decompressed
from itk_retina.io.images.dicom.file import DicomFile
from itk_retina.io.images.dicom.frame import Frame
from itk_retina.io.images.tiff import inverted

_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# The tag with which compressed pixels start.
_ITEM = b"\xfe\xff\0\xe0"
# Exporters pad pixels with a row or to a block. Beyond this fraction of a frame, it is a channel or a frame.
_MOST_PADDING = 0.25
# Lossy compression leaves true YCbCr outside RGB's range by less than this many levels, on average.
_GAMUT_TOLERANCE = 1.0
# The colours of about this many pixels are enough to tell RGB from YCbCr.
_COLOUR_SAMPLE = 10_000


def pixels_of(frames: list[Frame]) -> Array:
    """As (frames, y, x[, 3])."""
    first = frames[0].file
    first.request.check_size((*first.size, len(frames)))
    files = {file: displayed(file) for file in dict.fromkeys(frame.file for frame in frames)}
    runs = []
    for file, run in groupby(frames, lambda frame: frame.file):
        indices = [frame.index for frame in run]
        runs.append(files[file] if indices == list(range(file.frame_count)) else files[file][indices])
    if len({run.shape[1:] for run in runs}) > 1:
        raise first.request.error("its series mixes grey and colour images; give one file")
    return rescaled(runs[0] if len(runs) == 1 else np.concatenate(runs), frames)


def displayed(file: DicomFile) -> Array:
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    first = Frame(file, 0)
    file.request.check_size((*file.size, file.frame_count), int(first.number("SamplesPerPixel") or 1))
    model = first.text("PhotometricInterpretation")
    with file.failing_as("has a header that does not describe its pixels; export it in another format"):
        dataset = file.read()
        pixels, is_rgb = _stored(file, dataset)
        pixels = pixels.astype(pixels.dtype.name, copy=False)
        if pixels.ndim > 3:
            return _rgb_of(pixels) if model.startswith("YBR_FULL") and not is_rgb else pixels
        if model == "PALETTE COLOR":
            with file.failing_as("has a palette that is missing or malformed; export it as RGB"):
                return apply_color_lut(pixels, dataset)
        bits = min(dataset.BitsStored, 8 * pixels.itemsize)
        if table := first.items("ModalityLUTSequence"):
            pixels, bits = apply_modality_lut(pixels, dataset), table[0].LUTDescriptor[2]
        # With MONOCHROME1, the shape INVERSE states the same inversion again (PS3.3 C.7.6.1).
        is_negative = model == "MONOCHROME1" or first.text("PresentationLUTShape") == "INVERSE"
        return inverted(pixels, bits) if is_negative else pixels


def _stored(file: DicomFile, dataset: Any) -> tuple[Array, bool]:
    """The samples as (frames, y, x[, 3]), and whether a codec has made them RGB."""
    from pydicom import uid

    data = next((found for keyword in _PIXEL_KEYWORDS if (found := value_of(dataset, keyword))), None)
    if data is None:
        raise file.refusal("holds a header but no pixels; export it with its image")
    _complete(dataset, Frame(file, 0))
    if data.startswith(_ITEM):
        syntax = value_of(dataset.file_meta, "TransferSyntaxUID")
        with file.failing_as(_undecodable(standard_name(syntax) or "a private kind")):
            if syntax == uid.RLELossless:
                return _by_pydicom(file, dataset), False
            return _from_streams(file, dataset)
    _match_length(file, dataset, len(data))
    # Old exports state no transfer syntax, and some decompressors leave the compressed one.
    is_little = dataset.original_encoding[1]
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
    return _by_pydicom(file, dataset), False


def _undecodable(compression: str) -> str:
    reason = ": the stream is broken, or scrambled as in some Zeiss exports" if "JPEG" in compression else ""
    return (
        f"is whole, but we cannot decode its compression ({compression}){reason}; "
        "export it uncompressed or as a picture"
    )


def _by_pydicom(file: DicomFile, dataset: Any) -> Array:
    from pydicom.pixels import pixel_array

    samples = pixel_array(dataset, raw=True)
    return samples if file.frame_count > 1 else samples[None]


def _complete(dataset: Any, first: Frame) -> None:
    """Describe the pixels as strictly as pydicom needs. Exporters leave out what has its usual value."""
    allocated = first.number("BitsAllocated")
    stored = first.number("BitsStored") or allocated
    numbers = {
        "SamplesPerPixel": first.number("SamplesPerPixel") or 1,
        "PlanarConfiguration": first.number("PlanarConfiguration"),
        "PixelRepresentation": first.number("PixelRepresentation"),
        # Old devices keep their bits at the top of the word, which would be masked off.
        "BitsStored": min(max(stored, first.number("HighBit") + 1), allocated),
    }
    for keyword, number in numbers.items():
        dataset.add_new(keyword, "US", int(number))
    model = first.text("PhotometricInterpretation") or "MONOCHROME2"
    dataset.add_new("PhotometricInterpretation", "CS", model)
    dataset.add_new("NumberOfFrames", "IS", first.file.frame_count)


def _match_length(file: DicomFile, dataset: Any, length: int) -> None:
    """Correct a header by the length of its uncompressed pixels, or refuse one that cannot be corrected."""
    plane = math.prod(file.size) * dataset.BitsAllocated / 8
    samples = length / (plane * file.frame_count)
    if dataset.PhotometricInterpretation == "YBR_FULL_422" and samples >= 3:
        dataset.PhotometricInterpretation = "YBR_FULL"
    if dataset.PhotometricInterpretation in ("RGB", "YBR_FULL") and int(samples) in (1, 3):
        # A colour image of which a third is left has the length of a grey one.
        dataset.SamplesPerPixel = int(samples) if samples >= 3 or file.is_whole else 3
    frame = plane * (2 if dataset.PhotometricInterpretation == "YBR_FULL_422" else dataset.SamplesPerPixel)
    expected = math.ceil(frame * file.frame_count)
    if not expected <= length <= expected + 1 + _MOST_PADDING * frame:
        raise file.refusal(
            f"holds {length:,} bytes of pixels, but the size, frames, samples and bits in its header make "
            f"{expected:,}; correct the header, or export it in another format"
        )


def _from_streams(file: DicomFile, dataset: Any) -> tuple[Array, bool]:
    from pydicom.encaps import generate_frames

    streams = generate_frames(dataset.PixelData, number_of_frames=file.frame_count)
    decoded = [decompressed(each, dataset.PhotometricInterpretation == "RGB") for each in streams]
    frames = np.stack([frame for frame, _ in decoded])
    found, stated = (*frames.shape[2:0:-1], len(frames)), (*file.size, file.frame_count)
    if found != stated:
        raise file.refusal(
            f"holds compressed frames of {' x '.join(map(str, found))}, but its header states "
            f"{' x '.join(map(str, stated))}; correct the header, or export it uncompressed"
        )
    spare = 8 * frames.itemsize - dataset.BitsStored
    if dataset.PixelRepresentation and frames.dtype.kind == "u" and spare >= 0:
        # Most codecs know no sign, which is the highest stored bit.
        frames = (frames << spare).view(f"i{frames.itemsize}") >> spare
    return frames, decoded[0][1]


def _rgb_of(pixels: Array) -> Array:
    """Pixels labelled YCbCr, as RGB. Decompressors convert them and keep the label, so it is checked."""
    levels = np.iinfo(pixels.dtype).max
    # ITU-R BT.601, as PS3.3 C.7.6.3.1.2 has it.
    to_rgb = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
    neutral = np.array([0, 1, 1], np.float32) * (levels + 1) / 2
    colours = pixels.reshape(-1, 3)
    sample = (colours[:: 1 + len(colours) // _COLOUR_SAMPLE] - neutral) @ to_rgb
    if np.abs(sample - sample.clip(0, levels)).max(axis=1).mean() > _GAMUT_TOLERANCE * levels / 255:
        return pixels
    return ((colours - neutral) @ to_rgb).round().clip(0, levels).astype(pixels.dtype).reshape(pixels.shape)


def _scale_of(frame: Frame) -> tuple[float, ...]:
    """The slope and intercept from stored values to the modality's units."""
    if frame.modality == "OPM":  # a thickness map
        for mapping in frame.items("RealWorldValueMappingSequence")[:1]:
            line = [as_numbers(value_of(mapping, f"RealWorldValue{term}")) for term in ("Slope", "Intercept")]
            if all(map(len, line)):
                return line[0][0], line[1][0]
    return frame.number("RescaleSlope") or frame.number("DoseGridScaling") or 1, frame.number(
        "RescaleIntercept"
    )


def rescaled(pixels: Array, frames: list[Frame]) -> Array:
    slopes, intercepts = np.transpose([_scale_of(frame) for frame in frames])
    if pixels.ndim > 3 or ((slopes == 1).all() and not intercepts.any()):
        return pixels
    values = pixels * slopes.astype(np.float32)[:, None, None] + intercepts.astype(np.float32)[:, None, None]
    whole = pixels.dtype.kind != "f" and not (slopes % 1).any() and not (intercepts % 1).any()
    return values.astype(np.int16) if whole and np.abs(values).max() < 2**15 else values
