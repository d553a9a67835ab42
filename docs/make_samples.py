"""Write the files that the guides use. All are simulated from the bundled photograph.

python docs/make_samples.py samples
"""

import argparse
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from itk_retina import simulate

FOVEA, PHOTOGRAPH_MM = (700, 700), 0.0094


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    colour = simulate.photograph()
    for write in (write_pairs, write_doubtful, write_visits, write_fields, write_clip, write_scan):
        write(colour, folder)


def save(pixels: np.ndarray, path: Path) -> None:
    Image.fromarray(pixels).save(path, compress_level=1)


def blob(centre: tuple[float, float], radius_px: float, size: int = 1411) -> np.ndarray:
    """A lobed region of the photograph."""
    y, x = np.ogrid[:size, :size]
    offset = (x - centre[0]) + 1j * (y - centre[1])
    return abs(offset) < radius_px * (1 + 0.12 * np.sin(3 * np.angle(offset)))


def write_pairs(colour: np.ndarray, folder: Path) -> None:
    """The demo's pair with its truth and things that lie on it, and a small pair at one scale."""
    slo = simulate.simulate_slo(colour)
    shutil.copyfile(simulate.PHOTOGRAPH, folder / "fundus.jpg")
    save(slo.pixels, folder / "slo.png")
    np.savetxt(folder / "truth.txt", np.hstack(slo.landmarks()))
    (folder / "truth.csv").write_text("fixed,moving,landmarks\nfundus.jpg,slo.png,truth.txt\n")
    (folder / "points.csv").write_text("x,y\n220,650\n500,520\n")
    save(255 * blob((330, 300), 40, 512).astype(np.uint8), folder / "slo_labels.png")
    save(255 * blob((800, 640), 70).astype(np.uint8), folder / "lesion.png")

    view = {"width": 0.42, "size": 256, "curve": 0}
    upright = simulate.simulate_slo(colour, centre=(0.285, 0.48), degrees=0, **view).to_photograph
    green = cv2.GaussianBlur(colour[..., 1], (0, 0), 1)
    save(cv2.remap(green, *upright.on_grid((256, 256)), cv2.INTER_LINEAR), folder / "green.png")
    shifted = simulate.simulate_slo(colour, centre=(0.295, 0.473), degrees=2, **view)
    save(shifted.pixels, folder / "shifted.png")


def write_doubtful(colour: np.ndarray, folder: Path) -> None:
    """A view that is too hard for the search, one whose lower third shows another place, and a cohort."""
    narrow = simulate.simulate_slo(colour, centre=(0.6, 0.33), width=0.12, size=256, degrees=50, noise=0.15)
    save(narrow.pixels, folder / "narrow.png")
    clicks = np.hstack(narrow.landmarks(2))[:3].round()
    np.savetxt(
        folder / "clicks.csv", clicks, "%d", ",", header="fixed_x,fixed_y,moving_x,moving_y", comments=""
    )

    torn = simulate.simulate_slo(colour).pixels
    torn[340:] = simulate.simulate_slo(colour, centre=(0.45, 0.28), seed=1).pixels[340:]
    save(torn, folder / "torn.png")
    mask = np.zeros_like(torn)
    mask[:335] = 255
    save(mask, folder / "upper_part.png")

    rows = ["id,fixed,moving", "p01,fundus.jpg,slo.png", "p02,fundus.jpg,torn.png", "p03,2022.png,2024.png"]
    (folder / "pairs.csv").write_text("\n".join(rows) + "\n")


