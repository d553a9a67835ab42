"""An entropy decision tree from figures to grades (thesis 4.5.1), as plain numbers that need no library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypedDict

import msgspec
import numpy as np
from msgspec import Meta

from itk_retina._util.options import within
from itk_retina._util.types import Array
from itk_retina.errors import InputError
from itk_retina.report.grades import GRADES

FOLDS = 10
# Stands for the error of a map that was lost: scikit-learn takes no infinity.
LARGEST = 1e30


class Node(TypedDict, total=False):
    """A leaf has a `grade`. Any other node leads on by whether the figure `input` is over `threshold`."""

    grade: Annotated[int, within(min(GRADES), max(GRADES))]
    input: str
    threshold: Annotated[float, within(-LARGEST, LARGEST)]
    at_most: "Node"
    above: "Node"


class _StoredTree(msgspec.Struct):
    inputs: Annotated[tuple[str, ...], Meta(min_length=1)]
    confusion: list[list[Annotated[int, within(0, 2**40)]]]
    root: Node


@dataclass(frozen=True, eq=False)
class Tree:
    """A decision tree from figures to grades.

    Attributes:
        inputs, root: the names of its figures, and its first node.
        confusion: at [a - 1, b - 1], how many results the user graded b, and a tree that had not seen them a.
    """

    inputs: tuple[str, ...]
    root: Node
    confusion: Array

    @classmethod
    def trained(
        cls, inputs: Sequence[str], figures: Sequence[Mapping[str, float]], grades: Sequence[int]
    ) -> Self:
        values = np.clip([[each[name] for name in inputs] for each in figures], -LARGEST, LARGEST)
        given = np.array(grades)
        # Stratified folds: the results are dealt out in the order of their grades.
        order = np.lexsort((np.random.default_rng(0).random(len(given)), given))
        confusion = np.zeros((len(GRADES), len(GRADES)), int)
        for fold in range(FOLDS):
            held = order[fold::FOLDS]
            root = _grown(inputs, np.delete(values, held, axis=0), np.delete(given, held))
            for index in held:
                confusion[_walk(root, figures[index]) - 1, given[index] - 1] += 1
        return cls(tuple(inputs), _grown(inputs, values, given), confusion)

    def grade(self, figures: Mapping[str, float]) -> int:
        return _walk(self.root, figures)

    @property
    def accuracy(self) -> float:
        """As in the thesis, the mean over the user's grades of the fraction that the tree gives too."""
        return self._within(0)

    @property
    def within_one(self) -> float:
        """The same, if the tree may be one grade off."""
        return self._within(1)

    def _within(self, off: int) -> float:
        totals = self.confusion.sum(axis=0)
        near = np.triu(np.tril(self.confusion, off), -off).sum(axis=0)
        return float(np.mean(near[totals > 0] / totals[totals > 0]))

    def to_dict(self) -> dict[str, Any]:
        return {"inputs": self.inputs, "confusion": self.confusion.tolist(), "root": self.root}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        stored = msgspec.convert(plain, _StoredTree)
        confusion = np.array(stored.confusion)
        if confusion.shape != (len(GRADES),) * 2 or not confusion.any():
            raise ValueError("a tree has no confusion matrix")
        if not _is_whole(stored.root, stored.inputs):
            raise ValueError("a tree tests a figure that is not among its inputs")
        return cls(stored.inputs, stored.root, confusion)


def _walk(node: Node, figures: Mapping[str, float]) -> int:
    while "grade" not in node:
        node = node["at_most"] if figures[node["input"]] <= node["threshold"] else node["above"]
    return node["grade"]


def _grown(inputs: Sequence[str], values: Array, grades: Array) -> Node:
    try:
        from sklearn.tree import DecisionTreeClassifier
    except ImportError as error:
        raise InputError("training a grader needs an extra: pip install 'itk-retina[grading]'") from error

    # In place of C4.5's pruning: leaves grow with the data, so that one slip of a grader's makes no rule.
    leaf = max(2, round(math.sqrt(len(grades)) / 2))
    model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf, random_state=0)
    tree = model.fit(values, grades).tree_

    def node(index: int) -> Node:
        if tree.children_left[index] < 0:
            return {"grade": int(model.classes_[tree.value[index].argmax()])}
        low, high = node(tree.children_left[index]), node(tree.children_right[index])
        test: Node = {"input": inputs[tree.feature[index]], "threshold": float(tree.threshold[index])}
        return low if low == high else test | {"at_most": low, "above": high}

    return node(0)


def _is_whole(node: Node, inputs: Sequence[str]) -> bool:
    if "grade" in node:
        return True
    tests = node["input"] in inputs and "threshold" in node
    return tests and _is_whole(node["at_most"], inputs) and _is_whole(node["above"], inputs)
