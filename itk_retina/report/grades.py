"""The thesis's five grades (section 4.5), and the stamp that ties a grade to one alignment."""

import hashlib
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itk_retina.result import Result


GRADES = {
    5: ("excellent", "everything aligns"),
    4: ("very good", "most aligns; acceptable"),
    3: ("average", "the disc aligns, not all vessels"),
    2: ("weak", "near the place, little aligns"),
    1: ("fail", ""),
}


def grades_of(*, volume: bool) -> dict[int, tuple[str, str]]:
    """Each grade's name and meaning."""
    return GRADES


def stamp_of(result: "Result") -> str:
    """Changes with the map, so that a pair which is aligned anew loses its grade."""
    numbers = {key: value for key, value in result.map.to_dict().items() if key != "kind"}
    return hashlib.sha256(json.dumps(numbers).encode()).hexdigest()[:16]