def write_visits(colour: np.ndarray, folder: Path) -> None:
    """Three visits, each with its own framing and magnification, and a pale lesion that grows."""
    visits = [(2022, (0.45, 0.5), 0.62, 60), (2023, (0.48, 0.48), 0.54, 74), (2024, (0.44, 0.52), 0.66, 90)]
    for year, centre, width, radius_px in visits:
        lesion = blob((790, 690), radius_px).astype(np.float32)
        soft = 0.6 * cv2.GaussianBlur(lesion, (0, 0), 2)[..., None]
        painted = (colour + soft * (np.float32([250, 200, 140]) - colour)).astype(np.uint8)
        visit = simulate.simulate_field(painted, centre, width=width, seed=year)
        save(visit.pixels, folder / f"{year}.png")
        mask = cv2.remap(lesion, *visit.to_photograph.on_grid((512, 512)), cv2.INTER_LINEAR) > 0.5
        save(255 * mask.astype(np.uint8), folder / f"lesion_{year}.png")


def write_fields(colour: np.ndarray, folder: Path) -> None:
    (folder / "fields").mkdir(exist_ok=True)
    for index, field in enumerate(simulate.simulate_fields(colour, size=384)):
        save(field.pixels, folder / "fields" / f"field_{index}.png")


def write_clip(colour: np.ndarray, folder: Path) -> None:
    """Six frames of a wandering eye, of which the fourth is a blink."""
    slo = simulate.simulate_slo(colour, noise=0.02).pixels
    corners = [(50, 50), (80, 40), (20, 70), (60, 100), (0, 0), (70, 60)]
    frames = np.array([slo[y : y + 400, x : x + 400] for x, y in corners])
    frames[3] = 0
    tifffile.imwrite(folder / "clip.tif", frames, photometric="minisblack")


def write_scan(colour: np.ndarray, folder: Path) -> None:
    """A Heidelberg .vol file: a localiser, and 25 B-scans of a retina with a foveal pit."""
    width, size, count, ascans, depth, row_mm = 0.72, 512, 25, 256, 160, 0.004
    localiser = simulate.simulate_slo(colour, centre=(0.42, 0.49), width=width, size=size, degrees=4)
    pixel_mm = PHOTOGRAPH_MM * width * len(colour) / size
    fovea_mm = (localiser.to_photograph.inverse(np.array([FOVEA], float))[0] + 0.5) * pixel_mm
    along, across = np.linspace(-3, 3, ascans), np.linspace(3, -3, count)

    radius_mm = np.hypot(along, across[:, None])
    thickness_um = (
        270 + 75 * np.exp(-(((radius_mm - 1.1) / 1.1) ** 2)) - 80 * np.exp(-((radius_mm / 0.45) ** 2))
    )
    bm = np.broadcast_to(125 - along**2, radius_mm.shape)
    ilm = bm - thickness_um / 1000 / row_mm
    level = (np.arange(depth)[:, None] - ilm[:, None]) / (bm - ilm)[:, None]
    shades = np.interp(
        level, [-0.02, 0, 0.1, 0.5, 0.8, 0.9, 1, 1.3], [0.1, 0.8, 0.55, 0.45, 0.3, 0.9, 0.85, 0.15]
    )
    bscans = np.clip(shades * np.random.default_rng(0).normal(1, 0.12, shades.shape), 0, 1) ** 4

    length = 256 + 2 * 4 * ascans
    sizes = ascans, count, depth, 6 / ascans, 6 / (count - 1), row_mm, size, size, pixel_mm, pixel_mm
    header = struct.pack("<12s3I3d2I2dId4sQiI", b"HSF-OCT-103", *sizes, 30, 0, b"OS", 0, 3, length)
    with (folder / "scan.vol").open("wb") as file:
        file.write(header.ljust(2048, b"\0") + localiser.pixels.tobytes())
        for y, *rows in zip(across, ilm, bm, bscans, strict=True):
            ends = np.add(fovea_mm, [[-3, y], [3, y]]).ravel()
            file.write(struct.pack("<12sI4d2I", b"HSF-BS-103", length, *ends, 2, 256).ljust(256, b"\0"))
            file.write(np.vstack(rows).astype("<f4").tobytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write them")
    write_samples(parser.parse_args().folder)
