"""An eye that a batch replaces hands on its order and its reference: users' tables and scales name those."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from itk_retina.batch.eyes import EyeRow
from itk_retina.batch.set_aside import shelved
from itk_retina.errors import InputError
from itk_retina.eye.eye import Eye
from itk_retina.eye.given import expanded
from itk_retina.eye.load import load_eye
from itk_retina.io.images.request import Request

# By path: the identity of its image, if the file can be read.
Identities = Mapping[Path, str | None]
_MOVES_SHOWN = 5


@dataclass(frozen=True)
class Order:
    """An `eye`, and for each of a row's paths that it has, the `indices` of that file's images."""

    eye: Eye
    indices: dict[Path, list[int]]

    @classmethod
    def of(cls, eye: Eye, row: EyeRow, identities: Identities) -> Self:
        """An image is known by its contents or else, as one that was exported again, by its path."""
        free, indices = dict(enumerate(each.source for each in eye.placements)), dict[Path, list[int]]()
        for by_contents, by_path in ((True, True), (True, False), (False, True)):
            for path in [each for each in identities if each not in indices]:
                request = Request.parse(path)
                typed = row.as_typed(str(request.path))
                found = [
                    index
                    for index, each in free.items()
                    if (not by_contents or each.identity == identities[path])
                    and (not by_path or request.part in (None, each.part))
                    and (not by_path or each.given == typed or each.is_file(request.path))
                ]
                if found:
                    indices[path] = found[:1] if by_contents else found
                    free = {index: each for index, each in free.items() if index not in indices[path]}
        return cls(eye, indices)

    @classmethod
    def last(cls, folder: Path, row: EyeRow, identities: Identities) -> Self | None:
        """That of the eye in `folder`, or of the latest that was set aside, if it has any of these images."""
        for place in (folder, *shelved(folder)):
            with suppress(InputError):
                if (found := cls.of(load_eye(place), row, identities)).indices:
                    return found
        return None

    def place_of(self, path: Path) -> int:
        """A new image comes last."""
        return self.indices.get(path, [len(self.eye)])[0]

    def reference_among(self, paths: Sequence[Path]) -> int | None:
        """The index that its reference has among the images of these files, if it is one of them."""
        for place, path in enumerate(paths):
            if self.eye.reference in (own := self.indices.get(path, [])):
                before, frames = (len(expanded(some, None, None)) for some in (paths[:place], [path]))
                frame = own.index(self.eye.reference)
                return before + frame if frame < frames else None
        return None

    def changes_to(self, new: "Order") -> Iterator[str]:
        """In words, what no longer means what it did."""
        now = {
            old: index
            for path, own in self.indices.items()
            for old, index in zip(own, new.indices.get(path, ()), strict=False)
        }
        moves = [
            f"{old} is now {now[old]}" if old in now else f"{old} is gone"
            for old in range(len(self.eye))
            if now.get(old) != old and (old in now or old < len(new.eye))
        ]
        if moves:
            shown = ", ".join(moves[:_MOVES_SHOWN]) + ", ..." * (len(moves) > _MOVES_SHOWN)
            yield f"its images have other indices ({shown}); check your tables against its images.csv"
        before, after = (each.eye.placements[each.eye.reference].source for each in (self, new))
        if now.get(self.eye.reference) != new.eye.reference or before.geometry.size != after.geometry.size:
            yield (
                f"it has another reference, image {new.eye.reference} ({after.name}); "
                "areas in pixels, and --spacing, are now of that image"
            )
