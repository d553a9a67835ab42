"""The TSNIT plot as an SVG drawing: the radius against the angle, in a panel for each image."""

import math
from typing import TYPE_CHECKING

import numpy as np

from itk_retina._util.types import Array
from itk_retina.anatomy.disc.carry import Outlined
from itk_retina.anatomy.disc.measure import DEGREES, QUADRANTS

if TYPE_CHECKING:
    from itk_retina.anatomy.disc.measured import MeasuredDisc

WIDTH, HEAD, PANEL = 760, 44, 270
# The axes within a panel.
LEFT, RIGHT, TOP, BOTTOM = 70, 720, 34, 220
# Told apart with any kind of colour vision, and by the dashes in print.
STROKES = ('stroke="#0072b2"', 'stroke="#d55e00" stroke-dasharray="7 4"')


def tsnit_svg(measured: "MeasuredDisc") -> str:
    height = HEAD + PANEL * len(measured.sides)
    doubt = "" if measured.status == "ok" else f' <tspan fill="#b00020">({measured.status}: check it)</tspan>'
    panels = "".join(
        f'<g transform="translate(0 {HEAD + PANEL * number})">\n{_panel(side, outlined)}</g>\n'
        for number, (side, outlined) in enumerate(measured.sides.items())
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" role="img">\n'
        '<title>TSNIT plot</title>\n<rect width="100%" height="100%" fill="white"/>\n'
        f'<text x="{LEFT}" y="28" font-size="17">Optic disc radius, {measured.eye} eye{doubt}</text>\n'
        f"{panels}</svg>\n"
    )


def _panel(side: str, outlined: Outlined) -> str:
    measurement, comparison = outlined.measurement, outlined.comparison
    series = [measurement.radii, *([comparison.other.radii] if comparison else [])]
    ticks = _ticks(float(np.max(series)))
    unit, middle = measurement.unit, (TOP + BOTTOM) / 2
    area = f"{measurement.area:.{3 if unit == 'mm' else 0}f}"
    parts = [
        _text(LEFT, 20, f"{side.capitalize()} image: area {area} {unit}²", "start"),
        f'<g transform="translate(20 {middle}) rotate(-90)">{_text(0, 0, f"Radius ({unit})")}</g>',
    ]
    for tick, y in zip(ticks, np.linspace(BOTTOM, TOP, len(ticks)), strict=True):
        parts += [_line([LEFT, RIGHT], [y, y], 'stroke="#ddd"'), _text(LEFT - 8, y + 4, f"{tick:g}", "end")]
    for number, x in enumerate(np.linspace(LEFT, RIGHT, 5)):
        name = QUADRANTS[number % 4].capitalize()
        parts += [_line([x, x], [TOP, BOTTOM], 'stroke="#ddd"'), _text(x, BOTTOM + 18, name)]
        parts.append(_text(x, BOTTOM + 34, f"{90 * number}°"))
    across = np.linspace(LEFT, RIGHT, len(DEGREES) + 1)
    for number, radii in enumerate(series):
        stroke = f'{STROKES[number]} stroke-width="2"'
        parts.append(_line(across, BOTTOM - np.append(radii, radii[0]) / ticks[-1] * (BOTTOM - TOP), stroke))
        if comparison:
            x = RIGHT - 230 + 105 * number
            parts += [_line([x, x + 24], [16, 16], stroke)]
            parts += [_text(x + 30, 20, ("Outline", "Second outline")[number], "start")]
    return "\n".join(parts) + "\n"


def _ticks(largest: float) -> Array:
    """Round numbers from zero to just above `largest`."""
    power = 10.0 ** math.floor(math.log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if largest <= 6 * power * factor)
    return step * np.arange(largest // step + 2)


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def _line(xs: Array | list[float], ys: Array | list[float], stroke: str) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return f'<polyline points="{points}" fill="none" {stroke}/>'
