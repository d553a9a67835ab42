"""Masks and label maps as other tools save them, against the pixels that were marked."""

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from clinic_files import retina, second_view

import itk_retina
from itk_retina import InputError
from itk_retina.cli import main
from itk_retina.io.images.mask import as_mask
from itk_retina.io.images.read import as_image, read_image

MARKED = np.zeros((48, 64), np.uint8)
MARKED[6:20, 8:30] = MARKED[20:36, 8:14] = 1
SAGITTAL = (0, 0, 1, 1, 0, 0, 0, 1, 0)


def placed(pixels, direction=None):
    image = sitk.GetImageFromArray(pixels)
    n = image.GetDimension()
    image.SetSpacing((0.01, 0.02, 0.5)[:n])
    image.SetOrigin((3, -2, 7)[:n])
    image.SetDirection(direction or np.eye(n).ravel())
    return image


def selected(mask, image):
    return as_mask(mask, as_image(image).geometry, "fixed")


def segmentation(path, layers, origin=(0, 0, 0), step=1):
    """As 3D Slicer writes overlapping segments."""
    height, width = layers[0].shape
    path.write_bytes(
        f"NRRD0004\ntype: unsigned char\ndimension: 4\nspace: left-posterior-superior\n"
        f"sizes: {len(layers)} {width} {height} 1\nspace directions: none ({step},0,0) (0,{step},0) (0,0,1)\n"
        f"kinds: list domain domain domain\nencoding: raw\nspace origin: ({','.join(map(str, origin))})\n"
        f"Segment0_ID:=Segment_1\nSegment0_Layer:=0\n\n".encode()
        + np.stack(layers, axis=-1).tobytes()
    )
    return path


@pytest.mark.parametrize("order", ["RAS", "LAI", "PLS", "SRA"])
@pytest.mark.parametrize("slices", [1, 5])
@pytest.mark.parametrize("made", [placed, sitk.GetImageFromArray, lambda pixels: placed(pixels, SAGITTAL)])
def test_a_mask_in_another_order_selects_the_same_pixels(tmp_path, order, slices, made):
    marked = np.stack([MARKED] + [0 * MARKED] * (slices - 1))
    sitk.WriteImage(turned := sitk.DICOMOrient(made(marked), order), tmp_path / "mask.nii")
    for given in (turned, tmp_path / "mask.nii"):
        np.testing.assert_array_equal(selected(given, made(marked)), marked.squeeze())


def test_a_cropped_padded_or_resampled_mask_selects_the_same_pixels():
    for image in (placed(MARKED), placed(MARKED[None], SAGITTAL), sitk.GetImageFromArray(MARKED)):
        n = image.GetDimension()
        halved = sitk.BinShrink(image, (2, 2, 1)[:n])
        for mask in (
            image[5:40, 4:38],
            sitk.ConstantPad(image, (3, 9, 0)[:n]),
            halved,
            sitk.Expand(image, (3, 3, 1)[:n], 1),
        ):
            np.testing.assert_array_equal(selected(mask, image), MARKED)


def test_a_mask_of_one_slice_lies_in_its_volume():
    marked = np.zeros((6, *MARKED.shape), np.uint8)
    marked[4] = MARKED
    np.testing.assert_array_equal(selected(placed(marked)[2:, 3:, 4:5], placed(marked)), marked)


def test_a_picture_lies_pixel_for_pixel_whatever_its_scale(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MARKED, imagej=True, resolution=(0.3, 0.3), metadata={"unit": "um"})
    PIL.Image.fromarray(MARKED).save(tmp_path / "b.tif", dpi=(72, 72))
    turned = sitk.DICOMOrient(sitk.JoinSeries(sitk.ReadImage(tmp_path / "b.tif")), "RAS")
    for mask in (tmp_path / "a.tif", tmp_path / "b.tif", sitk.ReadImage(tmp_path / "b.tif"), turned, MARKED):
        for image in (placed(MARKED), MARKED, tmp_path / "a.tif"):
            np.testing.assert_array_equal(selected(mask, image), MARKED)


def test_a_mask_that_cannot_be_placed_is_refused():
    elsewhere = placed(MARKED)
    elsewhere.SetOrigin((30, 30))
    beside = placed(MARKED)
    beside.SetOrigin((3.5, -1.1))
    for mask, image, cause in (
        (MARKED[1:], placed(MARKED), "is 64 x 47 pixels, but the fixed image is 64 x 48"),
        (sitk.GetImageFromArray(MARKED[1:]), MARKED, "is 64 x 47 pixels"),
        (elsewhere, placed(MARKED), "wholly outside"),
        (beside, placed(MARKED), "marks nothing"),
        (placed(MARKED[None], SAGITTAL), placed(MARKED[None]), "tilted"),
    ):
        with pytest.raises(InputError, match=cause):
            selected(mask, image)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_every_layer_of_a_segmentation_counts(tmp_path, count):
    layers = [MARKED * (np.arange(64) % count == layer).astype(np.uint8) for layer in range(count)]
    path = segmentation(tmp_path / "a.seg.nrrd", layers)
    for given in (path, sitk.ReadImage(path), np.stack(layers, axis=-1)):
        np.testing.assert_array_equal(selected(given, MARKED), MARKED)


