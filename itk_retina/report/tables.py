"""The map as numbers for the page's script: a table to carry points by, and the deformation grid."""

import base64
from typing import Any

import numpy as np

from itk_retina._util.types import Array, Points
from itk_retina.images.geometry import apply_matrix
from itk_retina.report.scene import Scene
from itk_retina.transforms import Chain, Inverse, Map, Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import bounds, lattice

# Nodes a side over the overlap, and over both images. Between them the script interpolates linearly.
FINE_NODES, COARSE_NODES = 81, 25
# Cells along the overlap's longer side, and points along a cell's side.
GRID_CELLS, CELL_POINTS = 12, 3


def map_table(scene: Scene) -> dict[str, Any]:
    """The map as the script's `mapOf` reads it."""
    both = bounds(np.vstack([scene.fixed.box, scene.footprint, scene.focus]))
    return _table(scene.map, scene.focus, both)


def _table(transform: Transform, focus: Points, both: Points) -> dict[str, Any]:
    """No lattice holds a jump, so a transform with row motion is given by its parts."""
    table: dict[str, Any] = {"matrix": transform.affine[:2].tolist()}
    if transform.is_smooth or not isinstance(transform, Map | Inverse | Chain):
        return table | _displacements(transform, focus, both)
    if isinstance(transform, Map):
        rest, rows = transform.split_rows()
        motion = {"frame": rows.motion.frame[:2].tolist(), "knots": _packed(rows.motion.coefficients)}
        return table | motion | {"kind": "rows", "rest": _table(rest, focus, both)}
    if isinstance(transform, Inverse):
        undone = _table(transform.inverse, transform.box_around(focus), transform.box_around(both))
        return table | {"kind": "inverse", "undone": undone}
    steps = []
    for step in transform.steps:
        steps.append(_table(step, focus, both))
        focus, both = step.box_around(focus), step.box_around(both)
    return table | {"kind": "chain", "steps": steps}


def _displacements(transform: Transform, focus: Points, both: Points) -> dict[str, Any]:
    """From the transform's matrix, at the nodes `xs` by `ys`."""
    axes = list(both.T)
    if not transform.is_linear:
        fine = np.linspace(focus[0], focus[1], FINE_NODES)
        coarse = np.linspace(both[0], both[1], COARSE_NODES)
        axes = [np.union1d(*pair) for pair in zip(fine.T.round(2), coarse.T.round(2), strict=True)]
    nodes = lattice(axes)
    return {
        "kind": "table",
        "xs": axes[0].tolist(),
        "ys": axes[1].tolist(),
        "displacements": _packed(transform(nodes) - apply_matrix(transform.affine, nodes)),
    }


def deformation_grid(scene: Scene, fixed_to_moving: Transform) -> dict[str, Any]:
    """A square grid over the overlap, and how far the map moves each node from where an affine one would."""
    box = scene.focus if scene.overlap is None else scene.overlap
    spacing = np.array(scene.fixed.geometry.spacing)
    extent = np.maximum(box[1] - box[0], 1) * spacing
    counts = np.maximum(np.round(GRID_CELLS * extent / extent.max()), 1).astype(int) * CELL_POINTS + 1
    axes = [np.linspace(low, high, count) for low, high, count in zip(*box, counts, strict=True)]
    nodes = lattice(axes)
    shifts = np.zeros_like(nodes)
    if not fixed_to_moving.is_linear:
        to_fixed = np.eye(3) if scene.to_volume is None else scene.to_volume
        points = apply_matrix(to_fixed, nodes)
        straight = apply_matrix(fit_linear("affine", points, fixed_to_moving(points)), points)
        shifts = np.nan_to_num(fixed_to_moving.inverse(straight) - points) @ to_fixed[:-1, :-1]
    return {"xs": axes[0].tolist(), "ys": axes[1].tolist(), "every": CELL_POINTS, "shifts": _packed(shifts)}


def _packed(values: Array) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()
