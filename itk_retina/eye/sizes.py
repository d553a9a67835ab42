"""`measure_length` and `measure_area`: true sizes on one image, a result or an eye."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import shapely
from numpy.typing import ArrayLike

from itk_retina._util.types import PathLike
from itk_retina.anatomy.naming import image_called
from itk_retina.anatomy.scale import EyeScale, ScaleSummary, scale_of
from itk_retina.anatomy.scale.choose import scale_advice
from itk_retina.anatomy.scale.given import NumberLike, SpacingLike
from itk_retina.errors import InputError
from itk_retina.eye.given_shapes import pixels_on, region_on
from itk_retina.eye.load import as_aligned
from itk_retina.images.image import ImageLike
from itk_retina.verdict import Status

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye
    from itk_retina.result import Result


@dataclass(frozen=True)
class TrueSize:
    """A length or an area along the retina. `float` gives its value.

    Attributes:
        value, unit: in "mm" or "mm^2".
        scale: where its scale came from, in values and in `words`.
    """

    value: float
    unit: Literal["mm", "mm^2"]
    scale: ScaleSummary

    @property
    def status(self) -> Status:
        """That of the scale at this place: "ok", or "uncertain" for the reasons in `scale.words`."""
        return self.scale.status or "failed"

    def __float__(self) -> float:
        return self.value


def measure_length(
    images: "Result | Eye | ImageLike",
    points: PathLike | ArrayLike,
    *,
    on: int | PathLike | None = None,
    spacing_mm: SpacingLike | None = None,
    field_angle: NumberLike | None = None,
    axial_length_mm: NumberLike | None = None,
    spacing_of: int | PathLike | None = None,
) -> TrueSize:
    """The millimetres of a line or a path, by the shortest way along the retina from each point to the next.

    A given axial length L multiplies a spacing by (L - 1.82) / (L0 - 1.82), where L0 is the file's axial
    length or 24. The scale is "uncertain" if two images differ by over 10%, if the alignment that carries it
    is uncertain, or if a narrow image lends it to the periphery of a wide one. A size on an image that
    borrows its scale is only as good as the map at that place.

    Args:
        images: one image, a result or an eye, or the folder of either.
        points: two or more pixels as x, y, or a file of them.
        on: the image that they lie on, if there are several: its index or name, or "fixed" or "moving".
        spacing_mm, field_angle: of the reference or the fixed image, in place of any other scale.
        axial_length_mm: the eye's, which corrects the scale for its magnification.
        spacing_of: the image that the spacing or the angle is of; alone, the one whose own scale is right.

    Raises:
        InputError: for bad input, and if nothing gives a scale. A doubtful scale shows in the `status`.

    Examples:
        >>> import itk_retina
        >>> line = itk_retina.measure_length("fundus.jpg", [[220, 650], [700, 700]], field_angle=45)
        >>> round(line.value, 1), line.unit, line.status
        (4.5, 'mm', 'ok')
    """
    scale, image = _scale_on(images, on, spacing_mm, field_angle, axial_length_mm, spacing_of)
    pixels = pixels_on(points, scale.images, image, least=2)
    scale = scale.at(image, pixels)
    return TrueSize(scale.length_mm(image, pixels), "mm", ScaleSummary.of(scale))


def measure_area(
    images: "Result | Eye | ImageLike",
    region: Any,
    *,
    on: int | PathLike | None = None,
    spacing_mm: SpacingLike | None = None,
    field_angle: NumberLike | None = None,
    axial_length_mm: NumberLike | None = None,
    spacing_of: int | PathLike | None = None,
) -> TrueSize:
    """The square millimetres of a region on the retina. The other arguments are those of `measure_length`.

    Args:
        region: a polygon's corners as (N, 2) pixels or a file of points; a mask of its image's size, as an
            array or a file; GeoJSON or a Shapely polygon; or an ImageJ .roi or RoiSet.zip.

    Examples:
        >>> import itk_retina
        >>> square = [[600, 600], [800, 600], [800, 800], [600, 800]]
        >>> round(itk_retina.measure_area("fundus.jpg", square, spacing_mm=0.01).value, 6)
        4.0
    """
    scale, image = _scale_on(images, on, spacing_mm, field_angle, axial_length_mm, spacing_of)
    shape = region_on(region, scale.images, image)
    scale = scale.at(image, shapely.get_coordinates(shape))
    return TrueSize(scale.area_mm2(image, shape), "mm^2", ScaleSummary.of(scale))


def _scale_on(
    given: Any, on: Any, spacing_mm: Any, field_angle: Any, axial_length_mm: Any, spacing_of: Any
) -> tuple[EyeScale, int]:
    images = as_aligned(given)
    if images.sources[0].geometry.ndim != 2:
        raise InputError(f"{images.name(0)}: is a volume; give a 2D image of the retina")
    if on is None and images.sources[1:]:
        raise InputError("on: say which image the pixels are of, with --on (in Python, on=)")
    image = image_called(images, 0 if on is None else on, "on")
    scale = scale_of(
        images,
        spacing_mm=spacing_mm,
        field_angle=field_angle,
        axial_length_mm=axial_length_mm,
        spacing_of=spacing_of,
    )
    if scale is None:
        raise InputError(
            f"{images.name(image)}: has no scale of its own or from an aligned image; {scale_advice(images)}"
        )
    return scale, image
