import numpy as np
import pytest
from scipy import ndimage

import itk_retina
from itk_retina import metrics, simulate
from itk_retina.errors import InputError
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.optimise.simplex import anneal, between_pixels, simplex
from itk_retina.stages.optimise.template import Roles, Slide, corrected
from itk_retina.transforms import Map, ThinPlate


@pytest.fixture(scope="module")
def scene(photograph):
    """As in the thesis: the disc near the middle of both images, and a small turn."""
    fundus = photograph[330:1030, 60:680]
    return fundus, simulate.simulate_slo(
        fundus, centre=(0.47, 0.48), width=0.62, size=288, degrees=2, curve=0.02
    )


def register(scene, **options):
    fundus, slo = scene
    options = {"scale": 1 / slo.to_photograph.scale} | options
    result = itk_retina.register(fundus, slo.pixels, method="thesis", **options)
    fixed, moving = slo.landmarks()
    return result, np.linalg.norm(result.fixed_to_moving(fixed) - moving, axis=1).mean()


def test_the_spline_improves_on_the_rigid_stage(scene):
    (bent, error), (rigid, rigid_error) = register(scene), register(scene, transform="rigid")
    assert error < min(rigid_error, 1.2)
    assert bent.status == "ok"
    (spline,) = bent.map.displacements
    assert isinstance(spline, ThinPlate)
    assert len(spline.centres) == 16
    assert np.linalg.svd(rigid.map.matrix[:2, :2])[1] == pytest.approx([1 / scene[1].to_photograph.scale] * 2)


@pytest.mark.parametrize(
    "options",
    [
        {"scale": None},
        {"search": "annealing", "rotations": 9, "transform": "rigid"},
        {"pyramid": False, "transform": "rigid"},
        {"illumination": True},
        {"starts": 3},
        {"windows": 3, "stiffness": 0},
        {"metric": "fnmi:features=thesis_best"},
    ],
    ids=str,
)
def test_variants(scene, options):
    assert register(scene, **options)[1] < 2.5


def test_the_slo_may_be_the_fixed_image(scene):
    fundus, slo = scene
    result = itk_retina.register(slo.pixels, fundus, method="thesis", scale=slo.to_photograph.scale)
    fixed, moving = slo.landmarks()
    assert np.linalg.norm(result.moving_to_fixed(fixed) - moving, axis=1).mean() < 1.2


def test_a_view_far_from_the_centre_needs_a_start(photograph):
    slo = simulate.simulate_slo(photograph, centre=(0.25, 0.48), width=0.25, size=288, degrees=10)
    assert register((photograph, slo))[0].status != "ok"
    assert register((photograph, slo), initial="search")[1] < 1.5
    assert register((photograph, slo), landmarks=slo.landmarks(2), scale=None)[1] < 1.5


def test_a_view_of_the_disc_starts_from_the_disc_finder(scene):
    view = scene[0], simulate.simulate_slo(scene[0], centre=(0.26, 0.48), width=0.4, size=288, degrees=1)
    assert register(view, initial="disc", transform="rigid")[1] < 1.5


def test_the_stored_variables_give_the_metric_itself():
    random = np.random.default_rng(0)
    large = ndimage.gaussian_filter(random.normal(size=(320, 320)), 3)
    small = large[:288, :288] + 0.05 * random.normal(size=(288, 288))
    images = [
        Pyramid(Image(pixels, Geometry.of_pixels(pixels.shape)), retinal=False) for pixels in (small, large)
    ]
    slide = Slide(Roles(*images, True, metrics.RMI(), False), Map.identity(), 1, 4)
    last = slide.within(4)[-1]
    assert last(3, -2) == pytest.approx(metrics.RMI()(small[216:, 216:], large[214:286, 219:291]), rel=1e-3)


def test_illumination_correction_is_the_printed_formula():
    pixels = np.random.default_rng(0).uniform(50, 100, (60, 60)) * np.linspace(1, 3, 60)
    background = ndimage.gaussian_filter(pixels, 5)
    expected = background.max() / background * (pixels - background) + pixels.mean()
    assert corrected(pixels, np.ones((60, 60), bool), 5) == pytest.approx(expected, abs=0.01)


def test_annealing_leaves_a_local_peak_where_the_simplex_stays():
    def surface(x, y):
        return max(1 - (x * x + y * y) / 50, 2 - ((x - 14.3) ** 2 + (y + 9) ** 2) / 40, 0)

    assert simplex(surface, (1, 1), 2) == (0, 0)
    peak = anneal(surface, (1, 1), 25, np.random.default_rng(0))
    assert between_pixels(surface, peak) == pytest.approx([14.3, -9])


@pytest.mark.parametrize(
    "options",
    [
        {"transform": "affine"},
        {"search": "powell"},
        {"seed": 3},
        {"windows": 5, "transform": "rigid"},
        {"rotation": 5, "rotations": 7},
        {"initial": "disc", "landmarks": [[300, 300, 100, 100]]},
    ],
    ids=str,
)
def test_options_that_cannot_be_honoured_are_refused(scene, options):
    with pytest.raises(InputError):
        register(scene, **options)
