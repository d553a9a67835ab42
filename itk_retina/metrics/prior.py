"""MI with a joint histogram learnt from registered pairs (thesis 7.3)."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, Literal, Self

import numpy as np

from itk_retina._util.options import Checked, checked_count, within
from itk_retina._util.specs import has_paired_brackets
from itk_retina._util.types import Array, PathLike
from itk_retina.errors import InputError
from itk_retina.io.folder import placing
from itk_retina.metrics.base import BoundMeasure, PointMeasure, Scored, inside
from itk_retina.metrics.bins import Binning
from itk_retina.metrics.densities import counted
from itk_retina.metrics.histogram import MI

MAX_PRIOR_BINS = 256
_MAX_FILE_BYTES = 8 * MAX_PRIOR_BINS**2 + 4096
# Starts the text of a prior that has no file.
_INLINE = "base64:"


@dataclass(frozen=True)
class Prior:
    """The mean joint histogram of registered pairs. Each image's bins span its own range in the overlap.

    Make one with `learn` or `load`. `stored` holds its bytes, and `source` is the file that it came from.
    """

    # The bytes of a .npy file, so that priors compare, hash and travel by their content.
    stored: bytes = field(repr=False)
    source: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        try:
            joint = self.joint
            fits = joint.ndim == 2 and 2 <= min(joint.shape) <= max(joint.shape) <= MAX_PRIOR_BINS
            fits = fits and joint.dtype.kind in "uif" and joint.min() >= 0 and 0 < joint.sum() < np.inf
        except (ValueError, SyntaxError, TokenError, MemoryError):
            fits = False
        if not fits:
            raise InputError(f"{self.source or 'prior'}: is not a joint histogram; make one with Prior.learn")

    @cached_property
    def joint(self) -> Array:
        """Rows are the fixed image's bins, and columns the moving image's."""
        return np.lib.format.read_array(io.BytesIO(self.stored), allow_pickle=False)

    @classmethod
    def learn(cls, pairs: Iterable[Sequence[Any]], bins: int = 32) -> Self:
        """From aligned arrays as (fixed, moving) or (fixed, moving, mask). Every pair weighs the same."""
        bins = checked_count(bins, "prior: bins", 2, MAX_PRIOR_BINS)
        total = np.zeros((bins, bins))
        for number, pair in enumerate(pairs, 1):
            if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                raise InputError(f"prior: pair {number} is not (fixed, moving) or (fixed, moving, mask)")
            bound = BoundMeasure(MI(), pair[0])
            moving, mask = bound.checked(pair[1], pair[2] if len(pair) == 3 else None)
            if mask is not None and not mask.any():
                raise InputError(f"prior: pair {number} has no pixel inside its mask; leave it out")
            total += _probabilities(inside(bound.fixed, mask), inside(moving, mask), total.shape)
        if not total.any():
            raise InputError("prior: there are no pairs to learn from; give at least one")
        stored = io.BytesIO()
        np.save(stored, total / total.sum())
        return cls(stored.getvalue())

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write it in NumPy's .npy format. A file with other contents is replaced only with `overwrite`."""
        with placing(Path(path), overwrite=overwrite) as temporary:
            temporary.write_bytes(self.stored)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, or the text that `str` gives."""
        try:
            if str(path).startswith(_INLINE):
                return cls(base64.urlsafe_b64decode(str(path).removeprefix(_INLINE)))
            with Path(path).expanduser().open("rb") as file:
                stored = file.read(_MAX_FILE_BYTES)
        except (OSError, ValueError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or "it is damaged"
            raise InputError(f"prior {str(path)[:200]}: cannot be read ({reason}); check the path") from error
        return cls(stored, Path(path))

    def __str__(self) -> str:
        if self.source and has_paired_brackets(str(self.source)):
            return str(self.source)
        return _INLINE + base64.urlsafe_b64encode(self.stored).decode()


@dataclass(frozen=True)
class PriorMI(Checked, PointMeasure):
    """MI of the pair's joint histogram joined with a learnt one; `prior` is a Prior or its file.

    With p for the pair, q for the prior and w for `weight`, "mix" takes (1 - w) p + w q, and "product" p q^w.

    Args:
        rule: "mix" or "product".

    Examples:
        >>> import numpy as np
        >>> from itk_retina import metrics
        >>> image = np.random.default_rng(0).random((64, 64))
        >>> learnt = metrics.PriorMI(metrics.Prior.learn([(image, 1 - image)]), weight=0.5)
        >>> learnt(image, 1 - image) > learnt(image, image)  # plain MI would not tell these apart
        True
    """

    name = "prior_mi"
    prior: Prior | PathLike
    weight: Annotated[float, within(0, 1)] = 0.5
    rule: Literal["mix", "product"] = "mix"

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Prior | str | os.PathLike):
            raise InputError(
                f"prior_mi: prior is a {type(self.prior).__name__}; expected a Prior or its file"
            )
        super().__post_init__()
        self._settle(prior=self.prior if isinstance(self.prior, Prior) else Prior.load(self.prior))

    def score_samples(self, fixed: Array, moving: Array, gradient: bool) -> Scored:
        assert isinstance(self.prior, Prior)
        q, w = self.prior.joint / self.prior.joint.sum(), self.weight
        p = _probabilities(fixed, moving, q.shape)
        return MI().of_joint((1 - w) * p + w * q if self.rule == "mix" else p * q**w), None


def _probabilities(fixed: Array, moving: Array, shape: tuple[int, ...]) -> Array:
    counts = counted(Binning(fixed, shape[0]), Binning(moving, shape[1]))
    joint = np.zeros(shape)
    joint[: counts.shape[0], : counts.shape[1]] = counts / fixed.size  # a constant image has one bin
    return joint
