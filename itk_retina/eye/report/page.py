"""report.html: one offline page to review an eye, and to outline its lesions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina._util.threads import side_by_side
from itk_retina.anatomy.aligned import AlignedImages
from itk_retina.anatomy.disc.scale import pixel_sides
from itk_retina.eye.montage.compose import Montage
from itk_retina.eye.parts import Placement
from itk_retina.eye.report import words
from itk_retina.eye.report.diagram import diagram_of
from itk_retina.eye.report.gallery import Shown, gallery_of, pictured
from itk_retina.eye.report.overview import Overview, overview_of
from itk_retina.report.anatomy import anatomy_data
from itk_retina.report.scans import scans_data
from itk_retina.report.scene import DETAIL_PX
from itk_retina.report.tables import sampled_table
from itk_retina.report.viewer import embedded, viewer_html, write_page

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye

# For the pictures, the maps and the links. With the script and 1,000 images' rows, a page stays under 8 MB.
DATA_BYTES = 7_000_000
# The maps' tables share this many nodes, and need be no nearer to the maps than this, in an image's pixels.
ALL_NODES, TOLERANCE_PX = 150_000, 0.05
_SCRIPTS = ("warp", "scenes", "fitting", "change", "views", "lesion", "lesion_file", "main")


def write_eye_report(eye: "Eye", path: Path, **options: Any) -> None:
    """With the `options` of `eye_report_html`."""
    write_page(eye_report_html(eye, **options), path)


def eye_report_html(
    eye: "Eye", *, montage: Montage | None = None, in_batch: bool = False, progress: bool | None = None
) -> str:
    """A `montage` of any size spares making one. A report `in_batch` links to the index one folder up."""
    indices, names = pictured(eye), words.names_of(eye)

    def shown() -> Any:
        gallery = gallery_of(eye, indices, progress)
        return gallery, overview_of(eye, gallery, DETAIL_PX, montage, progress)

    def sought() -> Any:
        return anatomy_data(AlignedImages.of_eye(eye), indices)

    anatomy, (gallery, overview) = side_by_side(lambda make: make(), [sought, shown])
    links = sorted(
        (link for link in eye.links if link.ends <= gallery.keys()), key=lambda link: sorted(link.ends)
    )
    data = {
        "reference": eye.reference,
        "size": overview.picture.size,
        "edge": overview.edge.tolist(),
        "outlines": {index: points.round(1).tolist() for index, points in overview.outlines.items()},
        "images": [
            {"index": index, "name": names[index]}
            | _image_data(eye.placements[index], shown, overview, ALL_NODES // len(gallery))
            for index, shown in gallery.items()
        ],
        "anatomy": anatomy,
        "links": [[link.fixed, link.moving, words.kind_of(link), words.described(link)] for link in links],
    }
    pictures = [overview.picture, *(shown.picture for shown in gallery.values())]
    scans = scans_data(
        [each.source for each in eye.placements], {i: each.lines for i, each in gallery.items()}
    )
    return viewer_html(
        "eye/report/assets/eye.html",
        [f"eye/report/assets/{name}.js" for name in _SCRIPTS],
        ["eye/report/assets/eye.css"],
        status=eye.status,
        reason=words.reason_of(eye),
        tally=words.tally(eye),
        eye=eye,
        names=names,
        links=links,
        diagram=diagram_of(eye, list(gallery)),
        in_batch=in_batch,
        data=data | {"pictures": embedded(pictures, DATA_BYTES, data), "scans": scans},
    )


def _image_data(placement: Placement, shown: Shown, overview: Overview, most_nodes: int) -> dict[str, Any]:
    source, to_montage = placement.source, placement.to_canvas.then(overview.from_canvas)
    return {
        "identity": source.identity,
        "status": placement.verdict.status,
        "reason": placement.verdict.reason,
        "size": source.geometry.size,
        "spacing": pixel_sides(source.geometry, None),
        "edge": shown.edge.round(2).tolist(),
        "text": [box.round(2).tolist() for box in shown.text],
        "toMontage": sampled_table(
            to_montage, shown.picture.box, TOLERANCE_PX * to_montage.scale, most_nodes
        ),
    }
