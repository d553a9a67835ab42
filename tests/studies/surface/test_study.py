import csv
from itertools import product

import cv2
import numpy as np
import pytest
from PIL import Image

import itk_retina
from itk_retina import InputError, study_surface
from itk_retina.cli import main
from itk_retina.studies.surface.figures import basins, figures_of
from itk_retina.transforms import Map
from itk_retina.transforms.fit import affine_matrix, rotation_matrix

SMALL = {"size": 32, "rotations": 3, "step_deg": 4, "reach": 0.25}


def climb(values, place):
    while True:
        around = [tuple(np.add(place, step)) for step in product((-1, 0, 1), repeat=values.ndim)]
        inside = [
            p for p in around if min(p) >= 0 and np.less(p, values.shape).all() and values[p] > values[place]
        ]
        if not inside:
            return place
        place = max(inside, key=values.__getitem__)


@pytest.mark.parametrize("seed", range(4))
def test_basins_equal_climbing_from_every_start(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(1 + seed, 7, 9))
    values[rng.random(values.shape) < 0.15] = np.nan
    labels, peaks = basins(values)
    assert (np.diff(values[tuple(peaks.T)]) < 0).all()
    assert np.array_equal(labels < 0, np.isnan(values))
    for place in map(tuple, np.argwhere(np.isfinite(values))):
        assert tuple(peaks[labels[place]]) == climb(values, place)


def test_the_figures_of_a_surface_worked_by_hand():
    values = np.array([[[2, 1, 4, 6, 10, 8, 0, 3, 5, 5.0]]])
    found = figures_of(values, 2.0 * (np.arange(10) - 3), np.zeros(1), np.zeros(1))
    assert (found.peak_distance_px, found.local_maxima, found.capture_range_px) == (2, 2, 6)
    assert (found.convergence, found.risk, found.distinctiveness) == pytest.approx((0.6, 0.3, 0.3))


@pytest.mark.parametrize("swap", [False, True])
def test_peaks_lie_on_the_truth_whichever_image_is_fixed(photograph, swap):
    to_photograph = affine_matrix(0.8 * rotation_matrix(10), np.zeros(2), np.array([400, 350]))
    view = 255 - cv2.warpAffine(
        photograph[..., 1], to_photograph[:2], (512, 512), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    corners = np.array([[0, 0], [511, 0], [0, 511.0]])
    points = Map(to_photograph)(corners), corners
    order = slice(None, None, -1 if swap else 1)
    metrics = ["fnmi", "mi:bins=12", "mi:bins=12,density=partial_volume"]
    images = (photograph, view)[order]
    study = study_surface(*images, metrics, landmarks=points[order], **SMALL | {"size": 48, "reach": 0.1})
    for surface in study.surfaces.values():
        assert surface.values.shape == (3, len(surface.y_px), len(surface.x_px))
        assert (surface.overall.peak_distance_px, surface.overall.peak_rotation_deg) == (0, 0)
    width = 512 * (0.8 if swap else 1)
    assert np.diff(surface.x_px) * 48 == pytest.approx(width, rel=0.05)


def test_a_wrong_truth_shows_as_the_peaks_distance(photograph, slo):
    fixed, moving = (side[[16, 18, 30, 32]] for side in slo.landmarks())
    wrong = (moving - 255.5) @ rotation_matrix(4).T + 255.5 + [30, -40]
    found = study_surface(photograph, slo.pixels, landmarks=(fixed, wrong), **SMALL | {"size": 64})
    figures = found.surfaces["fnmi"].overall
    assert figures.peak_distance_px == pytest.approx(50, abs=6)
    assert figures.peak_rotation_deg == 4


def test_images_of_one_field_have_room_and_both_routes_agree(photograph):
    image = cv2.resize(photograph, (300, 300), interpolation=cv2.INTER_AREA)
    noisy = image[..., 1] + np.random.default_rng(0).normal(0, 3, (300, 300))
    points = [[50, 50], [250, 60], [100, 240]]
    study = study_surface(
        image, noisy, ["rmi:radius=0", "ncc"], landmarks=(points, points), **SMALL | {"reach": 1}
    )
    gaussian, correlation = (surface.values for surface in study.surfaces.values())
    assert 300 < np.isfinite(gaussian[0]).sum() < gaussian[0].size
    np.testing.assert_allclose(gaussian, -np.log1p(-(correlation**2)) / 2, rtol=1e-3, atol=1e-6)


def test_without_a_truth_only_a_trusted_registration_stands_for_it(photograph, slo, demo_result):
    own = study_surface(photograph, slo.pixels, **SMALL)
    given = study_surface(photograph, slo.pixels, true_transform=demo_result, **SMALL)
    assert (own.truth, given.truth) == ("registered", "true_transform")
    assert "no truth was given" in str(own)
    assert (
        own.surfaces["fnmi"].overall.peak_distance_px == given.surfaces["fnmi"].overall.peak_distance_px == 0
    )
    with pytest.raises(InputError, match="not trusted"):
        study_surface(photograph, np.random.default_rng(0).random((200, 200)))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"rotations": 4}, "odd"),
        ({"size": 512, "rotations": 361}, "places"),
        ({"sizes": 3}, "no option"),
        ({"metrics": ["mi", "MI"]}, "once"),
        ({"landmarks": [[1, 1, 2, 2]]}, "at least 2"),
        ({"landmarks": [[0, 0, 62, 62], [1, 1, 63, 63]]}, "overlap"),
        ({}, "flat"),
    ],
)
def test_bad_input_is_named(bad, message):
    given = {"landmarks": [[0, 0, 0, 0], [50, 50, 50, 50]], "field": False, **SMALL} | bad
    with pytest.raises(InputError, match=message):
        study_surface(np.ones((64, 64)), np.ones((64, 64)), **given)


def test_the_command_on_a_pair_and_on_a_table(slo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(slo.pixels).save("slo.png")
    header = "fixed_x,fixed_y,moving_x,moving_y"
    np.savetxt("points.csv", np.hstack(slo.landmarks()), "%f", ",", header=header, comments="")
    fundus = itk_retina.simulate.PHOTOGRAPH
    (tmp_path / "pairs.csv").write_text(
        f"id,fixed,moving,landmarks\na,{fundus},slo.png,points.csv\nb,{fundus},gone.png,points.csv\n"
    )
    options = ["--size", 32, "--rotations", 1, "--reach", 0.3, "--metric", "fmi", "ncc"]
    one = ["surface", fundus, "slo.png", "--landmarks", "points.csv", "-o", "one", *options]
    assert main(one) == main(one) == 0
    assert main(["surface", "pairs.csv", "-j", 1, "-o", "all", *options]) == 3
    assert "gone.png" in capsys.readouterr().err
    single, table = (
        list(csv.DictReader((tmp_path / name / "surfaces.csv").read_text().splitlines()))
        for name in ("one", "all")
    )
    assert len(table) == 4
    assert [row | {"id": "a"} for row in single] == table
    for name in ("one/surface.png", "all/surface_a.png", "all/convergence.png"):
        with Image.open(name) as picture:
            assert np.std(picture) > 10
    (tmp_path / "one/surface.png").write_bytes(mine := (tmp_path / "slo.png").read_bytes())
    assert main(one) == 2
    assert (tmp_path / "one/surface.png").read_bytes() == mine
