"""What the plug-in asks of the ITK objects that it is given."""

from typing import Any

from itk_retina.errors import InputError
from itk_retina.io.images.read import toolkit_of


def check_registration(registration: Any) -> None:
    if toolkit_of(registration) != "itk" or registration.GetNameOfClass() != "ImageRegistrationMethodv4":
        raise InputError(f"run: expected an itk.ImageRegistrationMethodv4, got {type(registration).__name__}")
    for part in ("FixedImage", "MovingImage"):
        if getattr(registration, f"Get{part}")() is None:
            raise InputError(f"run: the registration has no {part}; call its Set{part} first")


def check_dimensions(fixed: Any, **others: Any) -> None:
    for name, other in others.items():
        if other is None:
            continue
        n = other.GetImageDimension() if hasattr(other, "GetSpacing") else other.GetInputSpaceDimension()
        if n != fixed.GetImageDimension():
            raise InputError(f"the {name.replace('_', ' ')}: is {n}D; give it the fixed image's dimension")


def checked_image(image: Any, called: str) -> Any:
    if toolkit_of(image) != "itk" or not hasattr(image, "GetBufferedRegion"):
        raise InputError(
            f"{called}: expected an itk image, got {type(image).__name__}; see itk.image_from_array"
        )
    return image
