import csv
import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from itk_retina import InputError, load_grader, simulate, train_grader
from itk_retina.cli import main
from itk_retina.io.tables import write_table
from itk_retina.studies.grading.tree import Tree
from itk_retina.transforms import Map

BY_POSE = ("translation_error_px", "rotation_error_deg")


@pytest.fixture
def evaluation(tmp_path):
    """Grades by a rule on translation and rotation; the other figures say nothing."""
    rng = np.random.default_rng(0)
    shift, turn = rng.uniform(0, 10, 400), rng.uniform(0, 4, 400)
    grades = np.where(turn > 3.5, 1, 5 - shift // 2).astype(int)
    rows = [[f"p{i}", "auto", "ok", *rng.random(2), shift[i], turn[i]] for i in range(400)]
    rows += [["lost", "auto", "failed", 0, *[np.inf] * 3], ["unread", "auto", "error", None, *[np.inf] * 3]]
    write_table(
        tmp_path / "errors.csv", ["id", "method", "status", "confidence", "corner_error_px", *BY_POSE], rows
    )
    write_table(
        tmp_path / "grades.csv", ["id", "grade"], [*((f"p{i}", g) for i, g in enumerate(grades)), ("lost", 1)]
    )
    return tmp_path


def test_the_rule_is_learnt_and_noise_is_not(evaluation):
    grader = train_grader(evaluation / "grades.csv", evaluation)
    trees = {tree.inputs: tree for tree in grader.trees}
    assert trees[BY_POSE].accuracy > 0.95
    assert trees["corner_error_px",].accuracy < 0.3
    assert all(tree.confusion.sum() == 401 for tree in grader.trees)
    assert set(BY_POSE) <= set(grader.trees[0].inputs)
    probes = [(1, 1), (5, 1), (1, 3.9)]
    assert [trees[BY_POSE].grade(dict(zip(BY_POSE, p, strict=True))) for p in probes] == [5, 3, 1]


def test_the_plain_tree_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(1)
    values, grades, new = rng.random((100, 2)), rng.choice([1, 3, 4], 100), rng.random((300, 2))
    tree = Tree.trained("xy", [{"x": x, "y": y} for x, y in values], grades)
    model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5, random_state=0).fit(
        values, grades
    )
    stored = Tree.from_dict(json.loads(json.dumps(tree.to_dict())))
    assert [stored.grade({"x": x, "y": y}) for x, y in new] == model.predict(new).tolist()


def test_accuracies_are_those_of_the_thesis_for_its_table():
    percent = [
        [93.66, 24.33, 0, 0.77, 0.79],
        [5.43, 64.04, 6.08, 1.47, 0],
        [0.31, 10.29, 70.17, 8.12, 2.34],
        [0.6, 1.33, 17.68, 61.48, 41.93],
        [0, 0, 6.08, 28.15, 54.95],
    ]
    tree = Tree(BY_POSE, {"grade": 1}, np.multiply(percent, [1, 2, 3, 4, 5]))
    assert (tree.accuracy, tree.within_one) == pytest.approx((0.6886, 0.9726), abs=2e-4)


def test_the_commands_train_and_apply_and_keep_the_users_files(evaluation, monkeypatch, capsys):
    monkeypatch.chdir(evaluation)
    assert main(["grade", "train", "grades.csv", "errors.csv"]) == 0
    assert "within one grade" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    assert main(["grade", "apply", "grader.json", "."]) == 3
    given = (evaluation / "grades.csv").read_text()
    rows = csv.DictReader((evaluation / "graded.csv").read_text().splitlines())
    found = {row["id"]: row["predicted_grade"] for row in rows}
    assert np.mean([found[name] == grade for name, grade in csv.reader(given.splitlines()[1:])]) > 0.95
    assert (found["lost"], found["unread"]) == ("1", "")
    assert main(["grade", "apply", "grader.json", ".", "-o", "grades.csv"]) == 2
    assert (evaluation / "grades.csv").read_text() == given
    assert main(["grade", "train", "grades.csv", "."]) == 2
    assert "itk-retina[grading]" in capsys.readouterr().err


