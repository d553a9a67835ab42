"""ANTsPy pins its own NumPy and SciPy, so these run in an environment of their own, with the extra `ants`."""

import PIL.Image
from baseline_cases import miss_in_volume, miss_on_retina
from clinic_files import retina

from itk_retina import evaluate
from itk_retina.evaluation.baselines import Ants


def test_ants_recovers_an_affine_map_across_modalities():
    assert miss_on_retina(Ants()) < 0.5


def test_ants_recovers_a_rigid_map_between_volumes():
    assert miss_in_volume(Ants()) < 0.5


def test_ants_is_among_the_baselines_once_installed(tmp_path):
    photo = retina(size=160)
    PIL.Image.fromarray(photo[:128, :128]).save(tmp_path / "a.png")
    PIL.Image.fromarray(photo[2:130, 3:131]).save(tmp_path / "b.png")
    (tmp_path / "truth.txt").write_text("20 20 17 18\n100 30 97 28\n60 100 57 98\n")
    (tmp_path / "pairs.csv").write_text("fixed,moving,landmarks\na.png,b.png,truth.txt\n")
    scores = evaluate(tmp_path / "pairs.csv", baselines=True, workers=1).scores
    assert [*scores] == ["auto", "stock_elastix", "simpleitk", "ants", "sift"]
    assert all(score.solved == 1 for score in scores.values())
