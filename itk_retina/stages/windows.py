"""Small windows of the overlap, each correlated at every nearby shift, and the map that they agree on."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from itk_retina.arrays import Array, Mask, Points
from itk_retina.features.vessels import detail, orientation
from itk_retina.stages.overlap import Overlap, View
from itk_retina.stages.update import Model, Pulls, positive_part, spans_plane
from itk_retina.transforms import Map
from itk_retina.transforms.maps import lattice

# Pixels across a whole field at which the search's error is within a window's reach.
CAPTURE_SIZE = 180
# A window and its reach to both sides make 32 pixels, the size of a fast FFT.
WIDTH, REACH = 20, 6
MIN_COVER = 0.35
# The typical score of a window that truly matches, which makes a score a log-likelihood ratio.
MATCH_SCORE = 2.0
# The odds that a window shows nothing in common, such as a lesion that only one modality sees.
OUTLIER_ODDS = 1.0
# How far from the present map a window's match is sought, in pixels, step by step.
SPREADS = (4.0, 3.0, 2.0, 1.5, 1.0, 1.0)

SHIFTS = lattice([np.arange(-REACH, REACH + 1.0)] * 2)


@dataclass(frozen=True, eq=False)
class Matches:
    """For each window: its centre on the grid, and its score at each of `SHIFTS`.

    A score is a correlation in units of its own root mean square over all shifts, so that chance gives about
    1 in any window, whether it holds one straight vessel or a dense texture.
    """

    centres: Points
    scores: Array
    correlations: Array

    @classmethod
    def of(cls, fixed: Array, moving: Array, both: Mask, step: int = WIDTH) -> "Matches":
        """From two aligned images of two channels each."""
        shape = np.array(both.shape)
        spare = -(shape - WIDTH) % step + np.maximum(WIDTH - shape, 0) // step * step
        before, after = spare // 2 + REACH, spare - spare // 2 + REACH
        span = WIDTH + 2 * REACH

        def tiles(image: Array) -> Array:
            padded = cv2.copyMakeBorder(image, before[0], after[0], before[1], after[1], cv2.BORDER_CONSTANT)
            return sliding_window_view(padded, (span, span), axis=(0, 1))[::step, ::step]

        inner = (..., slice(REACH, -REACH), slice(REACH, -REACH))
        rows, columns = np.nonzero(tiles(both.view(np.uint8))[inner].mean(axis=(2, 3)) >= MIN_COVER)
        own, other = (
            tiles(image).transpose(0, 1, 3, 4, 2)[rows, columns]
            for image in (fixed * both[..., None], moving)
        )
        patches = np.zeros((len(own), span, span, 2), np.float32)
        patches[:, :WIDTH, :WIDTH] = own[:, REACH:-REACH, REACH:-REACH]
        other = np.ascontiguousarray(other)
        sums = np.empty_like(patches)
        for patch, around, out in zip(patches, other, sums, strict=True):
            cv2.idft(cv2.mulSpectrums(cv2.dft(around), cv2.dft(patch), 0, conjB=True), out, cv2.DFT_SCALE)
        chance = np.sqrt(np.einsum("nijc,nijc->n", sums, sums) / (2 * span**2)) + 1e-9
        scores = sums[:, : 2 * REACH + 1, : 2 * REACH + 1, 0] / chance[:, None, None]
        energies = [np.einsum("nijc,nijc->n", x, x) for x in (patches, other[:, REACH:-REACH, REACH:-REACH])]
        correlations = sums[:, REACH, REACH, 0] / (np.sqrt(energies[0] * energies[1]) + 1e-9)
        centres = np.column_stack([columns, rows]) * step + (span - 1) / 2 - before[::-1]
        return cls(centres, scores.reshape(len(own), len(SHIFTS)), correlations)

    def pulls(self, shifts: Points, spread: float) -> Pulls:
        """The slope and curvature of each window's log-likelihood, blurred by a Gaussian of this `spread`."""
        offsets = SHIFTS - shifts[:, None]
        prior = np.exp(np.einsum("nsi,nsi->ns", offsets, offsets) / (-2 * spread**2)) / (
            2 * np.pi * spread**2
        )
        # Beyond the reach, the ratio is taken to be 1; only its excess over that pulls.
        excess = prior * (
            np.exp(MATCH_SCORE * (np.minimum(self.scores, 3 * MATCH_SCORE) - MATCH_SCORE / 2)) - 1
        )
        total = excess.sum(axis=1, keepdims=True)
        weights = excess / (total + 1 + OUTLIER_ODDS)
        mean = np.einsum("ns,nsi->ni", weights, offsets)
        moment = (offsets.transpose(0, 2, 1) * weights[:, None]) @ offsets - mean[:, :, None] * mean[:, None]
        share = weights.sum(axis=1)[:, None, None] * np.eye(2)
        stiffness = positive_part(share * spread**2 - moment) + 0.2 * spread**2 * np.abs(share)
        return Pulls(mean / spread**2, stiffness / spread**4)


def orientations(view: View) -> list[Array]:
    return [orientation(detail(level.pixels, level.mask), level.mask) for level in (view.fixed, view.moving)]


def capture(overlap: Overlap, size: float, model: str) -> tuple[Map, float]:
    """Draw a map that is within a few pixels of a grid of this `size` onto the vessels.

    The number is the windows' summed score there over the root of their count, by which maps can be ranked.
    """
    view = overlap.view(size, REACH)
    fixed, moving = orientations(view)
    matches = Matches.of(fixed, moving, view.both, WIDTH * 2 // 3)
    if not spans_plane(matches.centres):
        return overlap.map, 0.0
    fit = Model(overlap, model, view.fixed.to_full, matches.centres)
    for spread in SPREADS:
        fit.step(matches.pulls(fit.shifts, spread))
    at = np.clip(np.round(fit.shifts).astype(int) + REACH, 0, 2 * REACH) @ [1, 2 * REACH + 1]
    return fit.map, float(matches.scores[np.arange(len(at)), at].sum() / np.sqrt(len(at)))
