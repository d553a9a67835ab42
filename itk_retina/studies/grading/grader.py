"""Grading results as the user would (thesis 4.5), by decision trees that are trained on the user's grades."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from itk_retina._util.text import aligned_text
from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.evaluation.scores import ERRORS
from itk_retina.io.folder import placing
from itk_retina.io.plain_json import read_json, write_json
from itk_retina.io.tables import write_table
from itk_retina.report.grades import GRADES
from itk_retina.result import Result
from itk_retina.studies.grading.cases import Case, case_of, graded_cases, read_cases
from itk_retina.studies.grading.tree import FOLDS, Tree

FORMAT = "itk-retina grader"
FORMAT_VERSION = 1

_TRANSLATION, _ROTATION, _CORNER, _LANDMARK = ERRORS
# The thesis's three (tables 4.6 to 4.8), and the one error that sees a map's displacements.
BY_ERRORS = ((_TRANSLATION, _ROTATION), (_CORNER,), (_TRANSLATION, _ROTATION, _CORNER), (_LANDMARK,))
_COLUMNS = ("id", "method", "predicted_grade", "grade_name", "graded_by")


@dataclass(frozen=True)
class Graded:
    """The grade that a grader gives one result.

    Attributes:
        id, method: which result it is.
        grade: from 1 to 5; None if no tree's figures were there.
        inputs: the figures that it was given by.
    """

    id: str
    method: str
    grade: int | None
    inputs: tuple[str, ...]

    @property
    def name(self) -> str:
        return GRADES[self.grade][0] if self.grade else "not graded"


@dataclass(frozen=True)
class Grader:
    """Decision `trees` over different figures, the most accurate first. Print it for their confusion."""

    trees: Sequence[Tree]

    def grade(self, result: Result) -> int:
        """From 1 (fail) to 5 (excellent), by the figures of the result's verdict."""
        if not isinstance(result, Result):
            raise InputError("result: expected what `register` returns; for files, use `apply`")
        if (grade := self._graded(case_of("", result)).grade) is None:
            raise InputError("this grader needs figures that the result lacks; train it on saved results")
        return grade

    def apply(
        self,
        results: PathLike | Mapping[str, Result],
        output: PathLike | None = None,
        *,
        pairs: PathLike | None = None,
        method: str | None = None,
        overwrite: bool = False,
    ) -> list[Graded]:
        """Grade each result by the first tree whose figures it has. `output` is a CSV file to write.

        One with other contents is replaced only with `overwrite`. The other arguments are as for
        `train_grader`.
        """
        graded = [self._graded(case) for case in read_cases(results, pairs, method)]
        if not any(each.grade for each in graded):
            needs = " or ".join("+".join(tree.inputs) for tree in self.trees)
            raise InputError(f"no result has the figures that this grader needs ({needs}); give their truth")
        if output is not None:
            rows = ([each.id, each.method, each.grade, each.name, "+".join(each.inputs)] for each in graded)
            with placing(Path(output), [results, pairs], overwrite=overwrite) as temporary:
                write_table(temporary, _COLUMNS, rows)
        return graded

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it as plain JSON. A file with other contents is replaced only with `overwrite`."""
        trees = [tree.to_dict() for tree in self.trees]
        with placing(Path(path), overwrite=overwrite) as temporary:
            write_json(temporary, {"format": FORMAT, "format_version": FORMAT_VERSION, "trees": trees})

    def _graded(self, case: Case) -> Graded:
        for tree in self.trees:
            if all(name in case.figures for name in tree.inputs):
                return Graded(case.id, case.method, tree.grade(case.figures), tree.inputs)
        return Graded(case.id, case.method, None, ())

    def __repr__(self) -> str:
        note = f"Columns are your grades, and rows those of trees that had not seen them, in {FOLDS} folds."
        return "\n\n".join([*map(_confusion_text, self.trees), note])


def train_grader(
    grades: PathLike | Sequence[PathLike] | Mapping[str, int | str],
    results: PathLike | Mapping[str, Result],
    *,
    pairs: PathLike | None = None,
    method: str | None = None,
    inputs: Iterable[str] = (),
) -> Grader:
    """Train and cross-validate a tree for each set of figures that ten or more graded results have.

    It needs the extra `grading`. The trees are scikit-learn's, with a least leaf size in place of C4.5's
    pruning, and are tested by ten-fold cross-validation. With few results the accuracy is noisy, and the best
    of several trees looks better than it is: the thesis graded 945. Errors are in pixels, so a grader suits
    only the resolution that it was trained on.

    Args:
        grades: one or more tables of id and grade, as the review pages save them, or a dictionary.
        results: the folder of `batch`, an evaluation's folder or errors.csv, or a dictionary of results.
        pairs: the table with the truth, for the errors of saved results.
        method: which method of an evaluation was graded, unless the grades have such a column.
        inputs: the figures for one tree of your own, in place of the usual ones.
    """
    graded = graded_cases(grades, read_cases(results, pairs, method))
    if len(graded) < FOLDS or len({grade for _, grade in graded}) < 2:
        raise InputError(
            f"grades: {len(graded)} results have one; give at least {FOLDS}, and not all the same"
        )
    own = tuple(dict.fromkeys([inputs] if isinstance(inputs, str) else inputs))
    # Methods differ in the figures of their verdicts, and a failed result may have only its confidence.
    verdicts = [tuple(name for name in case.figures if name not in ERRORS) for case, _ in graded]
    usual = [*BY_ERRORS, *verdicts, ("confidence",)]
    trees = []
    for names in dict.fromkeys([own] if own else filter(None, usual)):
        usable = [(case.figures, grade) for case, grade in graded if case.figures.keys() >= set(names)]
        if len(usable) >= FOLDS and len({grade for _, grade in usable}) > 1:
            trees.append(Tree.trained(names, *zip(*usable, strict=True)))
    if not trees:
        present = ", ".join(dict.fromkeys(name for case, _ in graded for name in case.figures))
        raise InputError(
            f"too few graded results have {'+'.join(own) or 'the same figures'}; they have {present}"
        )
    return Grader(sorted(trees, key=lambda tree: (-tree.accuracy, -tree.within_one)))


def load_grader(path: PathLike) -> Grader:
    """Read what `Grader.save` wrote to `path`. It needs no scikit-learn."""
    stored = read_json(path)
    if stored.get("format") != FORMAT:
        raise InputError(f"{path}: is not a grader; give the file that `grade train` wrote")
    try:
        if stored["format_version"] > FORMAT_VERSION or not stored["trees"]:
            raise ValueError("its version is newer, or it has no trees")
        return Grader([Tree.from_dict(tree) for tree in stored["trees"]])
    except (InputError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: cannot be used ({cause}); train the grader again") from error


def _confusion_text(tree: Tree) -> str:
    names, totals = [GRADES[grade][0] for grade in sorted(GRADES)], tree.confusion.sum(axis=0)
    rows = [
        [name, *(f"{count / total:.0%}" if total else "-" for count, total in zip(row, totals, strict=True))]
        for name, row in zip(names, tree.confusion, strict=True)
    ]
    table = aligned_text([["", *names], *rows, ["results", *map(str, totals)]])
    return (
        f"By {', '.join(tree.inputs)}:\n{table}\naccuracy {tree.accuracy:.0%} "
        f"(a guess: {1 / sum(totals > 0):.0%}), within one grade {tree.within_one:.0%}"
    )
