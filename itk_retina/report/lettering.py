"""Lines of text on a picture, wherever they lie: in a noisy surround, across a rim, or on the retina."""

import cv2
import numpy as np

from itk_retina._util.types import Array, Mask, Points

# Grey levels by which a stroke stands out in green: if it is light, and if dark as vessels are.
LIGHT, DARK = 70, 110
# The same in the brightest of the three colours, where a photograph's red has more relief.
COLOURED = 110
# On a bright ground, ink stands out less but is at least this bright.
FAINT, FULL = 35, 235
# As fractions of the picture's longer side: the widest stroke, and the tallest letter.
STROKE, TALLEST = 0.015, 0.1
# Smaller letters cannot be told from specks, nor read.
SHORTEST_PX = 6
# A letter's strokes fill at most this fraction of its box, where an exudate or a cone fills most.
MAX_FILL = 0.7
# In heights of a letter: how far the next may stand off its baseline, and how wide a space may be.
OFF_BASELINE, SPACE = 0.08, 1.5
# Capitals are at most this many times as tall as small letters.
CAPITALS = 1.6
# So many in a row are text. Pieces of bright vessels line up in twos and threes.
MIN_LETTERS = 4
# More ink than this fraction of the picture, or in more patches, is a texture: capillaries, cones or speckle.
MAX_INK, MAX_MARKS = 0.04, 1000


def lines_of_text(pixels: Array) -> list[Points]:
    """The box around each line in a grey or RGB picture of 8 bits, as two corners."""
    green = pixels if pixels.ndim == 2 else cv2.extractChannel(pixels, 1)
    stroke = np.ones((int(STROKE * max(green.shape)) + 2 | 1,) * 2, np.uint8)
    lighter, darker = (cv2.morphologyEx(green, way, stroke) for way in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT))
    inks = [lighter >= LIGHT, (lighter >= FAINT) & (green >= FULL), darker >= DARK]
    if pixels.ndim == 3:  # red or blue ink on a dark ground
        brightest = cv2.max(cv2.max(green, cv2.extractChannel(pixels, 0)), cv2.extractChannel(pixels, 2))
        inks.append(cv2.morphologyEx(brightest, cv2.MORPH_TOPHAT, stroke) >= COLOURED)
    tallest = TALLEST * max(green.shape)
    return [box for ink in inks for box in _lines_any_way(_marks(ink, tallest), tallest)]


def _lines_any_way(marks: Array, tallest: float) -> list[Points]:
    """Those that run across, and those that run up or down, with their baseline on the right or the left."""
    left, top, width, height, area = marks.T

    def found(*columns: Array) -> list[Points]:
        turned = np.column_stack([*columns, area])
        return _lines(turned[(turned[:, 3] >= SHORTEST_PX / 2) & (turned[:, 3] <= tallest)])

    upwards = [box[:, ::-1] for box in found(top, left, height, width)]
    downwards = [np.sort(box[:, ::-1] * [-1, 1], axis=0) for box in found(top, -left - width, height, width)]
    return found(left, top, width, height) + upwards + downwards


def _lines(marks: Array) -> list[Points]:
    left, top, width, height, area = marks.T
    right, bottom, taller = left + width, top + height, np.maximum.outer(height, height)
    gaps = np.maximum(left - right[:, None], left[:, None] - right)
    beside = (gaps <= SPACE * taller) & (top < bottom[:, None]) & (top[:, None] < bottom)
    letter = (height >= SHORTEST_PX) & (area <= MAX_FILL * width * height)
    level = np.abs(bottom - bottom[:, None]) <= np.maximum(OFF_BASELINE * taller, 1)
    alike = taller <= CAPITALS * np.minimum.outer(height, height)
    words = _groups(beside & level & alike)
    boxes = []
    for word in np.flatnonzero(np.bincount(words[letter]) >= MIN_LETTERS):
        own = words == word
        size = height[own].max()
        low, high = top[own].min() - size / 2, bottom[own].max() + size / 2
        # Punctuation, and letters that descend or have run together, go with it.
        on_line = (top >= low) & (bottom <= high)
        runs = _groups((gaps <= SPACE * size) & on_line & on_line[:, None])
        line = runs == runs[word]
        boxes.append(np.array([[left[line].min() - size, low], [right[line].max() + size, high]]))
    return boxes


def _marks(ink: Mask, tallest: float) -> Array:
    """For each patch of ink of about a letter's size: its left, top, width, height and area."""
    none = np.empty((0, 5), int)
    if not 0 < np.count_nonzero(ink) <= MAX_INK * ink.size:
        return none
    # On sparse ink, tracing is many times quicker than labelling. An outline with a parent is a hole's.
    outlines, tree = cv2.findContours(ink.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(outlines[index]) for index in np.flatnonzero(tree[0, :, 3] < 0)]
    boxes = [box for box in boxes if max(box[2:]) >= SHORTEST_PX / 2 and min(box[2:]) <= tallest]
    if not 0 < len(boxes) <= MAX_MARKS:
        return none
    return np.array([(x, y, w, h, np.count_nonzero(ink[y : y + h, x : x + w])) for x, y, w, h in boxes])


def _groups(linked: Array) -> Array:
    """For each node of a graph, the first node of its connected component."""
    first, second = linked.nonzero()
    groups = np.arange(len(linked))
    while (groups[first] != groups[second]).any():
        np.minimum.at(groups, first, groups[second])
    return groups
