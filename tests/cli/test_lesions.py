import csv
import json
import shutil

import cv2
import lesion_cases as cases
import numpy as np
import pytest
from lesion_cases import DATES, RADII, YEARS, disc, outlines, true_areas
from roifile import ROI_TYPE, ImagejRoi

import itk_retina
from itk_retina.cli import main
from itk_retina.eye.lesions import realign

NAMES = ["a.png", "=b.png", "c.png"]
FILES = ["mask.png", "outline.geojson", "outline.roi"]
EMPTY = {"type": "MultiPolygon", "coordinates": []}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for number, name in enumerate(NAMES):
        cv2.imwrite(folder / name, cases.visit(number).pixels)
    itk_retina.align([folder / name for name in NAMES]).save(folder / "eye", report=False)
    cv2.imwrite(folder / FILES[0], cases.mask(disc(RADII[0]), 0) * np.uint8(255))
    (folder / FILES[1]).write_text(json.dumps(outlines(2)[1]))
    roi = ImagejRoi.frompoints(np.array(outlines(3)[2]["coordinates"][0]))
    roi.roitype = ROI_TYPE.POLYGON
    roi.tofile(folder / FILES[2])
    return folder


@pytest.fixture
def here(study, tmp_path, monkeypatch):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here, monkeypatch, capsys):
    """Without the second alignment and the plot. It gives the status, and the figures or the error."""
    monkeypatch.setattr(realign, "_aligned_without", lambda eye, *_: eye)
    monkeypatch.setattr("itk_retina.eye.lesions.folder.write_plot", lambda _, path: path.write_text("plot"))

    def run(*words):
        status, printed = main(["lesions", "eye", *words, "--json"]), capsys.readouterr()
        return status, printed.err or json.loads(printed.out)

    return run


