"""`load`: whichever of a result and an eye a folder holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from itk_retina import result
from itk_retina._util.types import PathLike
from itk_retina.eye import eye_json
from itk_retina.io.followers import EYE, has_eye

if TYPE_CHECKING:
    from itk_retina.eye.eye import Eye


def load(folder: PathLike) -> Any:
    """Open a `Result` or an `Eye`, saved from Python or by a command, in this or any earlier version.

    Args:
        folder: its folder, or its result.json or eye.json. The images are read only when they are needed.

    Examples:
        >>> import itk_retina
        >>> _ = itk_retina.register("fundus.jpg", "slo.png").save("out")
        >>> itk_retina.load("out").status
        'ok'
    """
    return load_eye(folder) if is_eye(Path(folder)) else result.load(folder)


def is_eye(path: Path) -> bool:
    """Whether this is an eye's folder or its eye.json."""
    return path.name == EYE or has_eye(path)


def load_eye(folder: PathLike) -> "Eye":
    from itk_retina.eye.eye import Eye

    return Eye(*eye_json.read(Path(folder)))
