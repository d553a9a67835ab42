"""The progress bar of a step that is usually quick."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 2


def passing_bar(shown: bool | None, items: Iterable[Any] | None = None, **labels: Any) -> tqdm:
    """It appears once the step turns out long, and goes when it ends. None shows it only on a terminal."""
    return tqdm(
        items, disable=None if shown is None else not shown, delay=DELAY_SECONDS, leave=False, **labels
    )
