"""A cohort of eyes, over many runs."""

import re
import shutil
from pathlib import Path

import eye_cases
import numpy as np
import PIL.Image
import pytest
from browsers import chromium
from study_files import contents, run_here, summary

import itk_retina
from itk_retina import InputError, register_batch
from itk_retina.batch import cohort as cohort_module
from itk_retina.batch.eyes import read_cohort
from itk_retina.batch.listing import locked
from itk_retina.cli import main
from itk_retina.io.place import Place
from itk_retina.transforms.lattice import spread

ROWS = [f"a,Doe Jane/{name}.png" for name in (0, 1)] + [f"b & c,Doe Jane/{name}.png" for name in (3, 4)]


def write_table(*more, rows=ROWS, name="eyes.csv"):
    Path(name).write_text("\n".join(["eye,path,side,flag", *rows, *more]))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eyes")
    (folder / "Doe Jane").mkdir()
    for index, field in enumerate(eye_cases.fields()):
        PIL.Image.fromarray(field.pixels).save(folder / f"Doe Jane/{index}.png")
    (folder / "Doe Jane/<b>.png").write_text("no image")
    write_table(name=folder / "eyes.csv")
    register_batch(folder / "eyes.csv", folder / "out", workers=1)
    return folder


@pytest.fixture(autouse=True)
def study(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "study"))


@pytest.fixture
def here(monkeypatch):
    monkeypatch.setattr(cohort_module, "run_jobs", run_here)


def batch(table="eyes.csv", **options):
    return {each.id: each for each in register_batch(table, "out", **options)}


def places(name="a"):
    return [
        each.to_canvas(spread((384, 384), 3)).tolist() for each in itk_retina.load(f"out/{name}").placements
    ]


def assert_true(result, fixed, moving):
    points, truth = eye_cases.true_matches(*(eye_cases.fields()[index] for index in (fixed, moving)))
    assert np.linalg.norm(result.fixed_to_moving(points) - truth, axis=1).mean() < 0.5


def test_a_second_run_does_nothing_again_even_after_a_move(here, capsys):
    before = contents("out/a")
    assert main(["batch", "eyes.csv", "-o", "out"]) == 0
    assert "2 eyes: 2 ok (2 from an earlier run)" in capsys.readouterr().out
    assert contents("out/a") == before
    assert_true(itk_retina.load("out/a").between(0, 1), 0, 1)
    Path("Doe Jane").rename("archive")
    write_table(rows=[row.replace("Doe Jane", "archive") for row in ROWS])
    assert all(each.resumed for each in batch().values())
    assert itk_retina.load("out/a").between(0, 1).warp().any()


def test_a_bad_image_or_eye_costs_only_itself_and_the_page_names_no_folder(here, capsys):
    PIL.Image.fromarray(eye_cases.stranger().pixels).save("Doe Jane/other.png")
    more = ["a,Doe Jane/<b>.png,left,", "a,", ",Doe Jane/6.png", "one,Doe Jane/5.png,,in Doe Jane/OD"]
    write_table(
        *more, "none,Doe Jane/5.png", "none,Doe Jane/lost.png", "b & c,Doe Jane/other.png", "Total,11"
    )
    assert main(["batch", "eyes.csv", "-o", "out"]) == 3
    assert "a: <b>.png: " in capsys.readouterr().err
    columns = "status", "images", "ok", "failed", "left_out", "side", "flagged"
    assert {name: " ".join(map(row.get, columns)) for name, row in summary("out").items()} == {
        "a": "ok 4 2 0 2 left 0",
        "b & c": "failed 3 2 1 0  0",
        "one": "single 1 0 0 0  1",
        "none": "error 2 0 0 0  0",
    }
    assert not re.search(
        "Doe|study", Path("out/index.html").read_text() + Path("out/summary.csv").read_text()
    )
    with chromium(None) as visit, visit(None) as user:
        user.goto(Path("out/index.html").absolute())
        assert user.all("article h2") == ["b & c", "none", "a", "one"]
        assert user.text("[data-id=a] .counts") == "4 images: 2 ok, 2 left out"
        assert "<b>.png" in user.all(".left-out")[0]
        assert "Failed: other.png." in user.text(".failed .reason")
        load = "images => Promise.all(images.map(each => each.decode().then(() => each.naturalWidth > 300)))"
        assert user.page.locator("main img").evaluate_all(load) == [True] * 2


