"""Pictures of surfaces (the thesis's figure 5.7), and of their convergence over many pairs (5.8 and 5.9)."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from itk_retina.studies.surface.figures import Surface, basins

# Stands in a picture's head, and tells it from a file of the user's own.
GENERATOR = "itk-retina surface"
SEARCHES = {"translation": "translation", "overall": "translation and rotation"}


def plot_surfaces(surfaces: Sequence[Surface]) -> Any:
    """A Matplotlib figure with a row for each surface: in relief, from above, and along rotation."""
    from matplotlib.figure import Figure

    figure = Figure((14, 4.6 * len(surfaces)), layout="constrained")
    for row, surface in zip(figure.subfigures(len(surfaces), squeeze=False).flat, surfaces, strict=True):
        row.suptitle(_label(surface.metric, 100), fontweight="bold", parse_math=False)
        grid = row.add_gridspec(1, 3, width_ratios=(1.1, 1.25, 1))
        level = surface.values[surface.degrees == 0][0]
        _relief(row.add_subplot(grid[0], projection="3d"), surface, level)
        _from_above(row.add_subplot(grid[1]), surface, level)
        _along_rotation(row.add_subplot(grid[2]), surface)
    return figure


def plot_convergence(fractions: Mapping[str, Mapping[str, Sequence[float]]]) -> Any:
    """Box plots of the fractions, which are given by search and then by metric."""
    from matplotlib.figure import Figure

    figure = Figure((max(6, 1.4 * len(fractions["overall"])), 7), layout="constrained")
    for ax, (search, title) in zip(figure.subplots(2), SEARCHES.items(), strict=True):
        samples = [100 * np.array(values) for values in fractions[search].values()]
        ax.boxplot(samples, showmeans=True, widths=0.6)
        labels = [_label(metric, 16) for metric in fractions[search]]
        ax.set_xticks(range(1, len(labels) + 1), labels, parse_math=False)
        ax.set(title=f"Over {title}", ylabel="starts that climb to the peak (%)", ylim=(0, 101))
    return figure


def as_png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100, metadata={"Software": GENERATOR})
    return file.getvalue()


def _label(metric: str, width: int) -> str:
    return textwrap.fill(metric[: 4 * width], width)


def _used(surface: Surface, level: Any) -> dict[str, tuple[float, float]]:
    """The limits of the axes, with y running down as in the image."""
    rows, columns = np.nonzero(np.isfinite(level))
    x, y, step = surface.x_px[columns], surface.y_px[rows], np.diff(surface.x_px).max(initial=1)
    return {"xlim": (x.min() - step, x.max() + step), "ylim": (y.max() + step, y.min() - step)}


def _relief(ax: Any, surface: Surface, level: Any) -> None:
    x, y = np.meshgrid(surface.x_px, surface.y_px)
    low, high = np.nanmin(level), np.nanmax(level)
    ax.plot_surface(
        x, y, level, rcount=100, ccount=100, cmap="viridis", vmin=low, vmax=high, antialiased=False
    )
    ax.set(title="At the true rotation", xlabel="x (px)", ylabel="y (px)", **_used(surface, level))
    ax.locator_params(nbins=5)


def _from_above(ax: Any, surface: Surface, level: Any) -> None:
    x, y, found = surface.x_px, surface.y_px, surface.translation
    labels, peaks = basins(level)
    ax.figure.colorbar(ax.pcolormesh(x, y, level, cmap="viridis"), ax=ax, shrink=0.8)
    if found.local_maxima and min(level.shape) > 1:
        ax.contour(x, y, np.ma.masked_where(labels < 0, labels == 0), [0.5], colors="white", linewidths=1.2)
    marks = {"linestyle": "", "markeredgewidth": 1.3}
    ax.plot(x[peaks[1:, 1]], y[peaks[1:, 0]], ".", color="darkorange", ms=3, label="local maxima", **marks)
    ax.plot(x[peaks[0, 1]], y[peaks[0, 0]], "o", color="red", mfc="none", ms=11, label="peak", **marks)
    ax.plot(0, 0, "+", color="black", ms=9, label="truth", **marks)
    ax.plot([], [], color="white", label="the peak's basin")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=4, fontsize=8, facecolor="0.75")
    ax.set_title(
        f"Peak {found.peak_distance_px:.1f} px off, distinctiveness {found.distinctiveness:.2f}, "
        f"{found.local_maxima} local maxima\ncapture range {found.capture_range_px:.0f} px, "
        f"risk {found.risk:.0%}, {found.convergence:.0%} of starts converge",
        fontsize=10,
    )
    ax.set(xlabel="x (moving px)", ylabel="y (moving px)", aspect="equal", **_used(surface, level))


def _along_rotation(ax: Any, surface: Surface) -> None:
    found = surface.overall
    at_truth = surface.values[:, surface.y_px == 0, surface.x_px == 0]
    ax.plot(surface.degrees, np.nanmax(surface.values, axis=(1, 2)), "o-", label="best translation")
    ax.plot(surface.degrees, at_truth, ".--", label="true translation")
    ax.legend(fontsize=8)
    ax.set_title(
        f"With rotation: peak {found.peak_distance_px:.1f} px and {found.peak_rotation_deg:g}° off,\n"
        f"{found.local_maxima} local maxima, risk {found.risk:.0%}, {found.convergence:.0%} converge",
        fontsize=10,
    )
    ax.set_xlabel("rotation from the truth (degrees)")
