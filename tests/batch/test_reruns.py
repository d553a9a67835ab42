"""A cohort's folder over many runs: nothing in it is lost, and its listing is never stale."""

import re
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from study_files import contents, run_here, summary, write_pair

import itk_retina
from itk_retina import InputError, register_batch
from itk_retina.batch import cohort as cohort_module
from itk_retina.batch.listing import locked
from itk_retina.cli import main

TABLE = "id,fixed,moving\np0,p0/photo.png,p0/slo.png\np1,p1/photo.png,p1/slo.png\n"


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(3):
        write_pair(folder / f"p{seed}", seed)
    (folder / "pairs.csv").write_text(TABLE)
    register_batch(folder / "pairs.csv", folder / "out", workers=1)
    return folder


@pytest.fixture(autouse=True)
def study(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "study"))
    monkeypatch.setattr(cohort_module, "run_jobs", run_here)


def batch(table="pairs.csv", **options):
    return {each.id: each for each in register_batch(table, "out", **options)}


def statuses():
    """The summary's, which the index and the results must agree with."""
    found = {name: row["status"] for name, row in summary("out").items()}
    cards = re.findall(r'<article class="(\w+)"[^>]*data-id="(\w+)"', Path("out/index.html").read_text())
    assert {name: status for status, name in cards} == found
    saved = {path.parent.name: itk_retina.load(path).status for path in Path("out").glob("*/result.json")}
    assert saved == {name: status for name, status in found.items() if status not in ("error", "pending")}
    return found


CORRECTIONS = {
    "from its folder": lambda: main(["register", "out/p0", "--transform", "similarity"]),
    "by its files": lambda: main("register p0/photo.png p0/slo.png --transform similarity -o out/p0".split()),  # noqa: SIM905
    "from arrays": lambda: itk_retina.register(
        *(np.asarray(PIL.Image.open(f"p0/{name}.png")) for name in ("photo", "slo")), transform="similarity"
    ).save("out/p0"),
}


@pytest.mark.parametrize("how", CORRECTIONS)
def test_a_correction_stays_and_is_listed(how):
    CORRECTIONS[how]()
    if how != "from arrays":
        assert (summary("out")["p0"]["model"], summary("out")["p0"]["by_hand"]) == ("similarity", "yes")
    corrected = Path("out/p0/result.json").read_bytes()
    for options in ({}, {"transform": "affine"}):
        assert [(each.by_hand, each.resumed) for each in batch(**options).values()] == [
            (True, True),
            (False, not options),
        ]
    assert Path("out/p0/result.json").read_bytes() == corrected
    assert [row["model"] for row in summary("out").values()] == ["similarity", "affine"]
    assert "by hand" in Path("out/index.html").read_text()
    assert Path("out/p0/preview.jpg").exists()
    assert batch(transform="affine", overwrite=True)["p0"].model == "affine"


def test_an_edited_file_keeps_its_pair_as_it_is():
    with Path("out/p0/registered.png").open("ab") as file:
        file.write(b"my arrows")
    assert batch()["p0"].resumed
    assert [each.by_hand for each in batch(transform="affine").values()] == [True, False]
    assert Path("out/p0/registered.png").read_bytes().endswith(b"my arrows")
    assert statuses() == {"p0": "ok", "p1": "ok"}


def test_a_row_sets_its_own_rotation_transform_and_method():
    rows = ("p0,p0/photo.png,p0/slo.png,full,affine,", 'p1,p1/photo.png,p1/slo.png,"7,5",rigid,intensity')
    rows += ("bad,p2/photo.png,p2/slo.png,,wobbly,", "code,p2/photo.png,p2/slo.png,,,function:os.getcwd")
    Path("pairs.csv").write_text("\n".join(["id,fixed,moving,rotation,transform,method", *rows]))
    found = batch(transform="similarity")
    settings = [itk_retina.load(f"out/{name}").settings for name in ("p0", "p1")]
    assert [(each["rotation"], each["transform"], each["method"]) for each in settings] == [
        (180, "affine", "auto"),
        (7.5, "rigid", "intensity"),
    ]
    assert "unknown transform" in found["bad"].reason
    assert "may not run code" in found["code"].reason


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("no image")])
def test_a_row_that_becomes_an_error_has_its_result_set_aside_until_it_fits_again(spoil):
    main(["register", "out/p0", "--transform", "similarity"])
    Path("out/p0/notes.txt").write_text("mine")
    before, image = contents("out/p0"), Path("p0/slo.png").read_bytes()
    spoil(Path("p0/slo.png"))
    batch()
    assert statuses() == {"p0": "error", "p1": "ok"}
    assert [*contents("out/p0")] == ["notes.txt"]
    Path("p0/slo.png").write_bytes(image)
    assert batch()["p0"].by_hand
    assert contents("out/p0") == before
    assert not Path("out/set-aside").exists()


