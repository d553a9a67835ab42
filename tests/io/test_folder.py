import pytest

from itk_retina import InputError
from itk_retina.io.folder import refuse_inputs


def test_an_input_is_refused_as_an_output_by_any_name_and_when_it_is_missing(tmp_path):
    image, link = tmp_path / "image.png", tmp_path / "link.png"
    image.touch()
    link.hardlink_to(image)
    inputs = [None, "\0", image, str(tmp_path / "moved.png")]
    for output in (image, link, tmp_path / "moved.png", tmp_path / "new" / ".." / "moved.png"):
        with pytest.raises(InputError, match="is one of the inputs"):
            refuse_inputs(output, inputs)
    refuse_inputs(tmp_path / "other.png", inputs)
