"""Maps whose rows jump, through everything that takes a map."""

import numpy as np
import pytest
from row_cases import scanned_map
from scipy.ndimage import map_coordinates

import itk_retina
from itk_retina.images.geometry import Geometry, apply_matrix, scaling_matrix
from itk_retina.images.image import Image
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import lattice
from itk_retina.transforms.physical import to_physical, to_sitk
from itk_retina.transforms.row_table import RowTable
from itk_retina.transforms.warp import warp

SIZE = (400, 400)
GRID = Geometry.of_pixels(SIZE)
PIXELS = lattice([np.arange(400.0)] * 2)[::7]
scans = pytest.mark.parametrize(("degrees", "knots"), [(4, 64), (93, 160)])


def scan(degrees=4, knots=64, **options):
    return scanned_map((0, 0), SIZE, SIZE, degrees, knots, **options)


def distances(first, second):
    return np.linalg.norm(first - second, axis=1)


def test_the_motion_is_scipys_spline_also_by_look_up():
    rows = scan().displacements[-1]
    points = np.random.default_rng(0).uniform(-100, 500, (2000, 2))
    times = apply_matrix(rows.frame, points)[:, 1]
    expected = [
        map_coordinates(np.pad(each, 40, "edge"), [times + 40], prefilter=False)
        for each in rows.coefficients.T
    ]
    np.testing.assert_allclose(rows(points).T, expected, atol=1e-9)
    np.testing.assert_allclose(RowTable(rows).at_times(times), expected, atol=0.02)


@scans
def test_the_inverse_crosses_every_jump(degrees, knots):
    forth = scan(degrees, knots)
    np.testing.assert_allclose(forth.inverse(forth(PIXELS)), PIXELS, atol=1e-4)


@scans
@pytest.mark.parametrize("step", [8, 16])
def test_a_grid_is_as_exact_as_without_the_motion(degrees, knots, step):
    forth = scan(degrees, knots)
    smooth = Map(forth.matrix, forth.displacements[:-1])
    misses = [each.on_grid(SIZE, step).reshape(2, -1).T[::7] - each(PIXELS) for each in (forth, smooth)]
    assert distances(*misses).max() < 0.02


@scans
def test_grids_of_inverses_and_chains_hold_the_jumps(degrees, knots):
    forth, other = scan(degrees, knots), scan(90, seed=1, jump=10, shear=20)
    back = forth.inverse.between(scaling_matrix((0.5, 0.5), 60), np.eye(3)).on_grid(SIZE, 4)
    assert distances(forth(back.reshape(2, -1).T[::7]), PIXELS / 2 + 60).max() < 0.05
    chained = forth.then(other.inverse).on_grid(SIZE, 2)
    assert distances(other(chained.reshape(2, -1).T[::7]), forth(PIXELS)).max() < 0.05


def test_two_motions_in_one_map_are_both_undone():
    forth = scan()
    twice = Map(forth.matrix, (*forth.displacements, scan(90, jump=0.5, shear=3).displacements[-1]))
    assert distances(twice(twice.inverse.on_grid(SIZE, 2).reshape(2, -1).T[::7]), PIXELS).max() < 0.05


@scans
def test_a_warp_either_way_takes_each_pixel_from_its_place(degrees, knots):
    forth = scan(degrees, knots)
    ramps = Image(np.moveaxis(np.indices(SIZE, np.float32)[::-1], 0, -1) + 1, GRID)
    for each in (forth, forth.inverse):
        places = warp(ramps, each, GRID, labels=False).pixels.reshape(-1, 2)[::7] - 1
        inside = GRID.contains(each(PIXELS), margin_px=-1)
        misses = distances(places, each(PIXELS)) if each is forth else distances(forth(places), PIXELS)
        assert misses[inside].max() < 0.05


@scans
def test_simpleitk_follows_the_rows_with_few_parameters(degrees, knots):
    forth = scan(degrees, knots, cells=24)
    physical = to_physical(forth, GRID, GRID)
    theirs, points = to_sitk(physical), np.vstack([PIXELS[::3] + 0.3, forth.inverse(PIXELS[::5])])
    assert distances(np.array([*map(theirs.TransformPoint, points.tolist())]), forth(points)).max() < 0.05
    assert 8 * physical.nonlinear_parameters < 1e6


def test_simpleitk_follows_the_inverse_nearly_everywhere():
    back = scan().inverse
    theirs, points = to_sitk(to_physical(back, GRID, GRID)), PIXELS[::3] + 0.3
    misses = distances(np.array([*map(theirs.TransformPoint, points.tolist())]), back(points))
    assert np.quantile(misses, 0.99) < 0.05


@pytest.mark.parametrize("options", [{}, {"method": "intensity", "transform": "bspline"}])
def test_a_saved_result_with_rows_is_a_start(photograph, tmp_path, options):
    truth = scanned_map((400, 400), (1000, 1000), (384, 384), jump=4, shear=10)
    fixed = Image.from_array(photograph)
    moving = warp(fixed, truth.inverse, Geometry.of_pixels((384, 384)), labels=False)
    verdict = itk_retina.Verdict("ok", 1.0, "It is made up.")
    itk_retina.Result(Source.of(fixed), Source.of(moving), truth, "rows", verdict, {}).save(tmp_path)
    found = itk_retina.register(fixed, moving, start=tmp_path, **options)
    points = PIXELS + 500
    assert np.median(distances(found.map(points), truth(points))) < 1
