"""The stored form of transforms and displacements: their kind and their fields, as JSON's plain values."""

from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from itk_retina._util.types import Array

# No map that a search can find, even a failed one, has such a number; and products of a few stay finite.
LARGEST = 1e30

_KINDS: dict[str, type["Stored"]] = {}


@dataclass(frozen=True, eq=False)
class Stored:
    """A dataclass of arrays, plain values and other stored things. Naming its `kind` lets it be read back."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind} | {_key(each): _encoded(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Read what `to_dict` gave. Anything else raises a `ValueError`, `LookupError` or `TypeError`."""
        kind = _KINDS.get(stored["kind"])
        if kind is None or not issubclass(kind, cls):
            raise ValueError(f"it has a {cls.__name__.lower()} of an unknown kind")
        types = get_type_hints(kind)
        found = kind(**{each.name: _decoded(stored[_key(each)], types[each.name]) for each in fields(kind)})
        if not found.is_consistent():
            raise ValueError(f"the numbers of its {kind.kind} do not fit together")
        return found

    def is_consistent(self) -> bool:
        """Whether fields that came from a file fit together."""
        return True


def is_homogeneous(matrix: Array) -> bool:
    """Whether a matrix from a file is that of an affine map in 2D or 3D, with an inverse."""
    if matrix.shape not in ((3, 3), (4, 4)) or not np.allclose(matrix[-1], np.eye(len(matrix))[-1]):
        return False
    return bool((np.abs(np.linalg.inv(matrix)) < LARGEST).all())


def _key(member: Field[Any]) -> str:
    return member.metadata.get("key", member.name)


def _encoded(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_encoded(item) for item in value]
    return value.to_dict() if isinstance(value, Stored) else np.asarray(value).tolist()


def _decoded(value: Any, annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        return tuple(_decoded(item, get_args(annotation)[0]) for item in msgspec.convert(value, list))
    if get_origin(annotation) is np.ndarray:
        if not (np.abs(array := np.asarray(value, np.float64)) < LARGEST).all():
            raise ValueError("one of its map's numbers is missing or out of range")
        return array
    if isinstance(annotation, type) and issubclass(annotation, Stored):
        return annotation.from_dict(value)
    return msgspec.convert(value, annotation)
