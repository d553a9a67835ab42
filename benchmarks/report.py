"""The time and the size of report.html for a 3008 x 1960 photograph, against 0.3 s and 3 MB.

    python benchmarks/report.py [PAIRS.csv ...]

The bundled photograph is enlarged and given grain, which JPEG cannot compress. Each table adds a row.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import itk_retina
from itk_retina import simulate
from itk_retina.io.tables import read_table
from itk_retina.report.page import write_report

SIZE = (3008, 1960)
REPEATS = 5


def large_photograph(seed: int) -> np.ndarray:
    side = 2300
    enlarged = cv2.resize(simulate.photograph(), (side, side), interpolation=cv2.INTER_CUBIC)
    cropped = enlarged[(side - SIZE[1]) // 2 :][: SIZE[1]]
    framed = np.pad(cropped, ((0, 0), ((SIZE[0] - side) // 2,) * 2, (0, 0)))
    grain = np.random.default_rng(seed).normal(0, 4, framed.shape) * (framed > 10)
    return np.clip(framed + grain, 0, 255).astype(np.uint8)


def measured(result: itk_retina.Result) -> tuple[float, float, float]:
    """The median seconds by the clock and of the processor, and the megabytes."""
    clock, processor = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for _ in range(REPEATS):
            # New sources, since the fovea that was found on one is kept.
            result = replace(result, fixed=replace(result.fixed), moving=replace(result.moving))
            began = time.perf_counter(), time.process_time()
            write_report(result, path)
            clock.append(time.perf_counter() - began[0])
            processor.append(time.process_time() - began[1])
        return statistics.median(clock), statistics.median(processor), path.stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", metavar="PAIRS.csv", nargs="*", type=Path)
    tables = parser.parse_args().tables
    photograph = large_photograph(0)
    slo = simulate.simulate_slo(photograph, centre=(0.36, 0.48), width=0.3, size=768).pixels
    cases = {
        "photograph, SLO": [(photograph, slo)],
        "SLO, photograph": [(slo, photograph)],
        "two photographs": [(photograph, np.roll(large_photograph(1), 150, axis=1))],
        "16-bit photograph, SLO": [(photograph * np.uint16(257), slo)],
    }
    for table in tables:
        rows = read_table(table, ("fixed", "moving")).rows
        cases[f"{table.parent.name}, worst of {len(rows)}"] = [
            (r.file("fixed"), r.file("moving")) for r in rows
        ]
    print(f"{'fixed, moving':<32}{'clock s':>9}{'CPU s':>9}{'MB':>9}")
    for name, pairs in cases.items():
        worst = np.max([measured(itk_retina.register(*pair)) for pair in pairs], axis=0)
        print(f"{name:<32}" + "".join(f"{figure:9.2f}" for figure in worst))


if __name__ == "__main__":
    main()
