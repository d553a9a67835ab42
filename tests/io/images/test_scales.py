"""What counts as millimetres, and that the space which we exchange with ITK is ITK's."""

import itk
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import retina, second_view

import itk_retina
from itk_retina.cli import main
from itk_retina.images.geometry import Geometry
from itk_retina.images.image import Image
from itk_retina.images.scale import is_scale
from itk_retina.io.images.read import as_image, read_image
from itk_retina.io.images.write import write_image
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

PHOTO = retina()
SLO, TRUTH = second_view(PHOTO)
GREY = PHOTO[:60, :90, 1].copy()


def save(path, pixels=GREY, orientation=None, **options):
    exif = PIL.Image.Exif()
    exif.update({274: orientation} if orientation else {})
    if path.suffix == ".tif":
        options["tiffinfo"] = dict(exif)
    PIL.Image.fromarray(pixels).save(path, exif=exif, **options)
    return path


def spaced(pixels, *spacing):
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing(spacing)
    return image


def nrrd(path, lines, pixels=GREY):
    head = f"NRRD0004\ntype: uchar\ndimension: 2\nsizes: {pixels.shape[1]} {len(pixels)}\nencoding: raw\n"
    path.write_bytes(f"{head}{lines}\n\n".encode() + pixels.tobytes())
    return path


def in_space(unit):
    grid = "space dimension: 2\nspace directions: (10,0) (0,16)\nspace origin: (50,-70)"
    return f'{grid}\nspace units: "{unit}" "{unit}"'


def in_metaimage(path):
    sitk.WriteImage(spaced(GREY, 10, 16), path)
    path.write_bytes(path.read_bytes().replace(b"DimSize", b"DistanceUnits = um\nDimSize"))


def in_nifti(path):
    sitk.WriteImage(spaced(GREY, 10, 16), path)
    path.write_bytes(path.read_bytes()[:123] + b"\x03" + path.read_bytes()[124:])


def in_imagej(unit, resolution, **more):
    return lambda path: tifffile.imwrite(
        path, GREY, imagej=True, resolution=resolution, metadata={"unit": unit, **more}
    )


def in_ome(**sizes):
    return lambda path: tifffile.imwrite(
        path, GREY, metadata={f"PhysicalSize{k}": v for k, v in sizes.items()}
    )


# Each states pixels of 10 by 16 micrometres.
CALIBRATED = {
    "space.nrrd": lambda path: nrrd(path, in_space("um")),
    "micro sign.nrrd": lambda path: nrrd(path, in_space("\N{MICRO SIGN}m")),
    "axes.nrrd": lambda path: nrrd(path, 'spacings: 10 0.0016\nunits: "microns" "cm"'),
    "units.mha": in_metaimage,
    "units.nii": in_nifti,
    "imagej.tif": in_imagej("micron", (1 / 10, 1 / 16)),
    "escaped.tif": in_imagej("\\u00B5m", (1 / 10, 1 / 0.016), yunit="mm"),
    "default.ome.tif": in_ome(X=10, Y=16),
    "units.ome.tif": in_ome(X=0.01, XUnit="mm", Y=16000, YUnit="nm"),
    "metric.tif": lambda path: tifffile.imwrite(path, GREY, resolution=(1000, 625), resolutionunit=3),
}
TAGGED = {
    **{
        f"{dpi} dpi {orientation}{suffix}": lambda path, o=orientation, dpi=dpi: save(
            path, GREY, o, dpi=(dpi, dpi)
        )
        for suffix in (".jpg", ".tif")
        for orientation, dpi in zip(range(1, 9), (72, 96, 150, 300) * 2, strict=True)
    },
    "no dpi 3.jpg": lambda path: save(path, orientation=3),
    "300 dpi 6.png": lambda path: save(path, orientation=6, dpi=(300, 300)),
    "300 dpi.bmp": lambda path: save(path, dpi=(300, 300)),
    "unequal.jpg": lambda path: save(path, dpi=(72, 300)),
    **{
        f"by itk{suffix}": lambda path: sitk.WriteImage(spaced(GREY, 0.3, 0.5), path)
        for suffix in (".png", ".tif", ".jpg")
    },
}


def made_up(fixed, moving):
    """A result whose map is a shift by whole pixels."""
    sides = [Source.of(as_image(each)) for each in (fixed, moving)]
    shift = Map(np.array([[1.0, 0, 3], [0, 1, -5], [0, 0, 1]]))
    return itk_retina.Result(*sides, shift, "rigid", Verdict("ok", 1.0, ""), {})


