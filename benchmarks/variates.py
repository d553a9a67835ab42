"""SimpleITK's affine registration from one start: MI on the images against mean squares on the variates.

    python benchmarks/variates.py FOLDER...

Each folder holds a pairs.csv with the columns fixed, moving and landmarks. A pair without
landmarks is measured against `register`'s map. The start is the best affine map, shifted.
"""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import itk_retina
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import spread

# As fractions of the fixed image's width.
OFFSET, LIGHTING = np.array([0.012, -0.009]), 0.025
SAMPLES = 10_000


def grey(path: Path) -> sitk.Image:
    pixels = itk_retina.read_image(path).pixels
    return sitk.GetImageFromArray((pixels if pixels.ndim == 2 else pixels[..., 1]).astype(np.float32))


def flattened(image: sitk.Image, mask: sitk.Image) -> sitk.Image:
    weight, sigma = sitk.Cast(mask, sitk.sitkFloat32), LIGHTING * image.GetWidth() * image.GetSpacing()[0]
    total, count = (sitk.SmoothingRecursiveGaussian(each, sigma) for each in (image * weight, weight))
    return (image - sitk.Divide(total, count + 1e-6)) * weight


def descend(
    fixed: sitk.Image, moving: sitk.Image, masks: Sequence[sitk.Image], start: sitk.Transform, *, by_mi: bool
) -> sitk.Transform:
    pixel = max(1, round(fixed.GetWidth() / 300))
    factors = [4 * pixel, 2 * pixel, pixel]
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32) if by_mi else method.SetMetricAsMeanSquares()
    method.SetMetricFixedMask(masks[0])
    method.SetMetricMovingMask(masks[1])
    method.SetMetricSamplingStrategy(method.RANDOM)
    fractions = [min(SAMPLES * factor**2 / fixed.GetNumberOfPixels(), 1) for factor in factors]
    method.SetMetricSamplingPercentagePerLevel(fractions, 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(pixel, 0.01, 80, 0.7, 1e-10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(factors)
    method.SetSmoothingSigmasPerLevel([2 * pixel, pixel, 0])
    method.SetInitialTransform(start, inPlace=False)
    try:
        return method.Execute(fixed, moving)
    except RuntimeError:  # the overlap was lost
        return start


def errors(folder: Path, row: dict[str, str]) -> dict[str, float]:
    """In moving pixels."""
    fixed, moving = grey(folder / row["fixed"]), grey(folder / row["moving"])
    if row["landmarks"]:
        points, truth = np.hsplit(np.loadtxt(folder / row["landmarks"], delimiter=",", skiprows=1), 2)
    else:
        points = spread(fixed.GetSize(), 9)
        truth = itk_retina.register(fixed, moving).fixed_to_moving(points)
        inside = ((truth >= 0) & (truth < moving.GetSize())).all(axis=1)
        points, truth = points[inside], truth[inside]
    matrix = fit_linear("affine", points, truth)
    # SimpleITK samples the whole fixed image, which must not be far wider than the overlap.
    if np.linalg.det(matrix) * fixed.GetNumberOfPixels() > 4 * moving.GetNumberOfPixels():
        fixed, moving, points, truth = moving, fixed, truth, points
        matrix = np.linalg.inv(matrix)
    scale = np.sqrt(np.linalg.det(matrix))
    moving.SetSpacing([1 / scale] * 2)
    linear, centre = matrix[:2, :2] / scale, points.mean(axis=0)
    shift = truth.mean(axis=0) / scale - centre
    best = sitk.AffineTransform(linear.ravel().tolist(), shift.tolist(), centre.tolist())
    start = sitk.AffineTransform(best)
    start.SetTranslation((shift + OFFSET * fixed.GetWidth()).tolist())

    at_start = itk_retina.canonical_variates(fixed, moving, alignment=start)
    masks = at_start.fixed_mask, at_start.moving_mask
    found = {
        "start": start,
        "best affine": best,
        "MI": descend(fixed, moving, masks, start, by_mi=True),
        "MI, lighting removed": descend(*map(flattened, (fixed, moving), masks), masks, start, by_mi=True),
        "variates learnt at the start": descend(
            at_start.fixed[0], at_start.moving[0], masks, start, by_mi=False
        ),
    }
    try:
        variates = itk_retina.canonical_variates(fixed, moving)
        found["variates"] = descend(variates.fixed[0], variates.moving[0], masks, start, by_mi=False)
    except itk_retina.InputError:
        found["variates"] = start
    mapped = {name: [each.TransformPoint(p) for p in points.tolist()] for name, each in found.items()}
    return {name: np.linalg.norm(scale * np.array(at) - truth, axis=1).mean() for name, at in mapped.items()}


def main() -> None:
    for folder in map(Path, sys.argv[1:]):
        with (folder / "pairs.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        measured = [errors(folder, row) for row in rows]
        print(f"{folder.name}: {len(rows)} pairs")
        for name in measured[0]:
            own = np.array([each[name] for each in measured])
            near = np.count_nonzero(own <= np.array([each["best affine"] for each in measured]) + 1)
            print(
                f"  {name:30} median {np.median(own):6.2f} px, {near} within 1 px of the best affine",
                flush=True,
            )


if __name__ == "__main__":
    main()
