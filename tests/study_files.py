"""Two small pairs as files, and ways to look at what a command did to a folder."""

import csv
from pathlib import Path

import PIL.Image
from clinic_files import retina, second_view

from itk_retina import InputError
from itk_retina._util.worker import Failure


def write_pair(folder, seed=0, names=("photo.png", "slo.png")):
    Path(folder).mkdir(parents=True, exist_ok=True)
    photo = retina(seed=seed)
    for name, pixels in zip(names, (photo, second_view(photo)[0]), strict=True):
        PIL.Image.fromarray(pixels).save(Path(folder, name))
    return [Path(folder, name) for name in names]


def run_here(job, items, finished, **_):
    """In place of `run_jobs`. The workers have their own tests, and take a second to start."""
    for index, item in enumerate(items):
        try:
            finished(index, job(item))
        except InputError as error:
            finished(index, Failure(str(error)))


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def summary(folder):
    """Its rows by id."""
    with Path(folder, "summary.csv").open(encoding="utf-8-sig") as file:
        return {row["id"]: row for row in csv.DictReader(file)}
