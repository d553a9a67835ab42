"""The forms in which libraries say that memory has run out."""

import re
from collections.abc import Iterator

from itk_retina.errors import InputError

# OpenCV and ITK have one type for all their errors. A thread's stack and a shared library need memory too.
_SIGNS = re.compile(
    r"bad_alloc|bad allocation|insufficient memory|out of memory|failed to allocate|cannot allocate memory"
    r"|can't start new thread|unable to create a thread|^resource temporarily unavailable"
    r"|thrown in SimpleITK.*: resource temporarily unavailable|failed to map segment|cannot map zero-fill",
    re.IGNORECASE,
)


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
