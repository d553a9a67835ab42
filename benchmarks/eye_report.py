"""The time and the size of an eye's report.html, given its montage, against one `register` and 8 MB.

    python benchmarks/eye_report.py

The eyes are simulated from the bundled photograph and have their true maps, so nothing is aligned first.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from timing import timed

import itk_retina
from itk_retina import simulate
from itk_retina.eye.eye import Eye
from itk_retina.eye.montage.compose import montage_of
from itk_retina.eye.outline import Outline
from itk_retina.eye.parts import Link, Placement
from itk_retina.eye.report.page import write_eye_report
from itk_retina.images.image import Image
from itk_retina.io.source import Source
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict

OK = Verdict("ok", 1.0, "It matches another image.")


def eye_of(views: Sequence[simulate.Simulated]) -> Eye:
    zoom = Map(np.diag([1 / views[0].to_photograph.scale] * 2 + [1]))
    placements = []
    for view in views:
        source = Source.of(Image.from_array(view.pixels), retinal=True)
        size = source.geometry.size
        field = Outline.of(np.atleast_3d(view.pixels)[::4, ::4, 0] > 0, size)
        placements.append(Placement(source, view.to_photograph.then(zoom), OK, field, Outline(size)))
    maps = [placements[0].to_canvas.then(each.to_canvas.inverse) for each in placements]
    return Eye(tuple(placements), 0, tuple(Link(0, index, maps[index], OK) for index in range(1, len(views))))


def main() -> None:
    photograph = simulate.photograph()
    visits = [simulate.simulate_field(photograph, (0.5, 0.5), width=0.7, size=1536, seed=n) for n in range(2)]
    slos = [simulate.simulate_slo(photograph, size=768, seed=n) for n in range(2)]
    cases = {
        "2 visits of 1536 px": visits,
        "7 fields of 768 px": [simulate.simulate_field(photograph, at, size=768) for at in simulate.FIELDS],
        "50 of 1536 and 768 px": [*visits, slos[0], slos[1], visits[0]] * 10,
        "1,000 frames of 512 px": [simulate.simulate_slo(photograph, seed=n) for n in range(10)] * 100,
    }
    print(f"{'eye':<26}{'clock s':>9}{'CPU s':>9}{'registrations':>15}{'MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for name, views in cases.items():
            eye = eye_of(views)
            montage = montage_of(eye, size=2048)
            runs = [timed(write_eye_report, eye, path, montage=montage)[1:] for _ in range(2)]
            clock, processor = np.min(runs, axis=0)
            one = min(timed(itk_retina.register, views[0].pixels, views[1].pixels).cpu_s for _ in range(2))
            megabytes = path.stat().st_size / 1e6
            print(
                f"{name:<26}{clock:9.2f}{processor:9.2f}{processor / one:15.1f}{megabytes:9.2f}", flush=True
            )


if __name__ == "__main__":
    main()