@pytest.mark.parametrize("corner", [0, 5])
def test_a_cropped_segmentation_lies_on_a_photograph_as_slicer_read_it(tmp_path, corner):
    for dpi, step in ((None, 1), ((300, 300), 25.4 / 300)):
        PIL.Image.fromarray(MARKED).save(tmp_path / "a.jpg", **{"dpi": dpi} if dpi else {})
        origin = (corner * step, corner * step, 0)
        path = segmentation(tmp_path / "a.seg.nrrd", [MARKED[corner:40, corner:40]] * 2, origin, step)
        np.testing.assert_array_equal(selected(path, tmp_path / "a.jpg"), MARKED)


def test_paint_on_a_transparent_layer_is_the_mask(tmp_path):
    painted = np.dstack([255 * (1 - MARKED)] * 3 + [255 * MARKED])
    PIL.Image.fromarray(painted).save(tmp_path / "a.png")
    for given in (painted, tmp_path / "a.png", sitk.ReadImage(tmp_path / "a.png")):
        np.testing.assert_array_equal(selected(given, MARKED), MARKED)


def with_palette(indices, colours, **options):
    def write(path):
        picture = PIL.Image.fromarray(indices)
        picture.putpalette(np.array(colours, np.uint8).tobytes())
        picture.save(path, **options)

    return write


INVERTING = [[255 - index] * 3 for index in range(256)]
MASKS = {
    "imagej.tif": lambda path: tifffile.imwrite(
        path, 255 * MARKED, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None
    ),
    "16 bit.tif": lambda path: tifffile.imwrite(path, MARKED.astype(np.uint16), photometric="miniswhite"),
    "bool.tif": lambda path: tifffile.imwrite(path, MARKED > 0),
    "fax.tif": lambda path: tifffile.imwrite(
        path, MARKED == 0, photometric="miniswhite", software="MATLAB", metadata=None
    ),
    **{f"inverting{suffix}": with_palette(255 * MARKED, INVERTING) for suffix in (".png", ".bmp", ".tif")},
    "white first.png": with_palette(1 - MARKED, [[255] * 3, [0] * 3]),
    "white first.gif": with_palette(1 - MARKED, [[255] * 3, [0] * 3]),
}
LABELS = {
    "on white.png": with_palette(MARKED, [[255] * 3, [255, 0, 0]]),
    "on purple.tif": with_palette(MARKED, [[68, 1, 84], [253, 231, 36]]),
    "transparent.png": with_palette(1 - MARKED, [[0] * 3, [255] * 3], transparency=1),
}


@pytest.mark.parametrize("name", MASKS | LABELS)
def test_how_a_mask_is_shown_does_not_invert_it(tmp_path, name):
    (MASKS | LABELS)[name](tmp_path / name)
    np.testing.assert_array_equal(selected(tmp_path / name, MARKED), MARKED)
    if name in MASKS:
        np.testing.assert_array_equal(read_image(tmp_path / name).pixels > 0, MARKED)


def test_labels_under_an_inverting_table_keep_their_values(tmp_path):
    labels = MARKED + MARKED[::-1]
    tifffile.imwrite(tmp_path / "a.tif", labels, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif", labels=True).pixels, labels)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").pixels, 255 - labels)


def test_apply_carries_a_segmentations_layers_as_labels(tmp_path, capsys):
    photo = retina()
    result = itk_retina.register(photo, second_view(photo)[0])
    result.save(tmp_path / "out", report=False)
    layers = [np.pad(each, ((100, 108), (90, 102))) for each in (MARKED * 3, MARKED[::-1] * 7)]
    command = ["apply", tmp_path / "out", segmentation(tmp_path / "a.seg.nrrd", layers), "-o"]
    assert main([*command, tmp_path / "b.seg.nrrd"]) == 0
    assert b"kinds: list domain" in (tmp_path / "b.seg.nrrd").read_bytes()
    expected = np.stack([result.warp(layer, labels=True) for layer in layers], axis=-1)
    np.testing.assert_array_equal(read_image(tmp_path / "b.seg.nrrd").pixels, expected)
    assert main([*command, tmp_path / "b.png"]) == 2
    assert "layers" in capsys.readouterr().err
    with pytest.raises(InputError, match="segmentation of several layers"):
        itk_retina.register(photo, tmp_path / "a.seg.nrrd")
