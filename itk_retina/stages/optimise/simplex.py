"""The thesis's two searches over whole-pixel translations: Nelder and Mead's simplex, and annealing (4.4)."""

import numpy as np

from itk_retina._util.types import Points
from itk_retina.stages.optimise.template import Surface

Place = tuple[int, int]

MAX_SIMPLEX_STEPS = 100
# Annealing cools by this factor after each round of tries, to a hundredth of its first temperature.
COOLING = 0.8
ROUNDS = 21
TRIES = 20
_AROUND = [(x, y) for x in (0, -1, 1) for y in (0, -1, 1)]


def simplex(surface: Surface, start: Place, step: float) -> Place:
    """The peak that a simplex `step` pixels wide climbs to."""
    from scipy.optimize import minimize

    def cost(place: Points) -> float:
        # The simplex subtracts its values, so they must be finite.
        return min(-surface(round(place[0]), round(place[1])), 1e300)

    corners = start + step * np.array([[0, 0], [1, 0], [0, 1]])
    options = {"initial_simplex": corners, "xatol": 0.75, "fatol": np.inf, "maxiter": MAX_SIMPLEX_STEPS}
    x, y = minimize(cost, corners[0], method="Nelder-Mead", options=options).x
    return _summit(surface, (round(x), round(y)))


def anneal(surface: Surface, start: Place, reach: float, random: np.random.Generator) -> Place:
    """The best place that Metropolis steps of up to about `reach` pixels visit as they cool."""

    def near(place: Place, spread: float) -> Place:
        x, y = np.rint(place + random.normal(0, max(spread, 1), 2)).astype(int).tolist()
        return x, y

    values = np.array([surface(*near(start, reach / 2)) for _ in range(TRIES)])
    values = values[np.isfinite(values)]
    # Metrics differ in their units, so the first temperature is the surface's own spread.
    heat = float(values.std()) if len(values) else 0.0
    best = here = start
    for fraction in COOLING ** np.arange(ROUNDS):
        for _ in range(TRIES):
            trial = near(here, reach / 2 * fraction**0.5)
            if surface(*trial) > surface(*here) - heat * fraction * random.exponential():
                here = trial
            best = max(best, here, key=lambda place: surface(*place))
    return _summit(surface, best)


def _summit(surface: Surface, place: Place) -> Place:
    """Hill climbing, since a simplex can collapse between whole pixels, a step short of the peak."""
    while True:
        around = [(place[0] + x, place[1] + y) for x, y in _AROUND]
        best = max(around, key=lambda each: surface(*each))
        if best == place:
            return place
        place = best


def between_pixels(surface: Surface, peak: Place) -> Points:
    """The top of the paraboloid that fits a peak and its neighbours, within a pixel of the peak."""
    values = np.array([surface(peak[0] + x, peak[1] + y) for x, y in _AROUND])
    if np.isfinite(values).all():
        x, y = np.transpose(_AROUND)
        terms = np.linalg.lstsq(np.transpose([x, y, x * x / 2, x * y, y * y / 2, x**0]), values)[0]
        curvature = terms[[[2, 3], [3, 4]]]
        if (np.linalg.eigvalsh(curvature) < 0).all():
            shift = np.linalg.solve(curvature, -terms[:2])
            return peak + shift / max(np.abs(shift).max(), 1)
    return np.array(peak, np.float64)
