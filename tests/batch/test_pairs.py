from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itk_retina.batch.pairs import as_pairs, match_pairs, read_pairs
from itk_retina.errors import InputError


def table(folder, text):
    (folder / "pairs.csv").write_text(text, encoding="utf-8", errors="replace")
    return folder / "pairs.csv"


def matched(folder, names, fixed, moving):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    pairs = match_pairs(*([folder / each for each in side.split()] for side in (fixed, moving)))
    cells = {pair.id: (pair.row.get("fixed"), pair.row.get("moving")) for pair in pairs}
    return {name: " ".join(cell.removeprefix(f"{folder}/") for cell in both) for name, both in cells.items()}


def test_a_spreadsheets_table_keeps_its_other_columns(tmp_path):
    text = "\ufeffCohort;;\n\nID;Fixed;Moving;Landmarks;Moving mask;Scale\n;;\n"
    text += "007;a\\1.jpg;/b.png;truth.csv;m.png;0,5\n"
    (pair,) = read_pairs(table(tmp_path, text), ["landmarks"])
    assert (pair.id, pair.fixed, str(pair.moving)) == ("007", tmp_path / "a/1.jpg", "/b.png")
    assert pair.row.file("landmarks") == tmp_path / "truth.csv"
    assert pair.known() == {"moving_mask": tmp_path / "m.png", "scale": 0.5}


@pytest.mark.parametrize(
    "name",
    [
        "..",
        "../up",
        "/abs",
        "a\\b",
        "C:x",
        ".hidden",
        "dot.",
        "NUL",
        "Summary.csv",
        "x" * 300,
        "",
        "É",
        "e\u0301",
    ],
)
def test_an_id_that_is_no_folder_of_its_own_is_refused_by_row(tmp_path, name):
    with pytest.raises(InputError, match=r"pairs\.csv, row 3: .*id"):
        read_pairs(table(tmp_path, f"id,fixed,moving\né,a,b\n{name},c,d\n"))


@pytest.mark.parametrize(
    ("pairs", "ids"),
    [
        ([("a.jpg", "x/1.png"), ("a.jpg", "x/2.nii.gz")], ["1", "2"]),
        ([("p/a.jpg", "p/slo.png"), ("q/a.jpg", "q/slo.png")], ["p_slo", "q_slo"]),
        ([("a.jpg", "s.e2e#1"), ("a.jpg", "s.e2e#2")], ["s_1", "s_2"]),
        ([("a.jpg", "1.png"), ("b.jpg", "1.png"), ("a.jpg", "2.png")], ["a_to_1", "b_to_1", "a_to_2"]),
    ],
)
def test_without_ids_the_files_give_them_in_any_order(pairs, ids):
    assert [pair.id for pair in as_pairs(pairs)] == ids
    assert [pair.id for pair in as_pairs(pairs[::-1])] == ids[::-1]


def test_two_patterns_pair_by_their_wildcards_and_keep_the_unpaired(tmp_path):
    names = "f/1.jpg f/2.JPG f/3.jpg f/._1.jpg [m]/2_ir.png [m]/1_ir.png [m]/9_ir.png"
    assert sorted(matched(tmp_path, names, "f/*.jpg", "[m]/*_ir.png").values()) == [
        " [m]/9_ir.png",
        "f/1.jpg [m]/1_ir.png",
        "f/2.JPG [m]/2_ir.png",
        "f/3.jpg ",
    ]


def test_a_file_that_both_patterns_match_belongs_to_the_narrower(tmp_path):
    assert matched(tmp_path, "a.png a_ir.png", "*.png", "*_ir.png") == {"a_ir": "a.png a_ir.png"}


@pytest.mark.parametrize("moving", ["*.png", "0.png 1.png 2.png"])
def test_a_baseline_pairs_with_every_other_file(tmp_path, moving):
    assert matched(tmp_path, "0.png 1.png 2.png", "0.png", moving) == {"1": "0.png 1.png", "2": "0.png 2.png"}


