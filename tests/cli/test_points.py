"""`apply` on points, from a moving image of 200 pixels a side onto a fixed one of 400."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from interop.scenes import texture
from report_cases import result_of

from itk_retina import Geometry, Image
from itk_retina.cli import main
from itk_retina.images.geometry import scaling_matrix
from itk_retina.io.points import read_landmarks
from itk_retina.transforms import Inverse, Map

ADDED = ["outside_image", "error_px"]
FOUR = "id,x,y,db\na,10,20,1\nb,30,60,2\nc,50,10,3\nd,70,30,6\n"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """The moving pixel p lies at the fixed pixel p / 2 + 250."""
    folder = tmp_path_factory.mktemp("points")
    images = [Image(texture((side, side)), Geometry.of_pixels((side, side))) for side in (400, 200)]
    result_of(*images, Map(scaling_matrix((2, 2), -500))).save(folder, report=False)
    return folder


@pytest.fixture
def apply(result, tmp_path, monkeypatch):
    def run(text, output="out.csv", *options, status=0, name="in.csv"):
        Path(name).write_text(text, encoding="utf-8")
        assert main(["apply", result, name, "-o", output, *options]) == status
        return Path(output).read_text(encoding="utf-8-sig") if status != 2 else None

    monkeypatch.chdir(tmp_path)
    return run


def cells(text):
    return list(csv.reader(text.splitlines(keepends=True)))


def positions(text):
    return [[float(row["x"]), float(row["y"])] for row in csv.DictReader(text.splitlines(keepends=True))]


def test_other_columns_stay_as_they_were_there_and_back(apply):
    header = ["", "id", "x", "note", "y", "sensitivity_db", "note", "\N{GREEK CAPITAL LETTER DELTA}", "%"]
    rows = [
        ["0", "007", "10.5", 'a, "b"\nc', "20", "-3.50", "1,5", "+2", "-"],
        ["1", "1e3", "30.246", "", "40", "<0", "01/02/2024", "-1,25", "-5%"],
    ]
    with Path("given.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    there = apply(Path("given.csv").read_text(encoding="utf-8"))
    back = apply(there, "back.csv", "--to", "moving")
    assert positions(there) == [[255.25, 260], [265.123, 270]]
    assert positions(back) == [[10.5, 20], [30.246, 40]]
    for written in map(cells, (there, back)):
        assert written[0] == [*header, "label", *ADDED]
        assert np.delete(written[1:], [2, 4], 1)[:, :-2].tolist() == [
            [*np.delete(row, [2, 4]), row[1]] for row in rows
        ]


def test_the_points_own_columns_have_one_spelling_and_decimal_commas_read_back(apply):
    there = apply("Label;Y (px);X (px);dB\nfovea;20;10,246;28,5\n")
    assert cells(there)[0] == ["label", "y", "x", "dB", *ADDED]
    assert cells(there)[1][3] == "28,5"
    assert positions(apply(there, "back.csv", "--to", "moving")) == [[10.246, 20]]


def test_a_formula_stays_text_and_gains_one_apostrophe_only(apply):
    there = apply("x,y,note\n1,2,=1+1\n3,4,-2+cmd|' /C calc'!A0\n")
    for written in (there, apply(there, "back.csv", "--to", "moving")):
        assert [row[2][:3] for row in cells(written)[1:]] == ["'=1", "'-2"]


@pytest.mark.parametrize(
    "text",
    [
        FOUR + "Total,160,120,12\n",
        FOUR + "TOTAL:,,,12\n",
        FOUR + ",,,\nMean (n=4),40,30,3\nSD,25.8,21.6,2\nMin,10,10,1\nmax,70,60,6\nN,4,4,4\n",
        FOUR + "Average,41,33,3\n",
        FOUR + "Summe,#VALUE!,#VALUE!,12\n",
        FOUR.replace("c,", "OD Total,40,80,3\nc,") + "OS Total,120,40,9\nGrand Total,160,120,12\n",
        FOUR.replace("a,", "Total,160,120,12\na,"),
        "x,y,label\n10,20,a\n30,60,b\n50,10,c\n70,30,d\n160,120,total\n",
        "x,y\n10,20\n30,60\n50,10\n70,30\nTotal,4\n",
        "x,y,note\n10,20,\nTotal,,\n30,60,\n50,10,\n70,30,\n160,120,sum of all\n",
        FOUR.replace("b,", "Subtotal,10,20,1\nb,") + "Subtotal,150,100,11\n",
        "10 20\n30 60\n50 10\n70 30\nTotal\n",
    ],
)
def test_a_total_is_no_point(apply, capsys, text):
    assert positions(apply(text)) == [[255, 260], [265, 280], [275, 255], [285, 265]]
    assert "left out as summing up the others: row" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y\nT,10,20\nmax,30,60\nSD,50,10\nN,70,30\n",
        "quality,x,y\naverage,10,20\ngood,30,60\naverage,50,10\npoor,70,30\n",
        "quality,x,y\ngood,10,20\naverage,30,60\ngood,50,10\naverage,70,30\n",
        "who,x,y\nAnn,10,20\nAnn,30,60\nMax Roe,20,40\nMax Roe,70,30\n",
        "x,y,defect\n10,20,total\n30,60,none\n50,10,none\n70,30,total\n",
    ],
)
def test_a_point_may_have_a_name_like_a_totals(apply, capsys, text):
    assert len(positions(apply(text))) == 4
    assert not capsys.readouterr().err


def test_a_row_with_no_position_keeps_its_place_and_half_a_position_is_refused(apply, capsys):
    text = "label,x,y,db\na,,,5\nb,10,20,6\nc,NA,NA,7\n"
    rows = cells(apply(text))[1:]
    assert [rows[0], rows[2]] == [["a", "", "", "5", "", ""], ["c", "", "", "7", "", ""]]
    assert "kept, with no position: rows 2, 4" in capsys.readouterr().err
    assert apply(text, "out.txt") == "point\n1\n255.0 260.0\n"
    assert "left out, with no position: rows 2, 4" in capsys.readouterr().err
    apply(text + "d,10,,8\n", status=2)
    assert "row 5: 'y' is empty" in capsys.readouterr().err


def test_a_point_that_lands_outside_is_flagged_in_each_format(apply, capsys):
    text, to = "label,x,y,db\na,260,260,5\nb,100,260,-6\nc,300,300,7\n", ("--to", "moving")
    assert [row[-2] for row in cells(apply(text, "out.csv", *to))[1:]] == ["0", "1", "0"]
    assert (
        capsys.readouterr().err
        == "itk-retina: in.csv: 1 of 3 points land outside the moving image (point 2)\n"
    )
    expected = ["db=5; error_px=inf", "db=-6; outside_image=1; error_px=inf", "db=7; error_px=inf"]
    markups = apply(text, "out.mrk.json", *to)
    assert [point["description"] for point in json.loads(markups)["markups"][0]["controlPoints"]] == expected
    fcsv = apply(text, "out.fcsv", *to)
    assert [row[12] for row in cells(fcsv)[3:]] == expected
    for name, written in (("in.mrk.json", markups), ("in.fcsv", fcsv)):
        header, *rows = cells(apply(written, name=name))
        assert header == ["x", "y", "label", "description", *ADDED]
        assert [row[3:5] for row in rows] == [["db=5", "0"], ["db=-6", "0"], ["db=7", "0"]]


@pytest.mark.parametrize(
    ("text", "wrong", "right"), [(FOUR, "moving", "fixed"), ("x,y\n260,270\n300,310\n", "fixed", "moving")]
)
def test_the_wrong_direction_is_doubtful_and_names_the_right_one(apply, capsys, text, wrong, right):
    apply(text, "wrong.csv", "--to", wrong, status=3)
    assert f"give --to {right}" in capsys.readouterr().err
    apply(text, "right.csv", "--to", right)
    printed = capsys.readouterr()
    assert f"from the {wrong} image" in printed.out and not printed.err


def test_a_point_with_no_inverse_has_empty_cells_or_is_refused(apply, capsys, monkeypatch):
    monkeypatch.setattr(Map, "inverse", property(Inverse))
    monkeypatch.setattr(Inverse, "__call__", lambda _, points: np.where(points[:, :1] == 30, np.nan, points))
    assert cells(apply(FOUR))[2][:6] == ["b", "", "", "2", "b", "1"]
    apply(FOUR, "out.fcsv", status=2)
    assert "no place on the fixed image for point 2" in capsys.readouterr().err


def test_landmarks_keep_their_other_half_and_lose_their_total(apply):
    text = "name,fixed_x,fixed_y,moving_x,moving_y\na,255,260,10,20\nb,,,,\nTotal,255,260,10,20\n"
    assert cells(apply(text))[0] == ["name", "fixed_x", "fixed_y", "x", "y", "label", *ADDED]
    assert np.array(read_landmarks("in.csv")).tolist() == [[[255, 260]], [[10, 20]]]
