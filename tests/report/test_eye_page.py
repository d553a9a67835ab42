"""The file of an eye's report and its notebook output, without a browser."""

import base64
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from eye_cases import aligned_fields, fields
from report_cases import data_in, decoded, eye_of, ring_eye
from scipy.interpolate import RegularGridInterpolator

import itk_retina
from itk_retina.eye.montage.compose import Montage, montage_of
from itk_retina.eye.report import overview
from itk_retina.eye.report.diagram import diagram_of
from itk_retina.eye.report.notebook import eye_summary_html
from itk_retina.eye.report.page import eye_report_html
from itk_retina.images.geometry import apply_matrix, scaling_matrix
from itk_retina.io.source import Source
from itk_retina.report.tables import sampled_table
from itk_retina.transforms import Map
from itk_retina.transforms.lattice import whole_box


def test_a_thousand_frames_give_a_small_page_of_a_sample_with_the_doubtful_ones(monkeypatch):
    frame = np.random.default_rng(0).integers(0, 256, (48, 48), np.uint8)
    eye = eye_of([frame] * 1000, statuses={0: "failed", 503: "uncertain", 777: "failed"})
    filed = replace(eye.placements[0].source, path=Path("film.avi"), saved_identity="a")
    eye = replace(eye, placements=tuple(replace(each, source=replace(filed)) for each in eye.placements))
    sources = 1 + np.arange(48 * 48).reshape(48, 48) % 500
    read = []
    monkeypatch.setattr(Source, "read", lambda source: read.append(source) or source.held)
    html = eye_report_html(eye, montage=Montage(frame, sources, np.eye(3)))
    shown = [image["index"] for image in data_in(html)["images"]]
    assert len(shown) == len(read) == 60
    assert {0, 1, 503, 777, 999} <= set(shown)
    assert np.diff(shown).max() < 20
    assert html.count("<tr ") == 1000
    assert "60 of the 1000 images" in html
    assert len(html) < 1e6


def test_even_fifty_images_of_noise_stay_under_8_mb():
    noise = np.random.default_rng(0).integers(0, 256, (560, 560), np.uint8)
    html = eye_report_html(
        eye_of([noise] * 50), montage=Montage(noise, np.zeros(noise.shape, int), np.eye(3))
    )
    assert 4e6 < len(html.encode()) < 8e6
    assert len(data_in(html)["images"]) == 50


