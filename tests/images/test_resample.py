import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from itk_retina.images.geometry import apply_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import reduced, resize
from itk_retina.transforms.lattice import lattice


@pytest.mark.parametrize("size", [(170, 130), (110, 85), (43, 120), (37, 31), (260, 90), (100, 75), (9, 7)])
def test_reducing_is_nearly_an_average_by_area(size):
    sigma = max(200 / size[0], 150 / size[1], 1)
    image = gaussian_filter(np.random.default_rng(0).normal(size=(150, 200)), sigma).astype(np.float32)
    misses = (reduced(image, size) - resize(image, size))[1:-1, 1:-1]
    assert misses.std() < 0.05 * image.std()


@pytest.mark.parametrize("seed", range(8))
def test_a_level_of_a_ramp_has_its_values_where_its_matrix_says(seed):
    random = np.random.default_rng(seed)
    rows, columns = np.indices((301, 417), np.float32)
    box = random.uniform(-20, 90, 2), random.uniform(220, 450, 2)
    level = Pyramid(Image.from_array(columns + 2 * rows), retinal=False).level(random.uniform(1, 7, 2), box)
    places = apply_matrix(level.to_full, lattice([np.arange(count) for count in level.size]))
    expected = (places @ [1, 2]).reshape(level.pixels.shape)
    np.testing.assert_allclose(level.pixels[2:-2, 2:-2], expected[2:-2, 2:-2], atol=0.01)