def grey(image):
    return np.atleast_3d(sitk.GetArrayFromImage(image))[..., 0].astype(int)


@pytest.mark.parametrize("name", CALIBRATED)
def test_a_stated_unit_is_honoured(tmp_path, name):
    CALIBRATED[name](tmp_path / name)
    geometry = read_image(tmp_path / name).geometry
    assert geometry.calibrated
    np.testing.assert_allclose(geometry.spacing, (0.01, 0.016), rtol=1e-6)


@pytest.mark.parametrize("name", ["axes.nrrd", "units.mha", "units.nii", "default.ome.tif"])
@pytest.mark.parametrize("read", [sitk.ReadImage, itk.imread], ids=["SimpleITK", "itk"])
def test_so_is_the_unit_in_a_toolkit_images_metadata(tmp_path, name, read):
    CALIBRATED[name](tmp_path / name)
    given = read(str(tmp_path / name))
    image = as_image(given)
    assert image.geometry.calibrated
    np.testing.assert_allclose(image.geometry.spacing, (0.01, 0.016), rtol=1e-6)
    assert image.to_sitk().GetSpacing() == tuple(given.GetSpacing())


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr"])
def test_a_written_nrrd_keeps_its_unit(tmp_path, suffix):
    image = read_image(nrrd(tmp_path / "a.nrrd", in_space("um")))
    write_image(image, tmp_path / f"b{suffix}")
    assert read_image(tmp_path / f"b{suffix}").geometry == image.geometry
    assert sitk.ReadImage(tmp_path / f"b{suffix}").GetSpacing() == (10, 16)


def test_a_unit_that_is_no_length_gives_the_shape_of_a_pixel_only(tmp_path):
    in_imagej("pixel", (1, 1 / 1.6))(tmp_path / "a.tif")
    for path in (nrrd(tmp_path / "a.nrrd", in_space("deg")), tmp_path / "a.tif"):
        geometry = read_image(path).geometry
        assert not geometry.calibrated
        assert geometry.spacing[1] / geometry.spacing[0] == pytest.approx(1.6)


@pytest.mark.parametrize("dpi", [72, 96, 96.012, 118 * 2.54, 150, 217, 300, 600, 2400])
def test_a_print_resolution_is_no_scale_by_any_route(tmp_path, dpi):
    read = sitk.ReadImage(save(tmp_path / "a.tif", dpi=(dpi, dpi)))
    for name in ("a.nrrd", "a.nii", "a.mha"):  # as Slicer saves a picture
        sitk.WriteImage(sitk.JoinSeries(read), tmp_path / name)
    in_imagej("inch", (dpi, dpi))(tmp_path / "b.tif")
    in_ome(X=25400 / dpi, Y=25400 / dpi)(tmp_path / "b.ome.tif")
    for given in (read, *tmp_path.iterdir()):
        assert not as_image(given).geometry.calibrated


@pytest.mark.parametrize("step", [0.005, 0.01, 0.0114, 0.0127, 6 / 512, 0.02, 0.2, 0.4, 0.5, 500 / 512, 2])
def test_a_devices_spacing_is_a_scale(step):
    assert as_image(spaced(GREY, step, step)).geometry.calibrated


def test_a_placed_volume_of_one_millimetre_has_a_scale_if_its_file_says_so(tmp_path):
    volume = sitk.Image(8, 8, 8, sitk.sitkUInt8)
    for origin, calibrated in (((0, 0, 0), False), ((90, 126, -72), True)):
        volume.SetOrigin(origin)
        sitk.WriteImage(volume, tmp_path / "a.nii")
        assert read_image(tmp_path / "a.nii").geometry.calibrated == calibrated


@pytest.mark.parametrize("name", TAGGED | CALIBRATED)
def test_the_transform_fits_what_simpleitk_makes_of_the_same_files(tmp_path, name):
    (TAGGED | CALIBRATED)[name](path := tmp_path / name)
    other = save(tmp_path / "other.png", PHOTO[:95, :95, 0])
    made_up(other, path).save(tmp_path / "out", report=False)
    for result in (made_up(other, path), itk_retina.load(tmp_path / "out")):
        resampled = sitk.Resample(sitk.ReadImage(path), sitk.ReadImage(other), result.transform)
        assert np.abs(grey(resampled) - np.atleast_3d(result.warp())[..., 0]).max() <= 2
    assert np.abs(grey(result.warp(sitk.ReadImage(path))) - grey(resampled)).max() <= 1
    back = made_up(path, other)
    ours = sitk.Resample(back.warp(sitk.ReadImage(other)), sitk.ReadImage(path))
    theirs = sitk.Resample(sitk.ReadImage(other), sitk.ReadImage(path), back.transform)
    assert grey(ours).any()
    assert np.abs(grey(ours) - grey(theirs)).max() <= 1


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_turned_picture_lies_on_what_simpleitk_read_of_it(tmp_path, orientation):
    path = save(tmp_path / "a.jpg", orientation=orientation, dpi=(300, 300))
    result = made_up(GREY, sitk.ReadImage(path))
    np.testing.assert_allclose(result.warp(path), result.warp(), atol=1)


