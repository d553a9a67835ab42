"""Maps of a scan during which the eye moved."""

import numpy as np

from itk_retina.transforms import BSpline, Map, Quadratic, RowMotion
from itk_retina.transforms.fit import affine_matrix, rotation_matrix
from itk_retina.transforms.lattice import over_box


def scanned_map(low, high, moving_size, degrees=4.0, knots=96, cells=12, jump=50.0, shear=200.0, seed=0):
    """A box of fixed pixels onto a moving image: curved, with tremor, a shear, and a jump there and back."""
    random, (low, high) = np.random.default_rng(seed), np.array([low, high], float)
    width = np.mean(moving_size)
    linear = width / np.mean(high - low) * rotation_matrix(-7)
    smooth = [
        each.with_coefficients(random.normal(0, spread, each.coefficients.shape))
        for each, spread in (
            (Quadratic.over(low, high), width / 100),
            (BSpline.over(low, high, (high - low) / cells), width / cells / 50),
        )
    ]
    fast, slow = rotation_matrix(degrees).T
    rows, knot = RowMotion.over(over_box(low, high, 2), slow, knots), np.arange(knots)

    def ramp(at):
        return np.clip((knot - int(at * knots)) / 2, 0, 1)

    along = jump * (ramp(0.3) - ramp(0.36) + ramp(0.7)) + shear * (knot / knots - 0.5)
    # Rows are skipped at one jump, and crowd to half their distance after another.
    across = 0.4 * jump * ramp(0.3) - 0.5 * width / knots * np.clip(knot - int(0.7 * knots), 0, 6)
    motion = np.column_stack([along, across]) + random.normal(0, width / knots / 25, (knots, 2))
    motion = motion @ (rotation_matrix(-7) @ np.column_stack([fast, slow])).T
    matrix = affine_matrix(linear, (low + high) / 2, np.divide(moving_size, 2))
    return Map(matrix, (*smooth, rows.with_coefficients(motion)))