def test_saved_results_go_by_their_errors_or_else_by_their_verdict(demo_result, slo, tmp_path):
    demo_result.save(tmp_path / "first", report=False)
    stored = json.loads((tmp_path / "first/result.json").read_text())
    shutil.rmtree(tmp_path / "first")
    grades = {f"p{i}": "excellent" if i % 2 else "weak" for i in range(20)}
    for name, grade in grades.items():
        shift, evidence = (0, 20) if grade == "excellent" else (30, 4)
        moved = demo_result.map.between(
            np.eye(3), Map(np.array([[1, 0, shift], [0, 1, 0], [0, 0, 1.0]])).matrix
        )
        changed = stored | {"map": moved.to_dict(), "figures": stored["figures"] | {"evidence": evidence}}
        (tmp_path / name).mkdir()
        (tmp_path / name / "result.json").write_text(json.dumps(changed))
    write_table(
        tmp_path / "p.csv", ["fixed_x", "fixed_y", "moving_x", "moving_y"], np.hstack(slo.landmarks())
    )
    pairs = tmp_path / "pairs.csv"
    write_table(
        pairs,
        ["id", "fixed", "moving", "landmarks"],
        ([n, simulate.PHOTOGRAPH, "s", "p.csv"] for n in grades),
    )
    train_grader(grades, tmp_path, pairs=pairs).save(tmp_path / "grader.json")
    grader = load_grader(tmp_path / "grader.json")
    for truth, figure in ((pairs, BY_POSE[0]), (None, "evidence")):
        graded = grader.apply(tmp_path, pairs=truth)
        assert {each.id: each.name for each in graded} == grades
        assert all(figure in each.inputs for each in graded)
    doubtful = replace(demo_result.verdict, figures=demo_result.verdict.figures | {"evidence": 3})
    assert grader.grade(replace(demo_result, verdict=doubtful)) == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("p1,6", "expected 1 to 5"),
        ("p1,2.5", "expected 1 to 5"),
        ("p1,good", "expected 1 to 5"),
        ("p1,2\np1,3", "another grade"),
        ("nobody,2", "no result"),
        ("p1,2\np2,\np3,0\np1,Weak", "1 results"),
        ("\n".join(f"p{i},3" for i in range(12)), "not all the same"),
    ],
)
def test_grades_that_cannot_be_used_are_named(evaluation, rows, message):
    (evaluation / "grades.csv").write_text(f"id,grade\n{rows}\n")
    with pytest.raises(InputError, match=message):
        train_grader(evaluation / "grades.csv", evaluation)


def test_the_graded_method_must_be_clear(evaluation):
    table, grades = evaluation / "errors.csv", evaluation / "grades.csv"
    expected = str(train_grader(grades, table, inputs=BY_POSE))
    table.write_text(table.read_text() + "p1,sift,ok,1,1,1,1\n")
    with pytest.raises(InputError, match="which method"):
        train_grader(grades, table)
    assert str(train_grader(grades, table, method="auto", inputs=BY_POSE)) == expected


@pytest.mark.parametrize(
    "root",
    [
        {"grade": 9},
        {"input": "z"},
        {"input": "x", "threshold": "1"},
        {"input": "x", "threshold": 1},
        3,
        "grade",
    ],
)
def test_a_damaged_grader_is_refused(root, tmp_path):
    tree = {"inputs": ["x"], "confusion": np.eye(5, dtype=int).tolist(), "root": root}
    (tmp_path / "g.json").write_text(
        json.dumps({"format": "itk-retina grader", "format_version": 1, "trees": [tree]})
    )
    with pytest.raises(InputError, match=r"g\.json"):
        load_grader(tmp_path / "g.json")


def test_a_grader_with_a_count_past_the_limit_is_refused(tmp_path):
    def loaded(count):
        tree = {"inputs": ["x"], "confusion": (count * np.eye(5, dtype=int)).tolist(), "root": {"grade": 1}}
        stored = {"format": "itk-retina grader", "format_version": 1, "trees": [tree]}
        (tmp_path / "g.json").write_text(json.dumps(stored))
        return load_grader(tmp_path / "g.json")

    assert loaded(2**40).trees[0].confusion.max() == 2**40
    with pytest.raises(InputError, match=r"g\.json"):
        loaded(2**40 + 1)