def test_an_earlier_runs_results_are_not_matched(tmp_path):
    names = "0.png 1.png out/result.json out/registered.png out/pair/valid.png"
    (tmp_path / "out/pair").mkdir(parents=True)
    (tmp_path / "out/pair/pair.json").write_text('{"format": "itk-retina pair", "files": ["valid.png"]}')
    assert matched(tmp_path, names, "0.png", "**/*.png") == {"1": "0.png 1.png"}


@pytest.mark.parametrize(
    ("files", "fixed", "moving", "ids"),
    [
        ("p1/OD/s.png p1/OS/s.png", "*/*/f.jpg", "*/*/s.png", "p1_OD_s p1_OS_s"),
        ("p1/OD/s.png p2/OS/s.png", "**/f.jpg", "**/s.png", "p1_OD_s p2_OS_s"),
        ("p1/OD/s.png p1/OS/s.png", "p1/*/f.jpg", "p1/*/s.png", "p1_OD_s p1_OS_s"),
        ("all/e1/001.png all/e2/002.png", "all/*/f.jpg", "all/*/*.png", "e1_001 e2_002"),
        ("e1/s.png", "*/f.jpg", "*/s.png", "e1_s"),
        ("p1/left/2020/s.png", "p1/left/2020/f.jpg", "p1/left/2020/*.png", "p1_left_2020_s"),
        ("OD/s.png OS/s.png", "*/f.jpg", "*/s.png", "OD_s OS_s"),
        ("OD/s.png OS/s.png", "~/*/f.jpg", "~/*/s.png", "OD_s OS_s"),
        ("OD/s.png", "../Doe/OD/f.jpg", "../Doe/OD/s.png", "Doe_OD_s"),
    ],
)
def test_ids_hold_the_eyes_folder_and_none_that_was_not_typed(
    tmp_path, monkeypatch, files, fixed, moving, ids
):
    for path in map((tmp_path / "Doe").joinpath, files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.with_name("f.jpg").touch()
    monkeypatch.chdir(tmp_path / "Doe")
    monkeypatch.setenv("HOME", str(tmp_path / "Doe"))
    pairs = match_pairs(fixed, moving)
    assert [pair.id for pair in pairs] == ids.split()
    assert all(pair.moving.is_file() for pair in pairs)
    assert ("Doe" in str([(pair.row.cells, pair.longer_ids) for pair in pairs])) == ("Doe" in fixed)


def test_each_folder_can_have_its_own_baseline(tmp_path):
    found = matched(
        tmp_path, "p/base.png p/v1.vol p/v2.vol q/base.png q/v1.vol", "**/base.png", "**/v*.vol#enface"
    )
    assert found == {
        "p_v1_enface": "p/base.png p/v1.vol#enface",
        "p_v2_enface": "p/base.png p/v2.vol#enface",
        "q_v1_enface": "q/base.png q/v1.vol#enface",
    }


@pytest.mark.parametrize(
    ("fixed", "moving", "cause"),
    [
        ("*.jpg", "*.tif", "no file matches"),
        ("*.jpg", "*.png", "no two files"),
        ("a.jpg b.jpg", "*.png", "in quotes"),
    ],
)
def test_patterns_that_pair_nothing_are_refused(tmp_path, fixed, moving, cause):
    with pytest.raises(InputError, match=cause):
        matched(tmp_path, "a.jpg b.jpg 1.png 2.png", fixed, moving)


CELLS = st.text('./\\aA#:* "~é', max_size=5) | st.text(max_size=4)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(["id", "note"]), st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=3))
def test_any_table_gives_distinct_folders_inside_the_output_or_our_error(tmp_path_factory, first, rows):
    folder = tmp_path_factory.getbasetemp()
    with suppress(InputError):
        pairs = read_pairs(table(folder, "\n".join(map(",".join, [(first, "fixed", "moving"), *rows]))))
        folders = {(folder / pair.id).resolve() for pair in pairs}
        assert len(folders) == len(pairs)
        assert {each.parent for each in folders} == {folder.resolve()}
