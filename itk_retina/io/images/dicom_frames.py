"""One DICOM file: its frames as they are meant to be seen, and the few attributes that place them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.image import Eye
from itk_retina.io.images.request import Request
from itk_retina.io.images.tiff import inverted

_EYES: dict[str, Eye] = {"R": "right", "L": "left"}
# In order of trust. The last two are measured at the detector, as RT images and radiographs state them.
_SPACINGS = ("PixelSpacing", "ImagePlanePixelSpacing", "ImagerPixelSpacing")


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file and its header, which has everything but the pixels."""

    path: Path
    header: Any

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, _dataset(path, stop_before_pixels=True))

    @property
    def size(self) -> tuple[int, int]:
        return int(self.header.Columns), int(self.header.Rows)

    @property
    def frame_count(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @property
    def is_oct(self) -> bool:
        return self.header.get("Modality") == "OPT"

    @property
    def eye(self) -> Eye | None:
        stated = self.get("ImageLaterality") or self.get("Laterality") or self.get("FrameLaterality")
        return _EYES.get(str(stated))

    @property
    def spacing_mm(self) -> tuple[float, ...]:
        """As x, y, or empty if none is stated. DICOM gives the rows' spacing first."""
        stated = next(filter(None, map(self.get, _SPACINGS)), ())
        return tuple(float(step or 0) for step in np.atleast_1d(stated)[::-1])

    def get(self, keyword: str, frame: int = 0) -> Any:
        """An attribute, wherever it stands: with the frame, with all frames or at the top."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        for group in (*own[frame : frame + 1], *(self.header.get("SharedFunctionalGroupsSequence") or [])):
            for element in group:
                if element.VR == "SQ" and element.value and keyword in element.value[0]:
                    return element.value[0].get(keyword)
        return self.header.get(keyword)

    def frames(self) -> Array:
        """As (frames, y, x[, 3]): RGB, or grey with black lowest and in the modality's units."""
        from pydicom.pixels import apply_color_lut

        request = Request(self.path)
        samples = int(self.header.get("SamplesPerPixel") or 1)
        request.check_size((*self.size, self.frame_count), samples)
        with request.decoding("DICOM"):
            dataset = _dataset(self.path)
            pixels = _decoded(dataset, request)
            pixels = pixels.reshape(self.frame_count, *self.size[::-1], *([samples] if samples > 1 else []))
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                return apply_color_lut(pixels, dataset)
            if dataset.PhotometricInterpretation == "MONOCHROME1":
                pixels = inverted(pixels, dataset.BitsStored)
            return self._rescaled(pixels.astype(pixels.dtype.name, copy=False))

    def _rescaled(self, pixels: Array) -> Array:
        slopes, intercepts = (
            np.array([float(self.get(keyword, frame) or unset) for frame in range(len(pixels))])
            for keyword, unset in (("RescaleSlope", 1), ("RescaleIntercept", 0))
        )
        if pixels.ndim > 3 or ((slopes == 1).all() and not intercepts.any()):
            return pixels
        values = (
            pixels * slopes.astype(np.float32)[:, None, None] + intercepts.astype(np.float32)[:, None, None]
        )
        whole = not (slopes % 1).any() and not (intercepts % 1).any() and np.abs(values).max() < 2**15
        return values.astype(np.int16) if whole else values


def _dataset(path: Path, **options: Any) -> Any:
    import pydicom

    dataset = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:  # old exports lack the preamble that states it
        implicit = dataset.original_encoding[0]
        syntax = pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _decoded(dataset: Any, request: Request) -> Array:
    import imagecodecs
    from pydicom import encaps, pixels, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    # pydicom's own plug-in for these is under the GPL.
    decode = {
        uid.JPEGExtended12Bit: imagecodecs.jpeg_decode if dataset.BitsStored > 8 else None,
        uid.JPEGLossless: imagecodecs.jpeg_decode,
        uid.JPEGLosslessSV1: imagecodecs.jpeg_decode,
        uid.JPEGLSLossless: imagecodecs.jpegls_decode,
        uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
    }.get(syntax)
    if decode is None:
        try:
            available = pixels.get_decoder(syntax).is_available
        except NotImplementedError:
            available = False
        if not available:
            raise request.error(f"cannot decode its compression ({syntax.name}); export it uncompressed")
        return pixels.pixel_array(dataset)
    count = int(dataset.get("NumberOfFrames") or 1)
    frames = np.stack(
        [decode(data) for data in encaps.generate_frames(dataset.PixelData, number_of_frames=count)]
    )
    if dataset.PixelRepresentation:  # the codecs know no sign, which is the highest stored bit
        spare = 8 * frames.itemsize - dataset.BitsStored
        return (frames << spare).view(f"i{frames.itemsize}") >> spare
    if dataset.PhotometricInterpretation == "YBR_FULL":
        return pixels.convert_color_space(frames, "YBR_FULL", "RGB")
    return frames
