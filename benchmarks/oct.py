"""What it costs to go from a photograph to an OCT scan and back, and how true that is. Times are CPU seconds.

python benchmarks/oct.py DATA

DATA/vendor holds Heidelberg .vol files. Their layers are compared with eyepy's. The volumes are simulated:
the first file's B-scan, with fresh speckle, under a simulated SLO image of the bundled photograph.
"""

import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from timing import least_cpu_s

import itk_retina
from itk_retina import simulate
from itk_retina.report.page import report_html

ASCANS, SLO_PX, PIXEL_MM, ROW_MM = 512, 768, 0.0113, 0.00387
# The raster's first and last pixel on the SLO image, both ways.
FIRST, LAST = 128, 639


def compare_with_eyepy(path: Path) -> None:
    from eyepy.io.he.vol_reader import HeVolReader

    reader, ours = HeVolReader(path), itk_retina.oct_scan(path).thickness_um()
    theirs = 1000 * reader.parsed_file.scale_y * (reader.layers[1] - reader.layers[0])
    same = np.array_equal(np.isnan(ours), np.isnan(theirs))
    print(
        f"{path.name}: within {np.nanmax(abs(ours - theirs)):.1g} um of eyepy; the same are missing: {same}"
    )


def compare_shadows(path: Path) -> None:
    """A vessel is dark on the localiser, and shades the pigment epithelium of the A-scans there."""
    scan = itk_retina.oct_scan(path)
    picture, rows = scan.bscan(0).astype(np.float32), np.nan_to_num(scan.layers["BM"][0]).astype(int)
    shadows = np.mean([picture[rows - above, np.arange(len(rows))] for above in range(2, 16)], axis=0)
    vessels = cv2.remap(
        itk_retina.read_image(path).pixels, scan.lines().astype(np.float32), None, cv2.INTER_LINEAR
    )
    below, above = (
        each - cv2.GaussianBlur(each, (0, 0), 15) for each in (shadows[None], np.float32(vessels))
    )
    likeness = {shift: np.corrcoef(np.roll(below[0], shift), above[0])[0, 1] for shift in range(-50, 51)}
    best = max(likeness, key=likeness.__getitem__)
    print(f"  shadows fit the vessels best {best:+} A-scans off, with a correlation of {likeness[best]:.2f}")


def write_volume(path: Path, slo: np.ndarray, model: itk_retina.OctScan, count: int) -> None:
    picture = cv2.resize(model.bscan(0), (ASCANS, len(model.bscan(0)))) / np.float32(255)
    layers = np.vstack([cv2.resize(model.layers[name], (ASCANS, 1)) for name in ("ILM", "BM")]).astype("<f4")
    length, random = 256 + layers.nbytes, np.random.default_rng(0)
    sizes = ASCANS, count, len(picture), PIXEL_MM, 0.1, ROW_MM, SLO_PX, SLO_PX, PIXEL_MM, PIXEL_MM
    header = struct.pack("<12s3I3d2I2dId4sQiI", b"HSF-OCT-103", *sizes, 30, 0.0, b"OD", 0, 3, length)
    with path.open("wb") as file:
        file.write(header.ljust(2048, b"\0") + slo.tobytes())
        for row in np.linspace(LAST, FIRST, count) + 0.5:
            line = PIXEL_MM * np.array([FIRST, row, LAST + 1, row])
            file.write(struct.pack("<12sI4d2I", b"HSF-BS-103", length, *line, 2, 256).ljust(256, b"\0"))
            samples = (picture**4 * random.gamma(9, 1 / 9, picture.shape)).clip(0, 1)
            file.write(layers.tobytes() + samples.astype("<f4").tobytes())


def measure(folder: Path, model: itk_retina.OctScan, count: int, photo_px: int) -> None:
    photograph = simulate.photograph()
    slo = simulate.simulate_slo(photograph, size=SLO_PX)
    write_volume(folder / "scan.vol", slo.pixels, model, count)
    larger = cv2.resize(photograph, (photo_px, photo_px))
    cv2.imwrite(str(folder / "photo.jpg"), larger[..., ::-1])
    result = itk_retina.register(folder / "photo.jpg", folder / "scan.vol")
    result.save(folder / "out", report=False)
    scan = itk_retina.oct_scan(result)
    bscan, ascan = np.random.default_rng(0).integers(0, scan.shape, (10_000, 2)).T
    on_slo = np.c_[FIRST + ascan, np.linspace(LAST, FIRST, count)[bscan]]
    points = (slo.to_photograph(on_slo) + 0.5) * photo_px / len(photograph) - 0.5
    found, thickness = scan.locate(points), scan.thickness_um()
    right = np.ma.filled((found.bscan == bscan) & (abs(found.ascan - ascan) <= 1), False).mean()
    print(
        f"\n{count} B-scans, {photo_px} px, {result.status}: {right:.1%} in the true B-scan, within an A-scan"
    )

    def command(*words: str) -> Callable[[], object]:
        line = [sys.executable, "-m", "itk_retina", "oct", "out", *words]
        return lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True)

    plain = itk_retina.register(folder / "photo.jpg", slo.pixels)
    actions = {
        "oct_scan, one point": lambda: itk_retina.oct_scan(result).locate(points[0]),
        "10,000 points": lambda: scan.locate(points),
        "a region": lambda: scan.within(points[:3]),
        "a thickness map": lambda: scan.carry(thickness),
        "command, one point": command("--points", "{},{}".format(*points[0])),
        "command, a map": command("--thickness", "-o", "map.tif"),
        f"report, {len(report_html(result)) / 1e6:.1f} MB": lambda: report_html(result),
        f"report without a scan, {len(report_html(plain)) / 1e6:.1f} MB": lambda: report_html(plain),
    }
    for name, action in actions.items():
        print(f"  {name}: {least_cpu_s(action, 2):.2f} s")


def main() -> None:
    files = sorted(Path(sys.argv[1], "vendor").glob("*.vol"))
    for path in files:
        compare_with_eyepy(path)
        compare_shadows(path)
    for count, photo_px in ((25, 1411), (97, 1411), (241, 4000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), itk_retina.oct_scan(files[0]), count, photo_px)


if __name__ == "__main__":
    main()
