"""Running out of memory: the forms in which libraries say so, and one that would crash instead."""

import re
from collections.abc import Iterator
from functools import cache

from itk_retina.errors import InputError

# OpenCV and ITK have one type for all their errors. A thread's stack and a shared library need memory too.
_SIGNS = re.compile(
    r"bad_alloc|bad allocation|insufficient memory|out of memory|failed to allocate|cannot allocate memory"
    r"|can't start new thread|unable to (create a|join) thread|^resource temporarily unavailable"
    r"|thrown in SimpleITK.*: resource temporarily unavailable|failed to map segment|cannot map zero-fill",
    re.IGNORECASE,
)
# The work space of the OpenBLAS in OpenCV, 128 MB, and of that in NumPy, 32 MB, with a margin.
_BLAS_BYTES = 170 * 2**20


@cache
def reserve_blas() -> None:
    """Have OpenBLAS take its work space now, or raise `MemoryError`. Later it would crash for want of it.

    This costs address space only, and well under a millisecond.
    """
    import cv2
    import numpy as np

    np.empty(_BLAS_BYTES, np.uint8)
    cv2.SVDecomp(np.vander(np.linspace(0, 1, 300), 5))
    np.linalg.inv(np.eye(3))


def is_out_of_memory(error: BaseException) -> bool:
    """Whether that is behind the error, even if a reader has taken it for a damaged file."""
    return any(
        isinstance(each, MemoryError) or (not isinstance(each, ValueError) and _SIGNS.search(str(each)))
        for each in _causes(error)
    )


def explained(error: BaseException, advice: str) -> str | None:
    """The one line for bad input or for a lack of memory, with `advice` on that; None for any other error."""
    ours = " ".join(str(error).splitlines()) if isinstance(error, InputError) else None
    if is_out_of_memory(error) and "memory" not in (ours or "").partition(": ")[2]:
        return f"memory ran out; {advice}"
    return ours


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
