import random
import string
from collections import defaultdict
from pathlib import Path

import pytest

from itk_retina.eye.sorting.flags import filing_flags, side_of
from itk_retina.eye.sorting.names import Name

SIDES = {
    "right": "P01_OD p01-od-2 P017OD 12_R 12R 3_right RightEye smithRight 7_RE OD/a P1/right_eye/a OS/a_OD",
    "left": "P01_OS 12_l 44_left scan.LE.2 P1/Left/a 0012L_fa",
    None: "IMG_0012 wright bright photos odd_one R1 x3r9k2 re-scan le_goff top_left od_mask OD_OS leftover/a",
}


@pytest.mark.parametrize("side", SIDES)
def test_the_side_in_a_name(side):
    paths = [Path("clinic", f"{name}.png") for name in SIDES[side].split()]
    assert dict(zip(paths, (name.side for name in Name.of_all(paths)), strict=True)) == dict.fromkeys(
        paths, side
    )


def test_of_the_folders_that_all_share_only_a_side_of_its_own_counts():
    found = [Name.of_all([Path(folder, "a.png")])[0].side for folder in ("p/OS", "os/p", "left_to_do")]
    assert found == ["left", None, None]


def test_a_statement_outranks_a_name_and_a_tie_has_no_side():
    assert side_of(["left"], ["right"]) == side_of(["left", None], [None, "right"]) == "left"
    assert side_of([None, None], ["left", "right"]) is None


def flagged(path_of, eyes=6, views=4, moved=None):
    """`moved` gives some images, as (eye, view), another path."""
    paths = {(eye, view): path_of(eye, view) for eye in range(eyes) for view in range(views)} | (moved or {})
    names = Name.of_all([Path("clinic", f"{path}.png") for path in paths.values()])
    found = filing_flags(names, [f"eye_{eye}" for eye, _ in paths], defaultdict(lambda: None))
    return {[*paths][index] for index in found}


SCHEMES = {
    "a folder an eye": lambda eye, view: f"e{eye}/IMG_{eye * 10 + view:04}",
    "a folder a patient": lambda eye, view: f"p{eye // 2}/{['OD', 'OS'][eye % 2]}/{view}",
    "patients within visits": lambda eye, view: f"round{view}/p{eye // 2}/{view}",
    "visits within patients": lambda eye, view: f"p{eye // 2}/2021-03-0{view + 1}/scan",
    "an id first": lambda eye, view: f"P{eye // 2:03}_{['OD', 'OS'][eye % 2]}_v{view}",
    "an id last": lambda eye, view: f"2020010{view + 1}_colour_{view}_{eye}",
    "surnames": lambda eye, view: f"{['Abel', 'Bose', 'Cruz'][eye // 2]} {view}",
}


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_only_the_misfiled_are_flagged(scheme):
    assert not flagged(scheme)
    assert flagged(scheme, moved={(0, 1): scheme(4, 1)}) == {(0, 1)}
    assert flagged(scheme, moved={(0, 1): scheme(4, 1), (4, 1): scheme(0, 1)}) == {(0, 1), (4, 1)}
    assert flagged(scheme, moved={(9, 0): scheme(4, 5)}) == {(9, 0)}


@pytest.mark.parametrize(("eyes", "views"), [(2, 3), (4, 2)])
def test_a_small_folder_is_enough(eyes, views):
    scheme = SCHEMES["a folder an eye"]
    assert flagged(scheme, eyes, views, {(0, 1): scheme(1, 7)}) == {(0, 1)}


def test_a_mistyped_id_is_flagged_and_a_name_without_one_is_not():
    assert flagged(SCHEMES["an id first"], moved={(0, 1): "P070_OD_v1", (3, 1): "IMG_2231"}) == {(0, 1)}


@pytest.mark.parametrize(
    "scheme",
    [
        lambda eye, view: f"{['colour', 'FA'][view == 3 or eye == 5]}/{eye * 4 + view}",
        lambda eye, view: f"2021-03-{1 + (eye + (view == 3)) % 6:02}/{eye * 4 + view}",
        lambda eye, view: f"site{(eye + (eye == view == 0)) % 2}/{eye * 4 + view}",
        lambda eye, view: f"2021-03-01 10-{eye + (eye == view == 3):02}-{view:02}",
        lambda eye, view: f"visit{view}/IMG_{eye * 4 + view}",
        lambda eye, view: f"{['DSC', 'IMG'][eye > 2 or view == 0]}_{eye * 4 + view}",
    ],
)
def test_folders_by_modality_date_site_or_camera_raise_no_alarm(scheme):
    assert not flagged(scheme)


@pytest.mark.parametrize(
    "letters", [string.digits, "0123456789abcdef", string.ascii_lowercase + string.digits]
)
def test_meaningless_names_raise_no_alarm(letters):
    chosen = random.Random(0)
    for n in range(30):
        assert not flagged(lambda *_: "".join(chosen.choices(letters, k=8)), eyes=2 + n % 5, views=2 + n % 3)


@pytest.mark.parametrize(("folder", "owner"), [("p1/OD", "eye_2"), ("p1/OS", "eye_3")])
def test_a_stray_is_told_the_eye_of_its_folders_side(folder, owner):
    images = [(eye, view) for eye in range(6) for view in range(4)]
    paths = [*(SCHEMES["a folder a patient"](*each) for each in images), f"{folder}/9"]
    sides = {f"eye_{eye}": ["right", "left"][eye % 2] for eye in range(6)}
    eyes = [*(f"eye_{eye}" for eye, _ in images), "eye_0"]
    found = filing_flags(Name.of_all([Path(f"{each}.png") for each in paths]), eyes, sides)
    assert found == {24: [f"its folder is that of {owner}, but it matches the images of eye_0"]}
