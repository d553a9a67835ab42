import PIL.Image
import pytest
from clinic_files import retina, second_view

from itk_retina import register_batch


@pytest.fixture(scope="package")
def cohort(tmp_path_factory):
    """The path of a table of three true pairs, one of different eyes and one with a missing file."""
    folder = tmp_path_factory.mktemp("cohort")
    for seed in range(3):
        photo = retina(seed=seed)
        PIL.Image.fromarray(photo).save(folder / f"{seed}.jpg", quality=95)
        PIL.Image.fromarray(second_view(photo)[0]).save(folder / f"{seed}.png")
    # The landmarks are an evaluation's ground truth: a batch that started from them would miss this file.
    rows = [
        "a,0.jpg,0.png",
        "=1+1,1.jpg,1.png",
        "lost,0.jpg,<b>.png",
        "wrong,0.jpg,2.png",
        "é & #c,2.jpg,2.png",
    ]
    text = "id,fixed,moving,landmarks\n" + "".join(f"{row},truth.csv\n" for row in rows)
    (folder / "pairs.csv").write_text(text, encoding="utf-8")
    return folder / "pairs.csv"


@pytest.fixture(scope="package")
def finished(cohort):
    """The outcomes of that cohort on one worker, whose results are in "out" beside the table."""
    return register_batch(cohort, cohort.parent / "out", workers=1)