def test_a_new_visit_moves_no_earlier_one_wherever_its_row_stands(here):
    before = places()
    write_table(rows=["a,Doe Jane/2.png", "a,Doe Jane/<b>.png", *ROWS])
    for resumed in (False, True):
        found = batch()
        assert [(each.resumed, len(each.left_out)) for each in found.values()] == [(resumed, 1), (True, 0)]
    assert found["a"].statuses == ("ok",) * 3
    assert places()[:2] == before
    assert_true(itk_retina.load("out/a").between(1, 2), 1, 2)
    assert itk_retina.load("out/a").placements[0].source.given == "Doe Jane/0.png"


def test_a_new_eye_is_aligned_without_its_bad_image_on_dask(cluster):
    write_table(rows=["new,Doe Jane/<b>.png", "new,Doe Jane/0.png", "new,Doe Jane/5.png"], name="more.csv")
    (outcome,) = batch("more.csv", scheduler=cluster).values()
    assert (outcome.status, len(outcome.left_out)) == ("ok", 1)
    assert_true(itk_retina.load(outcome.folder).between(0, 1), 0, 5)
    assert [*summary("out")] == ["new", "a", "b & c"]


def test_an_eye_that_runs_out_of_time_keeps_what_it_had():
    before = contents("out/a")
    write_table("a,Doe Jane/2.png", rows=ROWS[:2])
    assert batch(workers=1, time_limit=0.01)["a"].status == "error"
    assert contents("out/a") == before


def test_an_eye_that_loses_an_image_is_set_aside_until_it_is_back(here):
    Path("out/a/notes.txt").write_text("mine")
    before = contents("out/a")
    Path("Doe Jane/1.png").rename("away.png")
    assert batch()["a"].status == "error"
    assert [*contents("out/a")] == ["notes.txt"]
    Path("away.png").rename("Doe Jane/1.png")
    assert batch()["a"].resumed
    assert contents("out/a") == before
    write_table(rows=[ROWS[0], "a,Doe Jane/2.png"])
    assert not batch()["a"].resumed
    assert [contents(each) | {"notes.txt": b"mine"} for each in Path("out/set-aside/a").iterdir()] == [before]


def test_a_correction_stays_and_takes_new_visits(here):
    itk_retina.align(["Doe Jane/1.png", "Doe Jane/0.png"]).save("out/a")
    before = places()
    assert [each.by_hand for each in batch().values()] == [True, False]
    write_table("a,Doe Jane/2.png")
    assert (batch()["a"].by_hand, places()[:2]) == (True, before)
    assert [(each.by_hand, each.resumed) for each in batch(overwrite=True).values()] == [
        (False, False),
        (False, True),
    ]


@pytest.mark.parametrize("name", ["eye.json", "preview.jpg", "batch.json"])
def test_an_eye_that_is_not_whole_is_mended(here, name):
    Path("out/a", name).write_text("")
    assert batch()["a"].status == "ok"
    assert Path("out/a", name).stat().st_size > 100


def test_a_visit_that_an_edited_eye_cannot_take_is_reported_in_every_run(here):
    edited = Path("out/a/eye.json").read_text().replace("It is the reference", "My note")
    Path("out/a/eye.json").write_text(edited)
    write_table("a,Doe Jane/2.png")
    for _ in range(2):
        assert "2.png: is not added, as eye.json: was changed" in batch()["a"].left_out[0]
    assert Path("out/a/eye.json").read_text() == edited


def test_what_would_spoil_the_cohort_is_refused_before_any_work(here):
    before = contents("out")
    write_table(rows=["a,Doe Jane/5.png", "a,Doe Jane/6.png"], name="other.csv")
    for cause, (table, options) in {
        "another eye with this id": ("other.csv", {}),
        "holds a batch of eyes": ([("Doe Jane/0.png", "Doe Jane/1.png")], {}),
        "transform: is for a table of pairs": ("eyes.csv", {"transform": "rigid"}),
        "pair: is for a table of pairs": ("eyes.csv", {"size": 64}),
    }.items():
        with pytest.raises(InputError, match=cause):
            batch(table, **options)
    with locked(Path("out")), pytest.raises(InputError, match="another batch is at work"):
        batch()
    Path("Doe Jane").rename("away")
    with pytest.raises(InputError, match="cannot be reached"):
        batch()
    assert contents("out") == before


