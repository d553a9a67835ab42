"""evaluation.html: the summary, success curves, box plots and every pair, in one offline page."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from itk_retina._util.atomic import write_text
from itk_retina.evaluation.errors import AUC_THRESHOLDS_PX
from itk_retina.evaluation.scores import HEADINGS, NOTE, shown, summary_row
from itk_retina.evaluation.trials import Score, Trial
from itk_retina.report.document import render

# Stands in the page's head, and tells it from a file of the user's own.
GENERATOR = "itk-retina evaluate"
# Okabe and Ito's, which colour-blind readers tell apart. Further methods differ by their dashes.
COLOURS = ("#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#f0e442", "#e8703a", "#c4c9d1")
DASHES = ("solid", "dashed", "dotted", "dashdot")
# The ends of the logarithmic axes. What lies beyond, such as a trial that could not run, is drawn there.
SMALLEST, LARGEST = 1e-3, 1e4
MAX_LABEL = 34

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
    "svg.hashsalt": GENERATOR,
}


def write_page(scores: Sequence[Score], path: Path) -> None:
    trials, measured = scores[0].trials, scores[0].measured
    samples = {
        title: [score.values(error) for score in scores] for error, title in _BOXES.items() if measured
    }
    samples["Time (s)"] = [score.times for score in scores]
    height = 0.8 + 0.36 * len(scores)
    title = f"{_counted(len(scores), 'method')} on {_counted(len(trials), 'pair')}"
    text = render(
        "evaluation/page.html",
        "evaluation/page.css",
        generator=GENERATOR,
        title=title if measured == len(trials) else f"{title}, {measured or 'none'} with a truth",
        scores=scores,
        look=_look,
        headings=HEADINGS,
        summary_row=summary_row,
        note=NOTE,
        curves={
            title: _drawn(3.4, partial(_curves, scores=scores, relative=relative))
            for relative, title in _CURVES.items()
            if measured
        },
        boxes={
            title: _drawn(height, partial(_boxes, scores=scores, samples=each))
            for title, each in samples.items()
        },
        pairs=map(_pair_row, zip(*(score.trials for score in scores), strict=True)),
    )
    write_text(text, path)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _look(index: int) -> tuple[str, str]:
    return COLOURS[index % len(COLOURS)], DASHES[index // len(COLOURS) % len(DASHES)]


def _pair_row(trials: Sequence[Trial]) -> tuple[str, str, list[tuple[str, ...]]]:
    def cell(trial: Trial) -> tuple[str, ...]:
        kind = "false" if trial.false_ok else {True: "solved", False: "missed", None: "plain"}[trial.solved]
        error = shown(trial.errors.landmark_error_px) if trial.errors and trial.status != "error" else ""
        word = "false ok" if trial.false_ok else "" if trial.status == "unjudged" and error else trial.status
        return kind, trial.reason, word, error

    tolerance = shown(np.fmax.reduce([trial.tolerance_px for trial in trials]))
    return trials[0].id, tolerance, [*map(cell, trials)]


def _drawn(height: float, draw: Callable[[Any], None]) -> str:
    """A figure as a data URL."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(_STYLE, after_reset=True):
        figure, svg = Figure((5.8, height), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _curves(ax: Any, scores: Sequence[Score], relative: bool) -> None:
    end = 3 if relative else AUC_THRESHOLDS_PX[-1]
    for index, score in reversed([*enumerate(scores)]):
        units = [trial.tolerance_px if relative else 1 for trial in score.trials if trial.errors]
        steps = np.sort(np.fmin(np.divide(score.values(), units), 2 * end))
        fractions = np.linspace(0, 100, len(steps) + 1)
        colour, dash = _look(index)
        ax.step(
            [0, *steps, 2 * end], [*fractions, 100], where="post", color=colour, linestyle=dash, linewidth=2
        )
    if relative:
        ax.axvline(1, color=COLOURS[-1], linewidth=0.8, linestyle="dotted")
    unit = "tolerances" if relative else "px"
    ax.set(xlim=(0, end), ylim=(-2, 102), xlabel=f"landmark error ({unit})", ylabel="pairs within it (%)")
    ax.grid()


def _boxes(ax: Any, scores: Sequence[Score], samples: Sequence[Sequence[float]]) -> None:
    ax.set(xscale="log", ylim=(len(scores) - 0.4, -0.6))
    for index, sample in enumerate(samples):
        values, colour = np.clip(sample or [np.nan], SMALLEST, LARGEST), _look(index)[0]
        if not sample:
            continue
        low, first, median, third, high = np.percentile(values, [0, 25, 50, 75, 100])
        ax.hlines(index, low, high, color=colour, linewidth=1)
        ax.barh(index, third - first, 0.62, first, color=f"{colour}40", edgecolor=colour)
        ax.vlines(median, index - 0.31, index + 0.31, color="white", linewidth=2, zorder=4)
        scatter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        ax.plot(values, index + scatter, ".", color=colour, markersize=4, alpha=0.8)
    everything = np.clip([value for sample in samples for value in sample] or [1], SMALLEST, LARGEST)
    ax.set_xlim(everything.min() / 2, everything.max() * 2)
    ax.set_yticks(range(len(scores)), [_shortened(score.method) for score in scores])
    ax.xaxis.set_major_formatter("{x:g}")
    if everything.max() < 200 * everything.min():
        ticks = np.outer(10.0 ** np.arange(-4, 5), (1, 2, 5)).ravel()
        ax.set_xticks(ticks[(ticks >= ax.get_xlim()[0]) & (ticks <= ax.get_xlim()[1])])
    ax.minorticks_off()
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")


def _shortened(name: str) -> str:
    """Without control characters, which SVG forbids. The end stays, since options differ there."""
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= MAX_LABEL else f"{name[:9]}\N{HORIZONTAL ELLIPSIS}{name[10 - MAX_LABEL :]}"
