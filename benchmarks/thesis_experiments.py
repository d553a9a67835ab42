"""The designs of the thesis's tables 3.1, 4.1, 5.1, 5.2, 6.1 and 7.3, rerun on a table of pairs.

    python benchmarks/thesis_experiments.py PAIRS.csv [--tables 3.1 5.2] [--pairs N] [--workers N]

Every run is of method "thesis", from the centre. Like the thesis it is told the scale, here from the truth.
Distances are in pixels of a template 288 pixels wide, so that they are on the scale of the thesis's.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

import itk_retina
from itk_retina.batch.pairs import PairRow, read_pairs
from itk_retina.evaluation.trials import Score
from itk_retina.evaluation.truth import read_truth
from itk_retina.images.pyramid import Pyramid
from itk_retina.images.resample import sample, sample_mask
from itk_retina.metrics import as_metric
from itk_retina.stages.optimise.template import TEMPLATE_PX
from itk_retina.transforms import Map


def gradients(*sigmas: int) -> str:
    return "features=" + "+".join(f"Lw:{sigma}" for sigma in sigmas)


SIGMAS = [sigmas for count in (1, 2, 3) for sigmas in combinations((1, 2, 4, 8), count)]
FNMI = f"fnmi:{gradients(2, 4)}"
RULES = ("devroye", "doane", "fd", "scott", "scott_skewness", "sturges", "sturges_kurtosis", "taylor")

INITIAL = ["ncc", "ssd", *(f"{name}:bins=256" for name in ("cr", "mi", "nmi", "ecc"))]
DENSITIES = [
    *(f"mi:bins={bins}" for bins in (256, 128, 64, 32, 16, 8, 4, *RULES)),
    # The smooth estimates span several of 256 bins, so 64 hold them, at a fraction of the time.
    *(f"mi:bins=64,density=blurred,width={width}" for width in (0.6, 1, 2)),
    *(f"mi:bins=64,density=knn,k={k}" for k in (8, 16, 32)),
    "mi:bins=64,density=np_windows",
]
EXISTING = [
    *("mi:bins=256", "mi:bins=scott_skewness", "gmi", "gimi"),
    *(f"second_order_mi:companion={each}" for each in ("left", "right", "mean", "median", "gradient")),
    *(f"rmi:radius={radius}" for radius in range(1, 6)),
    *(f"fmi:{gradients(*sigmas)}" for sigmas in SIGMAS),
    *(f"nimi:radius={radius}" for radius in range(1, 6)),
]
FIRST_DERIVATIVES = [f"fnmi:{gradients(*sigmas)}" for sigmas in SIGMAS]
LIT = [
    *(f"mi:bins={bins}" for bins in (256, 16, 8)),
    *("gmi", "gimi", f"fnmi:{gradients(2)}", FNMI),
    *(f"fnmi:{gradients(1, 4)}+Lwv:4+Lwvv:1", "fnmi:features=thesis_best"),
    *(f"rmi:radius={radius}" for radius in (1, 3, 5)),
    *(f"fmi:{gradients(*sigmas)}" for sigmas in ((2,), (1, 4), (1, 4, 8))),
]
JUDGES = (FNMI, "rmi:radius=5", "nmi")
HEADINGS = ("mean T", "mean R", "median T", "median R", "mean Reg", "solved", "seconds")


class Run(NamedTuple):
    metric: str
    method: str = "thesis"
    transform: str = "rigid"


class Experiments:
    """Runs that several tables share are made once."""

    def __init__(self, pairs: Sequence[PairRow], workers: int | None) -> None:
        self.workers, self.pairs, units = workers, [], []
        for pair in pairs:
            fixed, moving = (Pyramid(itk_retina.read_image(path)) for path in (pair.fixed, pair.moving))
            truth = read_truth(pair, fixed.geometry, moving.geometry)
            if truth is None:
                raise pair.row.error("has no truth; give it landmarks or a true_transform")
            cells = {**pair.row.cells, "scale": f"{truth.map.scale:e}"}
            self.pairs.append(replace(pair, row=replace(pair.row, cells=cells)))
            units.append(TEMPLATE_PX / template_width(fixed, moving, truth.map))
        self.units = np.array(units)
        self.scores: dict[Run, Score] = {}

    def run(self, runs: Iterable[Run]) -> None:
        if new := {str(run): run for run in runs if run not in self.scores}:
            methods = {name: run._asdict() for name, run in new.items()}
            scores = itk_retina.evaluate(self.pairs, methods=methods, workers=self.workers).scores
            self.scores |= {new[name]: score for name, score in scores.items()}
        for trial in (trial for run in new.values() for trial in self.scores[run].trials):
            if trial.status == "error":
                raise SystemExit(f"{trial.id}, {trial.method}: {trial.reason}")

    def cells(self, run: Run) -> list[str]:
        score = self.scores[run]
        shift, corner = (self.units * score.values(f"{kind}_error_px") for kind in ("translation", "corner"))
        turn = score.values("rotation_error_deg")
        figures = np.mean(shift), np.mean(turn), np.median(shift), np.median(turn), np.mean(corner)
        return [*(f"{x:.2f}" for x in figures), f"{score.solved}/{score.measured}", f"{score.seconds:.2f}"]

    def errors(self, metrics: Sequence[str], other: str | None = None) -> None:
        """A row for each metric, and beside it the same with one `other` option of the method."""
        methods = ["thesis", *([f"thesis:{other}"] if other else [])]
        self.run(Run(metric, method) for metric in metrics for method in methods)
        more = [f"{other}: {HEADINGS[0]}", *HEADINGS[1:]] if other else []
        rows = [
            [f"`{metric}`", *(cell for method in methods for cell in self.cells(Run(metric, method)))]
            for metric in metrics
        ]
        print_table(["metric", *HEADINGS, *more], rows)

    def non_rigid(self) -> None:
        runs = Run(FNMI), Run(FNMI, transform="tps")
        self.run(runs)
        rigid, bent = (self.scores[run] for run in runs)
        gains = [
            [*similarity_gains(pair, a.map, b.map), a.errors.landmark_error_px - b.errors.landmark_error_px]
            for pair, a, b in zip(self.pairs, rigid.trials, bent.trials, strict=True)
        ]
        rows = [
            [word, *map(str, (np.sign(gains) == sign).sum(axis=0))]
            for word, sign in (("improved", 1), ("equal", 0), ("worse", -1))
        ]
        print_table(["with the spline", *(f"`{name}`" for name in JUDGES), "landmark error"], rows)
        before, after = (np.median(self.units * score.values()) for score in (rigid, bent))
        print(f"The median landmark error goes from {before:.2f} to {after:.2f} pixels.\n")


def template_width(fixed: Pyramid, moving: Pyramid, found: Map) -> float:
    """Of the smaller field, in moving pixels."""
    image, scale = min((fixed, found.scale), (moving, 1), key=lambda side: side[0].extent * side[1])
    return (np.ptp(image.bounds, axis=0).max() + 1) * scale


def similarity_gains(pair: PairRow, before: Map, after: Map) -> list[float]:
    """How much each judge gains from one map to the other, over the pixels that both cover."""
    fixed, moving = (Pyramid(itk_retina.read_image(path)) for path in (pair.fixed, pair.moving))
    shrink = template_width(fixed, moving, before) / TEMPLATE_PX
    own, other = fixed.level(shrink / before.scale), moving.level(shrink)
    grids = [each.between(own.to_full, other.from_full).on_grid(own.size) for each in (before, after)]
    mask = own.mask & sample_mask(other.mask, grids[0]) & sample_mask(other.mask, grids[1])
    first, second = (sample(other.pixels, grid) for grid in grids)
    return [
        judge(own.pixels, second, mask) - judge(own.pixels, first, mask) for judge in map(as_metric, JUDGES)
    ]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (headings, ["---", *["---:"] * (len(headings) - 1)], *rows)
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


TABLES: dict[str, tuple[str, Callable[[Experiments], None]]] = {
    "3.1": ("the classic measures", lambda each: each.errors(INITIAL)),
    "4.1": (
        "MI's density, by simplex and by annealing",
        lambda each: each.errors(DENSITIES, "search=annealing"),
    ),
    "5.1": ("measures with spatial information", lambda each: each.errors(EXISTING)),
    "5.2": ("FNMI with gradients at several scales", lambda each: each.errors(FIRST_DERIVATIVES)),
    "6.1": ("pairs that the thin-plate spline improves", Experiments.non_rigid),
    "7.3": ("illumination correction", lambda each: each.errors(LIT, "illumination=true")),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", metavar="PAIRS.csv")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--pairs", type=int, metavar="N", help="only the first N")
    parser.add_argument("--workers", type=int, metavar="N")
    arguments = parser.parse_args()
    try:
        experiments = Experiments(read_pairs(arguments.table)[: arguments.pairs], arguments.workers)
    except itk_retina.InputError as error:
        parser.error(str(error))
    print(f"{len(experiments.pairs)} pairs. T and Reg are in pixels, R in degrees; seconds are medians.\n")
    for number in arguments.tables:
        title, experiment = TABLES[number]
        print(f"### Table {number}: {title}\n")
        experiment(experiments)


if __name__ == "__main__":
    main()