def test_a_route_with_a_hidden_name_is_followed_but_never_guessed(here):
    route = Place.of(Path("Doe Jane/0.png").absolute(), "0.png", Path()).relative_path
    assert "Doe" not in route
    write_table(rows=[f"new,{route}", f"new,{route.replace('0.png', '1.png#1')}", f"new,{route}.lost"])
    outcome = batch()["new"]
    assert (outcome.statuses, len(outcome.left_out)) == (("ok", "ok"), 1)
    assert not any(
        b"Doe" in data for name, data in contents("out/new").items() if name.endswith(("json", "csv"))
    )
    assert "Doe" not in outcome.left_out[0]
    names = (Path(str(number), "0.png").absolute() for number in range(9999))
    twin = next(each for each in names if Place.of(each, "0.png", Path()).relative_path == route)
    shutil.copytree("Doe Jane", twin.parent)
    with pytest.raises(InputError, match=r"row 2: .* fits several files"):
        batch()


@pytest.mark.parametrize("column", ["Path", "image", "File"])
def test_a_typed_table(column):
    Path("t.csv").write_text(f"Visits\nEye;{column}\n007;x\\1.e2e#2\n8;/2.png\n007;3.png\n007;./3.png\n")
    found = {eye.id: eye.files() for eye in read_cohort("t.csv")}
    assert found == {"007": [Path.cwd() / "x/1.e2e#2", Path.cwd() / "3.png"], "8": [Path("/2.png")]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("eye,name\na,1.png", "or else eye, path"),
        ("eye,path\n,1.png", "no row with an eye"),
        ("eye,path\n../up,1.png", "row 2: the id"),
        ("eye,path\nod,1.png\nOD,2.png", "row 3: .* one way"),
        ("patient,eye,path\n1,OD,1.png\n2,OD,2.png", "row 3: .* another patient"),
    ],
)
def test_a_bad_table_is_refused(text, cause):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_cohort("t.csv")


def names(name="a"):
    eye = itk_retina.load(f"out/{name}")
    return [each.source.name for each in eye.placements], eye.reference


def test_an_eye_that_is_aligned_anew_keeps_its_order_and_reference_or_says_so(here, capsys):
    itk_retina.align([f"Doe Jane/{index}.png" for index in (0, 1)], reference=1).save("out/a", report=False)
    PIL.Image.open("Doe Jane/1.png").copy().save("Doe Jane/1.png", compress_level=0)
    write_table(rows=["a,Doe Jane/2.png", ROWS[1], ROWS[0]])
    assert not batch(report=False)["a"].resumed
    assert names() == (["0.png", "1.png", "2.png"], 1)
    assert not re.search("indices|reference", capsys.readouterr().err)
    write_table(rows=["a,Doe Jane/2.png", ROWS[0]])
    batch(report=False)
    said = capsys.readouterr().err
    assert names() == (["0.png", "2.png"], 0)
    assert "(1 is gone, 2 is now 1)" in said and "another reference, image 0 (0.png)" in said


def test_a_row_that_returns_brings_back_the_eye_and_what_was_made_from_it(here, capsys):
    write_table(rows=[*ROWS[:2], "a,Doe Jane/2.png"])
    batch(report=False)
    itk_retina.load("out/a").export("out/a/scene")
    before = contents("out/a/scene"), places()
    assert b",Doe Jane/2.png" in Path("out/a/images.csv").read_bytes()
    for rows in ([ROWS[0], "a,Doe Jane/2.png"], [*ROWS[:2], "a,Doe Jane/2.png"]):
        write_table(rows=rows)
        batch(report=False)
    assert (contents("out/a/scene"), places()) == before
    assert "(1 is now 2)" in capsys.readouterr().err


def test_an_eye_that_another_has_absorbed_is_set_aside(here):
    write_table(rows=ROWS[:2])
    batch()
    assert [*summary("out")] == ["a", "b & c"]
    write_table(rows=[row.replace("b & c", "a") for row in ROWS])
    batch(report=False)
    assert [*summary("out")] == ["a"]
    assert [*Path("out/set-aside/b & c").glob("*/eye.json")]


@pytest.mark.parametrize("flagged", [0, 3])
def test_a_flagged_eye_comes_first_in_the_index(here, flagged):
    write_table(rows=[row + ",,look" * (index == flagged) for index, row in enumerate(ROWS)])
    batch()
    assert re.search('data-id="(.)', Path("out/index.html").read_text())[1] == ROWS[flagged][0]
