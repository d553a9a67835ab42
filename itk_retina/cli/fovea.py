"""Find the fovea, the disc's centre and the side in an image, a result or an eye, or correct them.

  itk-retina fovea photo.jpg
  itk-retina fovea DIR
  itk-retina fovea DIR --fovea 712,705 --fovea-on photo.jpg

What one image shows serves all that are aligned with it. A correction is kept in DIR, where report.html then
shows it and later commands use it.

A correction is tied to its image and not to the map, so it outlasts a new registration or a new visit.
Measurements that are already in DIR must be made again. Nothing is kept for a lone image.
"""

import argparse
import json
import textwrap
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from itk_retina._util.log import say
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.correction import corrected
from itk_retina.anatomy.landmarks import Landmarks, landmarks_of
from itk_retina.anatomy.sightings import called
from itk_retina.cli import DOUBTFUL, TRUSTED
from itk_retina.cli.landmark_options import add_landmarks, landmarks_from
from itk_retina.cli.register import relisting_cohort
from itk_retina.errors import InputError
from itk_retina.eye import eye_json
from itk_retina.eye.eye import Eye
from itk_retina.eye.load import as_aligned, load
from itk_retina.eye.report.page import write_eye_report
from itk_retina.images.given_anatomy import GivenAnatomy
from itk_retina.io import result_folder
from itk_retina.io.followers import made_from_any
from itk_retina.io.given_fovea import given_to, keep
from itk_retina.report.page import write_report
from itk_retina.result import REPORT, Result

# A film has a row for each frame.
MOST_ROWS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IMAGE|DIR", help="an image, or the folder of a result or an eye")
    add_landmarks(parser)
    parser.add_argument("--forget", action="store_true", help="drop the corrections that DIR keeps")
    parser.add_argument("--json", action="store_true", help="print it all as JSON")


def run(arguments: argparse.Namespace) -> int:
    images, given = as_aligned(arguments.source), landmarks_from(arguments)
    if images.sources[images.reference].geometry.ndim != 2:
        raise InputError(f"{arguments.source}: is a volume; the fovea is sought in flat images of the retina")
    corrects = arguments.forget or any(value is not None for value in given.values())
    if corrects and images.between:
        landmarks = _corrected(Path(arguments.source), images, given, forget=arguments.forget)
    else:
        landmarks = landmarks_of(images, **given)
    if corrects and not images.between:
        say("nothing is kept for a lone image; give the same options to later commands")
    if arguments.json:
        print(json.dumps(_summary(landmarks), indent=1))
    else:
        _print(landmarks)
    return TRUSTED if landmarks.status == "ok" else DOUBTFUL


def _corrected(path: Path, images: AlignedImages, given: dict[str, Any], *, forget: bool) -> Landmarks:
    """Keep the correction in the folder, and bring its report up to date."""
    folder = path if path.is_dir() else path.parent
    if forget:
        images = replace(
            images, sources=tuple(given_to(images.sources, [GivenAnatomy()] * len(images.sources)))
        )
    kept = keep(corrected(images, **given), folder)
    saved = load(path)
    say(f"{kept[0]}: keeps the correction" if kept else f"{folder}: keeps no correction")
    if (folder / REPORT).exists() and not _renew_report(saved, folder):
        say(f"{folder / REPORT}: is left as it was, and does not show the change")
    landmarks = saved.anatomy
    now = json.loads(json.dumps(landmarks.summary()))
    for each in made_from_any(folder, [source.identity for source in images.sources]):
        used = each.stored.get("landmarks", now), each.stored.get("eye", landmarks.side.name)
        if used != (now, landmarks.side.name):
            say(f"{each.path.parent}: its {each.kind} has the earlier fovea or side; run that again")
    return landmarks


def _renew_report(saved: Result | Eye, folder: Path) -> bool:
    """Not if it has been edited, or its images have gone."""
    in_batch = result_folder.is_in_cohort(folder)
    with suppress(InputError), relisting_cohort(folder):
        if isinstance(saved, Eye):
            return eye_json.FOLDER.renew(folder, REPORT, partial(write_eye_report, saved, in_batch=in_batch))
        return result_folder.FOLDER.renew(folder, REPORT, partial(write_report, saved, in_batch=in_batch))
    return False


def _summary(landmarks: Landmarks) -> dict[str, Any]:
    images = [
        {
            "image": image,
            "name": landmarks.images.sources[image].name,
            "status": landmarks.fovea_on(image).status,
            "fovea": landmarks.fovea_on(image).centre,
            "disc": landmarks.disc_on(image).centre,
        }
        for image in range(len(landmarks.images.sources))
    ]
    return {"status": landmarks.status, **landmarks.summary(), "images": images}


def _print(landmarks: Landmarks) -> None:
    images, side = landmarks.images, landmarks.side.name
    print(f"{landmarks.status.upper()} ({f'{side} eye' if side else 'side unknown'})")
    for name, part in (("Fovea", landmarks.fovea), ("Disc", landmarks.disc), ("Side", landmarks.side)):
        print(textwrap.fill(f"{name}, {part.status}. {part.reason}", 100, subsequent_indent="  "))
    print(f"{'fovea x,y':>16}{'disc x,y':>16}")
    for image in images.placed[:MOST_ROWS]:
        places = landmarks.fovea_on(image).centre, landmarks.disc_on(image).centre
        cells = (f"{place[0]:.1f},{place[1]:.1f}" if place else "-" for place in places)
        print("".join(f"{cell:>16}" for cell in cells) + f"  on {called(images, image)}")
    if more := len(images.placed[MOST_ROWS:]):
        print(f"--json also gives the {more} further images.")
