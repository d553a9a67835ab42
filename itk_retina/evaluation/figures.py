"""The page's success curves and box plots, as data URLs."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from itk_retina.evaluation.errors import AUC_THRESHOLDS_PX
from itk_retina.evaluation.trials import Score

# Okabe and Ito's, which colour-blind readers tell apart. Further methods get curves in further figures.
COLOURS = ("#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#f0e442", "#e8703a", "#c4c9d1")
# A logarithmic axis has no zero, so anything smaller is drawn here.
SMALLEST = 1e-3
MAX_LABEL = 34
# The length of a curve's turn, in widths of its line.
DASH = 2

_CURVES = {False: "By threshold, as in FIRE's AUC", True: "By each pair's tolerance"}
_BOXES = {
    "landmark_error_px": "Landmark error (px)",
    "corner_error_px": "Four-corner error (px)",
    "translation_error_px": "Translation error (px)",
    "rotation_error_deg": "Rotation error (degrees)",
}
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#c4c9d1"),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), "#363b43"),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "text.parse_math"), False),
    "axes.axisbelow": True,
    "svg.fonttype": "none",
    "svg.hashsalt": __name__,
}


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def success_curves(scores: Sequence[Score]) -> dict[str, str]:
    """By their titles, for at most as many methods as there are colours."""
    return {
        title: _drawn(3.4, partial(draw_curves, scores=scores, relative=relative))
        for relative, title in _CURVES.items()
    }


def box_plots(scores: Sequence[Score]) -> dict[str, str]:
    """By their titles."""
    titles = {**(_BOXES if scores[0].measured else {}), "seconds": "Time (s)"}
    return {
        title: _drawn(0.8 + 0.36 * len(scores), partial(draw_boxes, scores=scores, measure=measure))
        for measure, title in titles.items()
    }


def draw_curves(ax: Any, scores: Sequence[Score], relative: bool) -> None:
    """Each curve is a thin line under thick dashes, and where curves coincide their dashes take turns.

    All climb from one corner by steps, so they have the same length wherever they meet and stay in turn.
    """
    end = 3 if relative else AUC_THRESHOLDS_PX[-1]
    for index, score in enumerate(scores):
        units = [trial.tolerance_px if relative else 1 for trial in score.trials if trial.errors]
        steps = np.sort(np.fmin(np.divide(score.values(), units), 2 * end))
        corners = [0, *steps, 2 * end], [*np.linspace(0, 100, len(steps) + 1), 100]
        step = partial(ax.step, *corners, where="post", color=colour_of(index), snap=False)
        step(linewidth=1.2)
        step(linewidth=3.5, linestyle=(-index * DASH, (DASH, DASH * (len(scores) - 1))), zorder=3)
    if relative:
        ax.axvline(1, color=COLOURS[-1], linewidth=0.8, linestyle="dotted")
    unit = "tolerances" if relative else "px"
    ax.set(
        xlim=(-end / 50, end), ylim=(-3, 103), xlabel=f"landmark error ({unit})", ylabel="pairs within it (%)"
    )
    ax.grid()


def draw_boxes(ax: Any, scores: Sequence[Score], measure: str) -> None:
    """`measure` is "seconds" or a field of `Errors`. Trials without a value are counted beside their row."""
    ax.set(xscale="log", ylim=(len(scores) - 0.4, -0.6))
    everything: list[float] = []
    for index, score in enumerate(scores):
        trials = [trial for trial in score.trials if measure == "seconds" or trial.errors]
        ran = [trial if measure == "seconds" else trial.errors for trial in trials if trial.status != "error"]
        values = np.maximum([value for each in ran if np.isfinite(value := getattr(each, measure))], SMALLEST)
        absent = {"not run": len(trials) - len(ran), "infinite": len(ran) - len(values)}
        if note := ", ".join(f"{count} {what}" for what, count in absent.items() if count):
            ax.text(1.02, index, note, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        if len(values):
            _draw_box(ax, index, values)
            everything.extend(values)
    low, high = min(everything, default=1), max(everything, default=1)
    ax.set_xlim(low / 2, high * 2)
    ax.set_yticks(range(len(scores)), [_shortened(score.method) for score in scores])
    ax.xaxis.set_major_formatter("{x:g}")
    if high < 200 * low:
        ticks = np.outer(10 ** (np.floor(np.log10(low)) + np.arange(-1, 4)), (1, 2, 5)).ravel()
        ax.set_xticks(ticks[(ticks >= low / 2) & (ticks <= high * 2)] if everything else [])
    ax.minorticks_off()
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")


def _draw_box(ax: Any, index: int, values: Any) -> None:
    low, first, median, third, high = np.percentile(values, [0, 25, 50, 75, 100])
    colour = colour_of(index)
    ax.hlines(index, low, high, color=colour, linewidth=1)
    ax.barh(index, third - first, 0.62, first, color=f"{colour}40", edgecolor=colour)
    ax.vlines(median, index - 0.31, index + 0.31, color="white", linewidth=2, zorder=4)
    scatter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
    ax.plot(values, index + scatter, ".", color=colour, markersize=4, alpha=0.8)


def _drawn(height: float, draw: Callable[[Any], None]) -> str:
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(_STYLE, after_reset=True):
        figure, svg = Figure((5.8, height), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _shortened(name: str) -> str:
    """Without control characters, which SVG forbids. The end stays, since options differ there."""
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= MAX_LABEL else f"{name[:9]}\N{HORIZONTAL ELLIPSIS}{name[10 - MAX_LABEL :]}"