def test_a_row_that_names_other_images_is_done_again_and_its_result_is_kept():
    before = contents("out/p1")
    Path("pairs.csv").write_text(TABLE.replace("p1/slo", "p2/slo"))
    batch()
    assert statuses()["p1"] != "ok"
    assert [contents(each) for each in Path("out/set-aside/p1").iterdir()] == [before]


@pytest.mark.parametrize("gone", [["p0"], ["p0", "p1"], ["p0/slo.png", "p1/slo.png"]])
def test_images_out_of_reach_change_nothing(gone):
    before = contents("out")
    for name in gone:
        Path(name).rename(name + ".away")
    with pytest.raises(InputError, match=r"^p0/\w+\.png: cannot be reached"):
        batch()
    assert contents("out") == before
    assert batch(overwrite=True)["p0"].status == "error"


def test_a_second_table_adds_its_pairs_and_may_not_take_the_ids_of_others(capsys):
    Path("more.csv").write_text("id,fixed,moving\np2,p2/photo.png,p2/slo.png\nlost,x.png,y.png\n")
    assert [*batch("more.csv")] == ["p2", "lost"]
    assert "also holds 2" in capsys.readouterr().err
    batch()
    assert statuses() == {"p0": "ok", "p1": "ok", "p2": "ok", "lost": "error"}
    before = contents("out")
    for name, cause in (("p0", "another pair with this id"), ("P0", "spell the id")):
        with pytest.raises(InputError, match=cause):
            batch([(name, "p2/photo.png", "p2/slo.png")])
    assert contents("out") == before
    shutil.rmtree("out/p1")
    Path("pairs.csv").write_text(TABLE.rpartition("p1,")[0])
    batch()
    assert "p1" not in statuses()


@pytest.mark.parametrize("name", ["summary.csv", "index.html"])
def test_an_edited_listing_is_kept(name, capsys):
    edited = Path("out", name).read_text() + "my notes\n"
    Path("out", name).write_text(edited)
    with pytest.raises(InputError, match=f"{name}: was changed"):
        batch()
    assert main(["register", "out/p0"]) == 0
    assert "the result is saved" in capsys.readouterr().err
    assert Path("out", name).read_text() == edited
    assert [each for each in ("summary.csv", "index.html") if Path("out", each).exists()] == [name]


def test_an_interrupted_run_lists_what_the_folder_holds_and_a_killed_one_nothing(monkeypatch):
    def interrupted(job, items, finished, **_):
        run_here(job, items[:1], finished)
        assert not Path("out/summary.csv").exists()
        assert not Path("out/index.html").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(cohort_module, "run_jobs", interrupted)
    Path("pairs.csv").write_text(TABLE + "p2,p2/photo.png,p2/slo.png\n")
    assert main(["batch", "pairs.csv", "-o", "out", "--scale", "3"]) == 130
    assert [status == "ok" for status in statuses().values()] == [False, True, False]
    assert statuses()["p2"] == "pending"


def test_a_second_batch_waits_its_turn():
    with locked(Path("out")), pytest.raises(InputError, match="another batch is at work"):
        batch()
    assert all(each.resumed for each in batch().values())


