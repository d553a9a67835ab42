from pathlib import Path

import numpy as np
import pydicom
import pytest
from clinic_files import PRIVATE, retina, rewrite_dicom, write_dicom
from pydicom import uid
from pydicom.data import get_testdata_file

from itk_retina.errors import InputError
from itk_retina.io.images.read import read_image

RGB = retina(96)[:64].copy()
GREY = RGB[..., 1].copy()


def test_a_video_and_a_report_are_refused_with_their_cause(tmp_path):
    made = write_dicom(tmp_path / "video.dcm", RGB, syntax=uid.MPEG4HP41, encode=lambda _: b"frames")
    with pytest.raises(InputError, match=r"cannot decode its compression \(MPEG-4"):
        read_image(tmp_path / "video.dcm")
    del made.Rows, made.PixelData
    made.save_as(tmp_path / "report.dcm", enforce_file_format=True)
    with pytest.raises(InputError, match="holds no image"):
        read_image(tmp_path / "report.dcm")


@pytest.mark.parametrize("kind", [uid.EncapsulatedPDFStorage, uid.RawDataStorage])
def test_a_file_without_an_image_is_named_by_its_class(tmp_path, kind):
    write_dicom(tmp_path / "a.dcm", GREY, SOPClassUID=kind)
    rewrite_dicom(tmp_path / "a.dcm", Rows=None, Columns=None, PixelData=None)
    with pytest.raises(InputError, match=f"holds no image .*{kind.name}"):
        read_image(tmp_path / "a.dcm")


def test_files_with_less_than_a_preamble_are_read(tmp_path):
    made = write_dicom(tmp_path / "whole", GREY)
    (tmp_path / "mark").write_bytes((tmp_path / "whole").read_bytes()[128:])
    (tmp_path / "meta").write_bytes((tmp_path / "whole").read_bytes()[132:])
    del made.file_meta
    pydicom.dcmwrite(tmp_path / "big", made, implicit_vr=False, little_endian=False)
    for name in ("mark", "meta", "big"):
        np.testing.assert_array_equal(read_image(tmp_path / name).pixels, GREY)


def test_an_index_and_other_strays_in_a_folder_are_passed_over(tmp_path):
    write_dicom(tmp_path / "IM1", GREY)
    for name in ("DICOMDIR", "rtplan_truncated.dcm", "reportsi.dcm"):
        (tmp_path / name).write_bytes(Path(get_testdata_file(name, download=False)).read_bytes())
    (tmp_path / "._IM1").write_bytes(b"\0\5\26\7")
    np.testing.assert_array_equal(read_image(tmp_path).pixels, GREY)
    with pytest.raises(InputError, match=r"Media Storage Directory.*a series' folder"):
        read_image(tmp_path / "DICOMDIR")


@pytest.mark.parametrize("kept", [420, -1000])
def test_a_message_about_a_folder_names_no_file_in_it(tmp_path, kept):
    (tmp_path / "0.txt").touch()
    path = tmp_path / f"{PRIVATE[0]}.dcm"
    write_dicom(path, GREY)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"its file 2, counting by name, is cut off") as error:
        read_image(tmp_path)
    assert PRIVATE[0] not in str(error.value)
