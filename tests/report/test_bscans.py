import numpy as np

from itk_retina.images.image import Image
from itk_retina.io.source import Source
from itk_retina.report.bscans import write_bscan_lines


def test_an_ascan_without_a_place_has_no_row_and_the_others_keep_their_numbers(tmp_path):
    lines = np.full((2, 2, 2), np.nan)
    lines[1, 0] = 3, 4
    onto = Source.of(Image.from_array(np.zeros((16, 16), np.uint8)))
    write_bscan_lines(tmp_path / "a.csv", lines, onto)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1), [2, 1, 3, 4])
    write_bscan_lines(tmp_path / "a.png", lines, onto)
