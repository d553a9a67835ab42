"""The verdict on a retinal alignment: do the vessels agree, all over the overlap, more than chance allows?"""

import numpy as np

from itk_retina.images.geometry import apply_matrix
from itk_retina.stages.overlap import Overlap
from itk_retina.stages.pair import Pair
from itk_retina.stages.windows import REACH, SHIFTS, WIDTH, Matches, orientations
from itk_retina.transforms import Map
from itk_retina.verdict import Verdict, Window


def judge(pair: Pair, current: Map) -> Verdict:
    """Test any 2D map of a retinal pair."""
    overlap = Overlap.of(pair, current)
    if overlap is None:
        return Verdict("failed", 0.0, "The images do not overlap.")
    view = overlap.view(280, REACH)
    fixed, moving = orientations(view)
    matches = Matches.of(fixed, moving, view.both)
    scores = matches.scores[:, len(SHIFTS) // 2]
    evidence = float(scores.sum() / np.sqrt(max(len(scores), 1)))
    windows = tuple(
        Window(x, y, WIDTH * view.pixel, correlation, True if score > 2 else None)
        for (x, y), correlation, score in zip(
            apply_matrix(view.fixed.to_full, matches.centres).tolist(),
            matches.correlations.tolist(),
            scores,
            strict=True,
        )
    )
    confidence = float(1 / (1 + np.exp(9 - evidence)))
    status = "ok" if evidence > 10 else "uncertain" if evidence > 8 else "failed"
    return Verdict(status, confidence, f"Evidence {evidence:.1f}.", {"evidence": evidence}, windows)  # type: ignore[arg-type]