def write_page_file(folder, geometries, dates, **changed):
    sources = [each.source for each in itk_retina.load(folder / "eye").placements]
    features = [
        {
            "type": "Feature",
            "geometry": geometry,
            "properties": {"image": index, "identity": sources[index].identity, "date": date} | changed,
        }
        for index, (geometry, date) in enumerate(zip(geometries, dates, strict=True))
    ]
    (folder / "lesions.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def areas(figures):
    return [each["area"] for each in figures["visits"]]


def test_a_file_of_each_kind_gives_tables_and_a_plot(here, capsys):
    before = (here / "eye/eye.json").read_bytes()
    assert main(["lesions", "eye", *FILES, "--dates", *DATES[:3], "--spacing", "0.02"]) == 0
    assert "0.02 mm a pixel of image 0 (a.png), as given" in capsys.readouterr().out
    rows, (growth,) = (
        [*csv.DictReader((here / "eye/lesions" / name).read_text().splitlines())]
        for name in ("areas.csv", "growth.csv")
    )
    truth = true_areas()[:3] * 0.02**2
    assert [float(row["area_mm2"]) for row in rows] == pytest.approx(truth, rel=0.003)
    assert float(rows[2]["gained_since_first_mm2"]) == pytest.approx(truth[2] - truth[0], rel=0.05)
    assert float(growth["growth_mm2_per_year"]) == pytest.approx(np.polyfit(YEARS[:3], truth, 1)[0], rel=0.05)
    assert (rows[1]["name"], rows[1]["date"], rows[0]["lost_since_first_mm2"]) == (
        "'=b.png",
        "2020-07-01",
        "",
    )
    manifest = (here / "eye/lesions/lesions.json").read_text()
    assert json.loads(manifest)["format_version"] == 1 and here.name not in manifest
    assert cv2.imread(here / "eye/lesions/growth.png").std() > 10
    assert (here / "eye/eye.json").read_bytes() == before


def test_a_table_names_images_in_any_order_and_way(here, run):
    (here / "v.csv").write_text(
        f"Study\nDate;Image;Lesion\n25/01/2021;c;{FILES[2]}\n03/04/2020;0;{FILES[0]}\n01/06/2020;=b.png;\n"
    )
    status, figures = run("v.csv")
    assert status == 0 and [each["date"] for each in figures["visits"]] == ["2020-04-03", "2021-01-25"]
    assert areas(figures) == pytest.approx(true_areas()[[0, 2]], rel=0.01)
    assert "mm2" not in (here / "eye/lesions/areas.csv").read_text()
    (here / "v.csv").write_text(f"image,lesion\n0,{FILES[0]}\na.png,{FILES[1]}\n")
    assert "row 3: its image is also that of row 2" in run("v.csv")[1]


def test_a_dash_skips_an_image(run):
    status, figures = run(FILES[0], "-", FILES[2], "--dates", "2020-01-01", "-", "2021-01-01")
    assert status == 0 and [each["image"] for each in figures["visits"]] == [0, 2]


def test_the_pages_file(here, run):
    first, _, third = outlines(3)
    write_page_file(here, outlines(3), map(str, DATES[:3]))
    assert areas(run("lesions.geojson")[1]) == pytest.approx(true_areas()[:3], rel=0.01)
    write_page_file(here, [first, EMPTY, third], ["2020-01-01", "2020-01-01", "2021-01-01"])
    status, figures = run("lesions.geojson")
    assert status == 0 and len(figures["visits"]) == 2
    write_page_file(here, [first, EMPTY], ["2020-01-01", "2021-01-01"])
    status, figures = run("lesions.geojson")
    assert status == 3 and figures["visits"][1]["flags"] == ["vanished"]
    write_page_file(here, [first], [None], image=2)
    assert run("lesions.geojson")[1]["visits"][0]["image"] == 0
    assert "drawn on another image" in run("-", "lesions.geojson", "-")[1]
    write_page_file(here, [first], [None], identity="0123456789abcdef")
    status, message = run("lesions.geojson")
    assert status == 2 and "not this eye's" in message and message.count("\n") == 1


def test_annotations_of_several_classes_are_not_added_up(here, run):
    features = [
        {"type": "Feature", "geometry": outlines(1)[0], "properties": {"classification": {"name": name}}}
        for name in ("Atrophy", "Disc")
    ]
    (here / "q.geojson").write_text(json.dumps(features))
    assert "several classes" in run("q.geojson", "-", "-")[1]
    assert "does not say which image" in run("q.geojson")[1]


def test_only_our_own_unchanged_files_are_replaced(here, run):
    assert run(*FILES)[0] == run(*FILES, "--spacing", "0.02")[0] == 0
    (here / "eye/lesions/areas.csv").write_text("my notes")
    assert "was changed" in run(*FILES)[1]
    (here / "eye/lesions/areas.csv").write_text(f"image,lesion\n0,../../{FILES[0]}\n")
    assert "is one of the inputs" in run("eye/lesions/areas.csv", "--overwrite")[1]


def test_a_feature_of_a_lost_image_is_named(here, run):
    write_page_file(here, outlines(3), map(str, DATES[:3]))
    identity, path = itk_retina.load("eye").placements[1].source.identity, here / "lesions.geojson"
    path.write_text(path.read_text().replace(identity, "lost"))
    assert "feature 2 (image 1, date '2020-07-01'): was drawn" in run("lesions.geojson")[1]


def test_a_visit_that_is_dated_but_not_outlined_is_flagged_before_the_first_outline(here, run):
    write_page_file(here, [EMPTY, *outlines(3)[1:]], map(str, DATES[:3]))
    status, figures = run("lesions.geojson")
    assert status == 3 and [each["flags"] for each in figures["visits"]] == [["undrawn"], [], []]


def test_a_file_that_only_has_an_images_name_is_refused(here, run):
    (here / "other").mkdir()
    (here / "v.csv").write_text(f"image,lesion\nother/a.png,{FILES[0]}\n")
    shutil.copy("c.png", "other/a.png")
    assert "row 2: the file 'other/a.png' is not this eye's image" in run("v.csv")[1]
    shutil.copy("a.png", "other/a.png")
    assert run("v.csv")[0] == 0
    (row,) = csv.DictReader((here / "eye/lesions/areas.csv").read_text().splitlines())
    assert row["path"] == itk_retina.load("eye").placements[0].source.given
    shutil.copy(FILES[0], "other/a.png")
    (here / "other/v.csv").write_text("image,lesion\na.png,a.png\n")
    assert run("other/v.csv")[0] == 0


def test_a_number_that_may_be_a_name_without_its_zeros_is_refused(here, run):
    path = here / "eye/eye.json"
    path.write_text(path.read_text().replace("a.png", "01.png"))
    (here / "v.csv").write_text(f"image,lesion\n1,{FILES[0]}\n")
    assert "index of one image and the name of another" in run("v.csv")[1]


def test_a_workbook_is_to_be_saved_as_csv(run):
    assert "save its sheet as CSV" in run("v.xlsx")[1]


@pytest.mark.parametrize(("width", "flags"), [(1, ["unfilled"]), (4, ["unfilled"]), (20, [])])
def test_an_unfilled_outline_is_flagged_and_a_lesion_with_a_hole_is_not(run, width, flags):
    cv2.imwrite("pen.png", cv2.circle(np.zeros((448, 448), np.uint8), (224, 224), 50, 255, width))
    assert run("pen.png", "-", "-")[1]["visits"][0]["flags"] == flags
