import numpy as np
import pytest

from itk_retina.images.geometry import scaling_matrix
from itk_retina.images.image import Image
from itk_retina.images.pyramid import Pyramid
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.pair import Pair
from itk_retina.transforms import Map


@pytest.mark.parametrize(
    ("size", "find"), [((200, 160), Overlap.of), ((200, 160), Overlap.finely), ((40, 50, 30), Overlap.finely)]
)
def test_two_shifted_boxes_overlap_in_a_box(size, find):
    n, pixels = len(size), np.random.default_rng(0).random(size[::-1])
    image = Pyramid(Image.from_array(pixels), retinal=False)
    shift = np.array(size) // 4
    overlap = find(Pair(image, image), Map(scaling_matrix(np.ones(n), shift)))
    np.testing.assert_allclose([overlap.low, overlap.high], [np.zeros(n), size - shift - 1])
    assert overlap.extent**n == pytest.approx(np.prod(size - shift - 1))
    view = View.of(*overlap.levels(1), overlap.map)
    np.testing.assert_allclose(
        view.moving.pixels, pixels[tuple(slice(by, None) for by in shift[::-1])], atol=1e-4
    )
    assert find(Pair(image, image), Map(scaling_matrix(np.ones(n), size))) is None
