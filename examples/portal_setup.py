"""Measure a patient's set-up error from a simulated megavoltage portal image.

    python examples/portal_setup.py [COUNT]

A CT phantom of a pelvis is projected as the planning system would draw it. The phantom is then moved and seen
by the treatment beam: little bone contrast, blurred, noisy, and cut off by the field's edge.
"""

import sys
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import itk_retina

VOXEL_MM = 2.0
PIXEL_MM = 1.0
SIZE = 256
# Attenuation of water per millimetre, and of dense bone as a multiple of it, at 70 keV and at 6 MV.
KILOVOLT = (0.019, 2.6)
MEGAVOLT = (0.005, 1.5)


@dataclass(frozen=True)
class Setup:
    """How far the patient lies from the plan, as a turn about the isocentre and then a shift."""

    x_mm: float
    y_mm: float
    degrees: float

    @classmethod
    def random(cls, random: np.random.Generator) -> "Setup":
        """Up to 15 mm along each axis and 5 degrees."""
        return cls(*random.uniform(-1, 1, 3) * (15, 15, 5))

    def distance(self, other: "Setup") -> tuple[float, float]:
        """In millimetres and in degrees."""
        return np.hypot(self.x_mm - other.x_mm, self.y_mm - other.y_mm), abs(self.degrees - other.degrees)

    def __str__(self) -> str:
        return f"x {self.x_mm:+6.2f} mm, y {self.y_mm:+6.2f} mm, {self.degrees:+5.2f} degrees"


def ct_phantom() -> np.ndarray:
    """Hounsfield units, indexed front to back, head to foot, and right to left."""
    z, y, x = np.ogrid[-110:111:VOXEL_MM, -170:171:VOXEL_MM, -180:181:VOXEL_MM]

    def ellipsoid(centre: tuple[float, ...], radii: tuple[float, ...], degrees: float = 0) -> np.ndarray:
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        dx, dy = x - centre[0], y - centre[1]
        along = (cos * dx + sin * dy, cos * dy - sin * dx, z - centre[2])
        return sum((offset / radius) ** 2 for offset, radius in zip(along, radii, strict=True)) <= 1

    ct = np.where(ellipsoid((0, 0, 0), (175, 900, 105)), 0.0, -1000.0)
    ct[ellipsoid((0, -5, 0), (74, 62, 24)) & ~ellipsoid((0, -5, 0), (60, 49, 200))] = 800  # pelvic brim
    ct[ellipsoid((0, -48, 55), (28, 42, 14))] = 600  # sacrum
    for height in (-100, -132):
        ct[ellipsoid((0, height, 45), (23, 13, 20))] = 700  # vertebrae
    for side in (-1, 1):
        ct[ellipsoid((side * 88, -72, 20), (30, 52, 12), side * 30)] = 700  # iliac wing
        ct[ellipsoid((side * 88, 32, 0), (23, 23, 23))] = 800  # femoral head
        ct[ellipsoid((side * 118, 105, 0), (15, 75, 15), side * -12)] = 1000  # femur
        ring = ellipsoid((side * 36, 78, -35), (30, 24, 14))
        ct[ring & ~ellipsoid((side * 36, 78, -35), (18, 13, 200))] = 800  # obturator ring
    ct[ellipsoid((8, 10, 35), (11, 20, 11), 20)] = -900  # gas in the rectum
    return ct


def project(ct: np.ndarray, beam: tuple[float, float], setup: Setup) -> np.ndarray:
    """The attenuation along parallel rays from the front, with the patient set up like this."""
    water, bone = beam
    relative = 1 + np.where(ct > 0, bone - 1, 1) * ct / 1000
    plane = as_image(water * VOXEL_MM * relative.sum(axis=0), VOXEL_MM)
    move = sitk.Euler2DTransform((0, 0), np.radians(setup.degrees), (setup.x_mm, setup.y_mm))
    grid = as_image(np.zeros((SIZE, SIZE)), PIXEL_MM)
    return sitk.GetArrayFromImage(sitk.Resample(plane, grid, move.GetInverse()))


def as_image(pixels: np.ndarray, spacing_mm: float) -> sitk.Image:
    """With the isocentre in its middle, at the origin."""
    image = sitk.GetImageFromArray(pixels.astype(np.float32))
    image.SetSpacing((spacing_mm,) * 2)
    image.SetOrigin([-spacing_mm * (count - 1) / 2 for count in image.GetSize()])
    return image


def planning_image(ct: np.ndarray) -> sitk.Image:
    """A digitally reconstructed radiograph."""
    return as_image(project(ct, KILOVOLT, Setup(0, 0, 0)), PIXEL_MM)


def portal_image(ct: np.ndarray, setup: Setup, random: np.random.Generator) -> sitk.Image:
    """The field, 180 by 200 mm, stays where the machine puts it while the patient moves."""
    y, x = PIXEL_MM * (np.indices((SIZE, SIZE)) - (SIZE - 1) / 2)
    field = ndimage.gaussian_filter(1.0 * ((abs(x) < 90) & (abs(y) < 100)), 2.5 / PIXEL_MM)
    dose = (0.03 + 0.97 * field) * np.exp(-project(ct, MEGAVOLT, setup))
    seen = ndimage.gaussian_filter(dose, 1.5 / PIXEL_MM) + 0.2 * ndimage.gaussian_filter(dose, 30 / PIXEL_MM)
    return as_image(seen + random.normal(0, 0.015 * np.median(seen[field > 0.5]), seen.shape), PIXEL_MM)


def measure(plan: sitk.Image, portal: sitk.Image) -> tuple[Setup, str]:
    """The set-up error, and the registration's status."""
    result = itk_retina.register(plan, portal, method="portal", transform="rigid")
    isocentre, beside = (np.array(result.transform.TransformPoint(point)) for point in ((0, 0), (1, 0)))
    dx, dy = beside - isocentre
    return Setup(isocentre[0], isocentre[1], np.degrees(np.arctan2(dy, dx))), result.status


def main(count: int = 3) -> None:
    ct, random = ct_phantom(), np.random.default_rng(0)
    plan = planning_image(ct)
    for _ in range(count):
        true = Setup.random(random)
        found, status = measure(plan, portal_image(ct, true, random))
        mm, degrees = found.distance(true)
        print(f"set-up error {found} ({status})")
        print(f"        true {true}: off by {mm:.2f} mm and {degrees:.2f} degrees")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
