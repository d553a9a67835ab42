"""The map as numbers for the page's script: a table to carry points by, and the deformation grid."""

import base64
from typing import Any

import numpy as np

from itk_retina._util.types import Array
from itk_retina.images.geometry import apply_matrix
from itk_retina.report.scene import Scene
from itk_retina.transforms import Transform
from itk_retina.transforms.fit import fit_linear
from itk_retina.transforms.lattice import bounds, lattice

# Nodes a side over the overlap, and over both images. Between them the script interpolates linearly.
FINE_NODES, COARSE_NODES = 81, 25
# Cells along the overlap's longer side, and points along a cell's side.
GRID_CELLS, CELL_POINTS = 12, 3


def map_table(scene: Scene) -> dict[str, Any]:
    """The map's matrix, and the displacement from it at the nodes `xs` by `ys`."""
    both = bounds(np.vstack([scene.fixed.full.box, scene.footprint, scene.focus]))
    axes = list(both.T)
    if not scene.map.is_linear:
        fine = np.linspace(scene.focus[0], scene.focus[1], FINE_NODES)
        coarse = np.linspace(both[0], both[1], COARSE_NODES)
        axes = [np.union1d(*pair) for pair in zip(fine.T.round(2), coarse.T.round(2), strict=True)]
    nodes = lattice(axes)
    return {
        "matrix": scene.map.affine[:2].tolist(),
        "xs": axes[0].tolist(),
        "ys": axes[1].tolist(),
        "displacements": _packed(scene.map(nodes) - apply_matrix(scene.map.affine, nodes)),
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