@pytest.mark.parametrize("change", ["row", "file", "nothing"])
def test_a_pair_that_an_interrupted_run_did_not_reach_keeps_no_verdict_of_other_images(change, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(cohort_module, "run_jobs", interrupted)
    if change == "row":
        Path("pairs.csv").write_text(TABLE.replace("p1/slo", "p2/slo"))
    if change == "file":
        shutil.copy("p2/slo.png", "p1/slo.png")
    assert main(["batch", "pairs.csv", "-o", "out"]) == 130
    assert statuses() == {"p0": "ok", "p1": "ok" if change == "nothing" else "pending"}


@pytest.mark.parametrize("cell", ["p2/missing.png", "pairs.csv"])
def test_a_correction_of_an_error_stays_under_its_own_files_names(cell):
    Path("pairs.csv").write_text(TABLE + f"p2,p2/photo.png,{cell}\n")
    assert batch()["p2"].status == "error"
    assert main(["register", "p2/photo.png", "p2/slo.png", "-o", "out/p2"]) == 0
    assert batch()["p2"].by_hand
    assert (statuses()["p2"], summary("out")["p2"]["moving"]) == ("ok", "p2/slo.png")


def test_a_correction_from_a_cropped_copy_comes_back_with_its_rows_image():
    PIL.Image.open("p0/slo.png").crop((10, 10, 240, 240)).save("cropped.png")
    assert main(["register", "p0/photo.png", "cropped.png", "-o", "out/p0", "--overwrite"]) == 0
    Path("p0/slo.png").rename("away.png")
    assert batch()["p0"].status == "error"
    Path("away.png").rename("p0/slo.png")
    assert batch()["p0"].by_hand
    assert summary("out")["p0"]["moving"] == "cropped.png"


def test_results_follow_images_that_have_moved():
    main(["register", "out/p0", "--transform", "similarity"])
    Path("archive").mkdir()
    for name in ("p0", "p1"):
        shutil.move(name, "archive")
    Path("pairs.csv").write_text(TABLE.replace(",p", ",archive/p"))
    assert [each.by_hand for each in batch().values()] == [True, False]
    assert [itk_retina.load(f"out/{name}").warp().shape for name in ("p0", "p1")] == [(320, 320)] * 2


def test_a_pair_keeps_the_id_that_its_files_first_gave_it():
    shutil.rmtree("out")
    pairs = [(f"p{seed}/photo.png", f"p{seed}/slo.png") for seed in range(2)]
    assert [*batch(pairs[:1])] == ["slo"]
    assert {name: each.resumed for name, each in batch(pairs).items()} == {"slo": True, "p1_slo": False}
    assert [*statuses()] == ["slo", "p1_slo"]


def test_masks_out_of_reach_change_nothing():
    Path("masks").mkdir()
    shutil.copy("p0/slo.png", "masks")
    Path("pairs.csv").write_text("id,fixed,moving,moving_mask\np0,p0/photo.png,p0/slo.png,masks/slo.png\n")
    batch()
    shutil.rmtree("masks")
    with pytest.raises(InputError, match=r"^masks/slo\.png: cannot be reached"):
        batch()


def test_a_table_of_grades_that_cannot_be_read_does_not_hold_back_the_listing(capsys):
    Path("out/grades.csv").write_text("id,grade\np1,seven\n")
    assert main(["register", "out/p0", "--scale", "3"]) == 3
    assert "the grades are left out" in capsys.readouterr().err
    assert statuses()["p0"] != "ok"


def test_pairs_are_written_when_newly_asked_for_or_changed_without_registering_again():
    main(["register", "out/p0", "--transform", "similarity"])
    results = [Path(f"out/{name}/result.json").read_bytes() for name in ("p0", "p1")]
    for crop, size in (("overlap", 64), ("union", 64), ("union", (48, 32)), ("moving", None)):
        for outcome in batch(pair=crop, size=size).values():
            expected = itk_retina.load(outcome.folder).pair(crop, size).moving
            assert np.array_equal(PIL.Image.open(outcome.folder / "pair/moving.png"), expected)
    assert [Path(f"out/{name}/result.json").read_bytes() for name in ("p0", "p1")] == results
    written = Path("out/p1/pair/valid.png").stat().st_mtime_ns
    Path("out/p0/pair/valid.png").unlink()
    assert main(["batch", "pairs.csv", "-o", "out", "--pair", "moving"]) == 0
    assert Path("out/p0/pair/valid.png").exists()
    assert Path("out/p1/pair/valid.png").stat().st_mtime_ns == written


def test_a_pair_that_fails_keeps_no_images_to_train_on(capsys):
    batch(size=32)
    assert main(["batch", "pairs.csv", "-o", "out", "--size", "32", "--scale", "3"]) == 3
    assert "No pair/ for 2" in capsys.readouterr().out
    assert not list(Path("out").glob("*/pair"))


def test_a_pattern_for_each_patient_gives_each_its_own_id():
    shutil.rmtree("out")
    for _ in range(2):
        for name in ("p0", "p1"):
            batch(None, fixed=f"{name}/photo.png", moving=f"{name}/s*.png")
    assert {*statuses()} == {"slo", "p1_slo"}
    shutil.copytree("p1", "copy/OD")
    assert [*batch(None, fixed="copy/*/photo.png", moving="copy/*/slo.png")] == ["copy_OD_slo"]


@pytest.mark.parametrize("change", ["nothing", "no listing", "images moved"])
def test_results_under_shorter_ids_are_neither_done_again_nor_orphaned(change):
    shutil.rmtree("out")
    Path("p0/slo.png").rename("p0/first_ir.png")
    Path("p1/slo.png").rename("p1/second_ir.png")
    batch([("p0/photo.png", "p0/first_ir.png"), ("p1/photo.png", "p1/second_ir.png")])
    if change == "no listing":
        for name in ("cohort.json", "summary.csv", "index.html"):
            Path("out", name).unlink()
    if change == "images moved":
        Path("p0").rename("p5")
    found = batch(None, fixed="p?/photo.png", moving="p?/*_ir.png")
    assert {name for name, each in found.items() if each.folder} == {"first_ir", "second_ir"}
    assert found["second_ir"].resumed and found["first_ir"].resumed == (change != "images moved")
    assert {path.parent.name for path in Path("out").glob("**/result.json")} == {"first_ir", "second_ir"}
