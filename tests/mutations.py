"""Seeded damage to files, and the one demand on a reader: it reads, or refuses in a line."""

import json
import os
import random
import re
import sys
import tempfile
import time
import warnings
from functools import reduce
from operator import getitem

from itk_retina.errors import InputError

NUMBERS = [
    "0",
    "-1",
    "1",
    "2",
    "3",
    "4",
    "1.5",
    "1e-300",
    "1e30",
    "1e308",
    "1e999",
    "nan",
    "-inf",
    "2147483648",
]
NUMBERS += ["9" * 30, "9" * 5000, "1,234", "\N{ARABIC-INDIC DIGIT ONE}", "\N{SUPERSCRIPT TWO}", "x", ""]
SPLICES = [
    *",;\t\n\r\"'\\/ #()[]{}:=+-.~%\0\x0c\x85\u2028\ufeff",
    "//",
    '""',
    "Total",
    "null",
    "\\ud800",
    "é" * 300,
]
VALUES = [None, True, -1, 0, 1, 1.5, 1e-300, 1e9, 1e308, 10**400, float("nan"), "", "a\nb", "\ud800", "1"]
VALUES += [[], [[]], [0], [1, 2, 3], [[0, 0], [0, 0]], {}, {"kind": "map"}]
# Of processor time. A reader needs milliseconds, and one that lets a file ask for more would need far more.
SECONDS = 5


def mutants(text, seed, count):
    """The text with one to three changes each: to its letters, its words, its lines or its JSON."""
    chance = random.Random(seed)
    for _ in range(count):
        changed = text
        for _ in range(chance.choice([1, 1, 2, 3])):
            kinds = [_splice, _number, _number, _word, _line, *[_node] * 10 * changed.startswith("{")]
            changed = chance.choice(kinds)(changed, chance)
        yield changed.encode(errors="surrogatepass")


def faults(read, path, contents):
    """What is wrong with how `read(path)` meets each of these contents. It also says how many were read."""
    found, accepted = [], 0
    for data in contents:
        path.write_bytes(data)
        began, (fault, printed) = time.process_time(), _captured(lambda: _fault(read, path))
        accepted += fault is None
        slow = time.process_time() - began > SECONDS
        if problem := fault or (printed and f"printed {printed[:200]!r}") or (slow and "was slow"):
            found.append((problem, data[:2000]))
    return found, accepted


def _fault(read, path):
    """None if it was read, and empty if it was refused as it should be."""
    try:
        with warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", "builtin type")
            read(path)
    except InputError as error:
        line = str(error)
        whole = len(line.splitlines()) == 1 and len(line) < 600 + 3 * len(str(path)) and path.name in line
        return "" if whole else f"said {line[:300]!r}"
    except Exception as error:
        return f"raised {error!r:.300}"
    return None


def _captured(call):
    """The value, and what Python or a C library printed."""
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    with tempfile.TemporaryFile() as file:
        try:
            for stream in kept:
                os.dup2(file.fileno(), stream)
            value = call()
            sys.stdout.flush()
        finally:
            for stream, copy in kept.items():
                os.dup2(copy, stream)
                os.close(copy)
        file.seek(0)
        return value, file.read()


def _splice(text, chance):
    at = chance.randint(0, len(text))
    return text[:at] + chance.choice(SPLICES) + text[at + chance.choice([0, 0, 1, 5, 50, len(text)]) :]


def _replaced(pattern, choices, text, chance):
    """A line is chosen first, so that one long line of numbers does not take all the changes."""
    lines = text.split("\n")
    at = chance.randrange(len(lines))
    if found := [*re.finditer(pattern, lines[at])]:
        start, stop = chance.choice(found).span()
        lines[at] = lines[at][:start] + chance.choice(choices) + lines[at][stop:]
    return "\n".join(lines)


def _number(text, chance):
    return _replaced(r"-?\d[\d.e-]*", NUMBERS, text, chance)


def _word(text, chance):
    return _replaced(r"[A-Za-z_]+", [*re.findall(r"[A-Za-z_]+", text), "", "1", "x" * 5000], text, chance)


def _line(text, chance):
    lines = text.split("\n")
    at = chance.randrange(len(lines))
    lines[at : at + 1] = chance.choice([[], [lines[at]] * 2, [chance.choice(lines)]])
    return "\n".join(lines)


def _node(text, chance):
    try:
        root = json.loads(text)
    except ValueError:
        return text
    if not (routes := [*_routes(root)]):
        return text
    (*way, key), other = chance.choice(routes), reduce(getitem, chance.choice(routes), root)
    parent = reduce(getitem, way, root)
    if chance.random() < 0.15:
        del parent[key]
    else:
        parent[key] = json.loads(json.dumps(chance.choice([*VALUES, *[other, [parent[key]]] * 4])))
    return json.dumps(root, indent=1)


def _routes(value, route=()):
    """To every value in a JSON document; in a long list, only to the first few."""
    keys = value if isinstance(value, dict) else range(min(len(value), 3)) if isinstance(value, list) else ()
    for key in keys:
        yield (*route, key)
        yield from _routes(value[key], (*route, key))
