"""Views of the bundled photograph as clinics export them: under marks, after eye movements, with lesions."""

import cv2
import numpy as np

from itk_retina.transforms.lattice import spread

SIDE = 480
POINTS = 0.08 * SIDE + 0.84 * spread((SIDE, SIDE), 18)
PIXELS = np.indices((SIDE, SIDE), float)[::-1].reshape(2, -1).T


def blur(image, sigma):
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def retina(photograph):
    """A grey 30 degree view with some room around it. `view` takes the middle `SIDE` pixels."""
    green = cv2.resize(photograph[250:1150, 170:1070, 1], (SIDE + 160,) * 2, interpolation=cv2.INTER_AREA)
    return green * np.float32(120) / blur(green, 40)


def other_eye(scene):
    """Turned over about a diagonal, so that no rotation or flip of a row or column lays it on the first."""
    return np.ascontiguousarray(scene[::-1, ::-1].T)


def view(scene, to_first=lambda points: points, seed=0, noise=1.5):
    """A picture with noise of its own, whose pixels lie where `to_first` puts them in the plain view."""
    places = (to_first(PIXELS) + 80).astype(np.float32).reshape(SIDE, SIDE, 2)
    seen = cv2.remap(scene, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.clip(seen + np.random.default_rng(seed).normal(0, noise, seen.shape), 0, 255).astype(np.uint8)


def moved(points):
    """A small turn and shift."""
    cos, sin = np.cos(0.05), np.sin(0.05)
    return (points - SIDE / 2) @ np.array([[cos, sin], [-sin, cos]]) + SIDE / 2 + [21, -13]


def misses(result, to_first, points=POINTS):
    """At points of the second image that the first shows too: the true errors, and the promised radii."""
    fixed = to_first(points)
    shown = ((fixed > 10) & (fixed < SIDE - 10)).all(axis=1)
    fixed, points = fixed[shown], points[shown]
    return np.linalg.norm(result.fixed_to_moving(fixed) - points, axis=1), result.error_px(fixed)


def grid(image, random, ink=0, centre=(240, 240)):
    image = image.copy()
    for radius in (28, 85, 170):
        cv2.circle(image, centre, radius, ink, 1, cv2.LINE_AA)
    for way in np.array([[120, 120], [120, -120]]):
        cv2.line(image, centre - way, centre + way, ink, 1, cv2.LINE_AA)
    return image


def watermark(image, random):
    ink = np.zeros_like(image)
    for y in (110, 250, 390):
        cv2.putText(ink, "FOR RESEARCH ONLY", (30, y), cv2.FONT_HERSHEY_SIMPLEX, 1.3, 255, 2, cv2.LINE_AA)
    return (image + (255 - image) * (ink / 1200)).astype(np.uint8)


def stimuli(image, random):
    image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    for centre in (100 + 280 * spread((2, 2), 6)).astype(int):
        cv2.circle(image, centre, 5, (255, int(random.integers(170, 255)), 0), -1, cv2.LINE_AA)
    return image


def stripes(image, random):
    image = image.astype(np.float32)
    for row in random.integers(0, SIDE - 3, 12):
        image[row : row + random.integers(1, 4)] *= random.choice([0.4, 1.6])
    return image.clip(0, 255).astype(np.uint8)


def equalised_aperture(image, random):
    radius = np.linalg.norm(PIXELS - SIDE / 2, axis=1).reshape(SIDE, SIDE) / (0.46 * SIDE)
    inside, surround = blur(radius < 1, 1), 8 + 20 * (radius - 1) + random.normal(0, 1, radius.shape)
    mixed = image * (1 - 0.45 * radius**2) * inside + surround * (1 - inside)
    return cv2.equalizeHist(mixed.clip(0, 255).astype(np.uint8))


def screenshot(image, random):
    """Beside a B-scan, whose layers are alike in every eye, and above a caption."""
    y, x = np.indices((SIDE, 2 * SIDE))
    depth = y - 150 - 25 * np.cos(x / 200) - 30 * np.exp(-(((x - SIDE) / 50) ** 2)) + random.uniform(-9, 9)
    layers = np.interp(
        depth, [0, 4, 14, 24, 40, 52, 70, 78, 90, 160], [12, 200, 80, 140, 60, 110, 50, 230, 90, 12]
    )
    scan = (layers * random.normal(1, 0.15, x.shape)).clip(0, 255).astype(np.uint8)
    page = np.pad(np.hstack([image, scan]), ((0, 70), (0, 0)))
    return cv2.putText(page, "OS IR 30 ART(9) Q: 27", (12, SIDE + 40), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255)


def as_jpeg(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_UNCHANGED)


MARKS = {
    "black grid": grid,
    "grey grid in a JPEG": lambda image, random: as_jpeg(grid(image, random, 190)),
    "white grid in 16 bits": lambda image, random: grid(image, random, 255).astype(np.uint16) * 257,
    "grid at another place": lambda image, random: grid(
        image, random, 0, tuple(random.integers(200, 280, 2))
    ),
    "watermark": watermark,
    "coloured points": stimuli,
    "stripes": stripes,
    "equalised aperture": equalised_aperture,
    "screenshot": screenshot,
}