def test_no_picture_shows_text_from_the_margin_or_from_the_retina():
    images = [each.pixels.copy() for each in fields()[:2]]
    for pixels in images:
        for place in ((2, 14), (130, 200)):
            cv2.putText(pixels, "JANE DOE", place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1)
    # A seam through a name leaves too few letters in the montage to be found as a line.
    pixels, sources = np.hstack(images), np.tile(np.arange(768) // 384, (384, 1))
    pixels[:, 150:384] = 0
    eye = eye_of(images, [Map.identity(), Map(scaling_matrix((1, 1), (384, 0)))], retinal=True)
    pages = eye_report_html(eye, montage=Montage(pixels, sources, np.eye(3))), eye_summary_html(eye)
    pictures = [decoded(url) for page in pages for url in re.findall(r'data:image/jpeg[^"]+', page)]
    assert len(pictures) == 4
    for picture in pictures:
        assert picture[..., 2].max() < 190
        assert (picture[..., 0] > 60).mean() > 0.4


def test_dark_frames_look_alike_whether_or_not_they_hold_a_bright_speck():
    frames = np.tile(np.random.default_rng(0).integers(20, 90, (200, 200), np.uint8), (2, 1, 1))
    frames[1, 100, 100] = 140
    first, second = (
        decoded(each["url"]) for each in data_in(eye_report_html(eye_of(frames)))["pictures"][1:]
    )
    assert first.mean() == pytest.approx(second.mean(), abs=1)
    assert first.mean() > 2 * frames.mean()


def test_a_montage_that_is_given_is_used_at_any_size(monkeypatch):
    eye, _ = ring_eye()
    small = montage_of(eye)
    pixels, sources = (np.repeat(np.repeat(each, 5, 0), 5, 1) for each in (small.pixels, small.sources))
    monkeypatch.setattr(overview, "montage_of", pytest.fail)
    large = Montage(pixels, sources, scaling_matrix((5, 5), 2) @ small.from_canvas)
    data = data_in(eye_report_html(eye, montage=large))
    assert max(data["size"]) == 2048
    assert list(data["outlines"]) == ["0", "1", "2"]
    corners = (apply_matrix(small.from_canvas, whole_box((400, 400))) + 0.5) * 2048 / max(small.sources.shape)
    outline = np.array(data["outlines"]["0"]) + 0.5
    assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx(corners.ravel(), abs=1)


@pytest.mark.parametrize(("tolerance", "most_nodes"), [(0.05, 2000), (1, 2000), (0.001, 100)])
def test_a_sampled_table_is_as_coarse_as_its_tolerance_and_its_budget_allow(tolerance, most_nodes):
    bent = ring_eye()[0].placements[1].to_canvas
    table = sampled_table(bent, whole_box((600, 600)), tolerance, most_nodes)
    nodes = np.frombuffer(base64.b64decode(table["displacements"]), "<f4").reshape(-1, len(table["xs"]), 2)
    points = np.random.default_rng(0).uniform(0, 599, (2000, 2))
    shifts = RegularGridInterpolator((table["ys"], table["xs"]), nodes.astype(float))(points[:, ::-1])
    miss = np.linalg.norm(apply_matrix(bent.affine, points) + shifts - bent(points), axis=1).max()
    assert nodes.size / 2 <= most_nodes
    assert tolerance / 5 < miss < (1.3 * tolerance if most_nodes > 100 else 1)


def test_fields_lie_in_the_graph_as_in_the_eye_and_failed_images_apart():
    nodes = diagram_of(aligned_fields(), range(7)).nodes
    drawn, true = np.array([nodes[index] for index in range(7)]), np.array(itk_retina.simulate.FIELDS)
    assert np.corrcoef((drawn - drawn[0]).ravel(), (true - true[0]).ravel())[0, 1] > 0.99
    for count, failed in ((2, 1), (60, 0), (60, 45)):
        eye = eye_of([np.zeros((16, 16))] * count, statuses=dict.fromkeys(range(failed), "failed"))
        diagram = diagram_of(eye, range(count))
        places = np.array([diagram.nodes[index] for index in range(count)])
        assert (places[:, 1] > diagram.divider).tolist() == [index < failed for index in range(count)]
        assert (
            np.abs(places - np.divide(diagram.size, 2)) <= np.divide(diagram.size, 2) - diagram.radius
        ).all()
        gaps = np.linalg.norm(places - places[:, None], axis=2)[np.triu_indices(count, 1)]
        assert gaps.min() > 2 * diagram.radius


def test_a_page_names_no_folder_and_keeps_no_pixels(tmp_path):
    aligned_fields().save(tmp_path / "jane_doe", report=False)
    eye = itk_retina.load(tmp_path / "jane_doe")
    for page in (eye_report_html(eye), eye_summary_html(eye)):
        assert "jane_doe" not in page
        assert "7 images: 7 ok" in page
    assert not [each for each in eye.placements if "image" in vars(each.source)]
    (tmp_path / "jane_doe" / "image_003.png").unlink()
    assert re.search(r"(?s)>OK<.*No picture: .*image_003\.png", eye_summary_html(eye))


def test_a_notebook_lists_the_doubts_as_text():
    eye = eye_of([np.full((40, 40), 200, np.uint8)] * 12, statuses=dict.fromkeys(range(1, 12), "failed"))
    odd = replace(eye.placements[1], source=replace(eye.placements[1].source, path=Path("<i>.png")))
    shown = eye_summary_html(replace(eye, placements=(eye.placements[0], odd, *eye.placements[2:])))
    assert "Image 1, &lt;i&gt;.png: failed. Its vessels are failed." in shown
    assert "those of 3 more" in shown
    assert "<script" not in shown