def test_a_transform_that_simpleitk_made_on_tagged_files_applies_as_there(tmp_path):
    fixed, moving = save(tmp_path / "a.tif", dpi=(300, 300)), save(tmp_path / "b.tif", dpi=(150, 150))
    transform = sitk.Similarity2DTransform(2, 0.1, (0.3, -0.4))
    sitk.WriteTransform(transform, tmp_path / "t.tfm")
    assert main(["apply", tmp_path / "t.tfm", moving, "--reference", fixed, "-o", tmp_path / "c.png"]) == 0
    expected = sitk.Resample(sitk.ReadImage(moving), sitk.ReadImage(fixed), transform)
    assert np.abs(read_image(tmp_path / "c.png").pixels - grey(expected)).max() <= 1


def test_pictures_with_a_calibration_or_a_resolution_still_give_a_picture(tmp_path):
    CALIBRATED["imagej.tif"](tmp_path / "a.tif")
    for fixed in (tmp_path / "a.tif", save(tmp_path / "a.jpg", dpi=(300, 300))):
        written = made_up(fixed, GREY).save(tmp_path / fixed.suffix[1:], report=False)
        assert "registered.png" in [path.name for path in written]


@pytest.mark.parametrize(
    ("fixed_mm", "moving_mm", "pixel_um"),
    [
        (0.009, 0.01, 10),
        (0.009, None, 10),
        (0.9, None, None),
        (9e-6, None, None),
        (0.009, 0.02, None),
        (0.009, 10, 10),
    ],
)
def test_micrometres_need_a_scale_that_an_eye_can_have_and_that_none_contradicts(
    fixed_mm, moving_mm, pixel_um
):
    fixed, moving = (
        Image(pixels, Geometry.of_pixels(pixels.shape[1::-1], step and (step, step)))
        for pixels, step in ((PHOTO, fixed_mm), (SLO, moving_mm))
    )
    summary = itk_retina.register(fixed, moving, transform="affine").error_summary
    assert summary.worst_error_px > 0
    assert summary.worst_error_um == (pixel_um and pytest.approx(pixel_um * summary.worst_error_px, rel=0.1))


@pytest.mark.parametrize("name", ["a.tif", "a.nrrd"])
def test_a_unit_that_only_one_file_states_does_not_scale_a_rigid_map(tmp_path, name):
    tifffile.imwrite(tmp_path / "a.tif", SLO, imagej=True, resolution=(0.1, 0.1), metadata={"unit": "um"})
    nrrd(tmp_path / "a.nrrd", 'spacings: 10 10\nunits: "um" "um"', SLO)
    moving = SLO[9:, 6:] if name == "a.tif" else spaced(SLO[9:, 6:], 10, 10)
    result = itk_retina.register(tmp_path / name, moving, method="intensity", transform="rigid")
    assert result.fixed.geometry.spacing == pytest.approx((0.01, 0.01))
    np.testing.assert_allclose(result.fixed_to_moving([100, 100]), (94, 91), atol=0.2)


def test_stated_oblong_pixels_register(tmp_path):
    flat = np.array(PIL.Image.fromarray(SLO).resize((256, 160), PIL.Image.Resampling.BOX))
    tifffile.imwrite(tmp_path / "a.tif", flat, imagej=True, resolution=(0.1, 1 / 16), metadata={"unit": "um"})
    result = itk_retina.register(PHOTO, tmp_path / "a.tif")
    assert result.status == "ok"
    true = (TRUTH @ [120, 200, 1] + 0.5) / [1, 1.6] - 0.5
    np.testing.assert_allclose(result.fixed_to_moving([120, 200]), true, atol=0.3)


def test_a_film_scanners_resolution_is_no_scale_but_a_typed_spacing_near_it_is():
    assert not any(is_scale([25.4 / dpi] * 2) for dpi in (1500, 1600, 2700, 2900, 3600, 7200))
    assert all(is_scale([micrometres / 1e4] * 2) for micrometres in range(20, 200))
