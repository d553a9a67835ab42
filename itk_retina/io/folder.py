"""The one owner of outputs, and its one rule.

We replace only what we wrote, for the same inputs, and nobody has changed since, unless the user says to
overwrite. Not even then is an input replaced.
"""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from itk_retina._util.atomic import make_folder, replacing, sweep, unfinished, unwritable
from itk_retina._util.threads import side_by_side
from itk_retina._util.types import PathLike
from itk_retina.errors import InputError
from itk_retina.io.images.files import checksum_of, files_of
from itk_retina.io.images.request import Request
from itk_retina.io.manifest import Manifest, has_contents, write_manifest

Writer = Callable[[Path], Any]
# Says whether a file that no manifest lists is one of ours.
Recogniser = Callable[[Path], bool]

# A table's header, a page's generator and a picture's comment all lie this near to the start.
_HEAD_CHARACTERS = 500


class WouldOverwrite(InputError):
    """A file is in the way that only `overwrite` may replace."""

    def __init__(self, path: PathLike, problem: str) -> None:
        super().__init__(path, problem)

    def __str__(self) -> str:
        advice = "move it, write elsewhere, or say --overwrite (in Python, overwrite=True)"
        return f"{self.args[0]}: {self.args[1]}; {advice}"


@dataclass(frozen=True)
class Inputs:
    """What an output is made from.

    Attributes:
        identities: text that stands for each image or pair. An earlier output had the same inputs if all of
            its own are among these and `aliases`.
        paths: the files that are read. Those that are no paths do not count.
        aliases: other identities of the same things.
    """

    identities: Sequence[str] = ()
    paths: Collection[Any] = ()
    aliases: Sequence[str] = ()

    def cover(self, earlier: Manifest) -> bool:
        return Counter(earlier.made_from) <= Counter([*self.identities, *self.aliases])


@dataclass(frozen=True)
class OutputFolder:
    """A kind of output, such as a "result", whose files are listed in the JSON `manifest` beside them.

    Attributes:
        recognisers: by name, for the files of the first release where that wrote no manifest.
    """

    kind: str
    manifest: str
    recognisers: Mapping[str, Recogniser] = field(default_factory=dict)

    def read(self, folder: Path) -> Manifest | None:
        """What an earlier run of this kind wrote there."""
        found = Manifest.read(folder / self.manifest)
        return found if found and found.kind == self.kind else None

    def files_in(self, folder: Path) -> set[str]:
        """The names that an earlier run lists, or one that was killed while its files were moved."""
        return _listed(folder, self._manifests(folder))

    def is_whole(self, folder: Path) -> bool:
        """Whether the last run finished, and none of its files has gone since."""
        found = self._manifests(folder)
        return len(found) == 1 and found[0].path.parent == folder and found[0].is_whole()

    def check(self, folder: Path, names: Iterable[str], inputs: Inputs, *, overwrite: bool = False) -> None:
        """Refuse, by the rule, to write these names and to remove the other files of an earlier run."""
        manifests = self._manifests(folder)
        earlier = _listed(folder, manifests)
        paths = [folder / name for name in sorted({*names, self.manifest, *earlier})]
        for path in paths:
            _check_replaceable(path, inputs.paths)
        if overwrite:
            return
        if earlier and not all(map(inputs.cover, manifests)):
            raise WouldOverwrite(folder, f"holds the {self.kind} of other inputs, which this would replace")
        for path in filter(has_contents, paths):
            if not self._is_unchanged(path, manifests):
                raise WouldOverwrite(
                    path,
                    "was changed after it was written, and would be replaced"
                    if path.name in earlier
                    else f"is not from an earlier {self.kind}, and this one would overwrite it",
                )

    def claim(self, folder: Path, names: Iterable[str], inputs: Inputs, *, overwrite: bool = False) -> None:
        """Find out now, and not after hours, whether these files can be written."""
        _make(folder)
        self.check(folder, names, inputs, overwrite=overwrite)

    def write(
        self,
        folder: Path,
        writers: Mapping[str, Writer],
        describe: Callable[[Path], Mapping[str, Any]],
        inputs: Inputs,
        *,
        overwrite: bool = False,
        outdated: Sequence[Manifest] = (),
        at_once: Sequence[str] = (),
    ) -> list[Path]:
        """Write files by name, then the manifest with what `describe` says of the folder that holds them.

        All are written before any is moved into place. The other files of an earlier run then go, and so
        do the `outdated` outputs, under the same rule. The names `at_once` are written `side_by_side`.
        """

        def check(names: Iterable[str]) -> None:
            self.check(folder, names, inputs, overwrite=overwrite)
            for each in outdated:
                OutputFolder(each.kind, each.path.name).check(
                    each.path.parent, [], inputs, overwrite=overwrite
                )

        check(writers)
        with replacing(folder / self.manifest) as temporary:
            side_by_side(lambda name: writers[name](temporary.with_name(name)), at_once)
            for name, write in writers.items():
                if name not in at_once:
                    write(temporary.with_name(name))
            # A header's writer adds its data file.
            names = [*dict.fromkeys([*writers, *os.listdir(temporary.parent)])]  # noqa: PTH208
            keys = {**describe(temporary.parent), "made_from": [*inputs.identities]}
            check(names)  # again, since another process may have written meanwhile
            earlier = self.files_in(folder).difference(names, [self.manifest])
            write_manifest(temporary, self.kind, names, keys)
            for each in outdated:
                if inputs.cover(each):
                    _keep_drawn(each, folder)
                _remove(each)
            if (own := self.read(folder)) and not overwrite:
                _keep_drawn(own, folder, unless_in=temporary.parent)
            for name in earlier:
                (folder / name).unlink(missing_ok=True)
        sweep(folder / self.manifest)
        return [folder / name for name in (*names, self.manifest)]

    def renew(self, folder: Path, name: str, write: Writer) -> bool:
        """Write one of its files anew, and say so, if neither that nor the manifest has been changed."""
        found = self.read(folder)
        if not (
            found and "seal" in found.stored and all(map(found.vouches_for, [folder / name, found.path]))
        ):
            return False
        with replacing(found.path) as temporary:
            write(temporary.with_name(name))
            found.write_with(temporary.with_name(name))
        return True

    def withdraw(self, folder: Path) -> None:
        """Delete its files that nobody has changed, since they are about to be wrong. The manifest stays."""
        if found := self.read(folder):
            for path in filter(found.vouches_for, (folder / name for name in found.files)):
                path.unlink(missing_ok=True)

    def _manifests(self, folder: Path) -> list[Manifest]:
        places = [folder, *unfinished(folder / self.manifest)]
        return [found for place in places if (found := self.read(place))]

    def _is_unchanged(self, path: Path, manifests: Sequence[Manifest]) -> bool:
        if manifests:
            return any(found.vouches_for(path) for found in manifests)
        try:
            return path.name in self.recognisers and self.recognisers[path.name](path)
        except OSError as error:
            raise unwritable(path, error) from error


@contextmanager
def placing(
    path: Path, inputs: Collection[Any] = (), *, overwrite: bool = False, written: Collection[str] = ()
) -> Iterator[Path]:
    """`replacing`, under the rule, for a file with no manifest and any that is written beside it.

    It is ours and unchanged if it equals the new one, or has one of the checksums of what was `written`.
    """
    _check_replaceable(path, inputs)
    with replacing(path) as temporary:
        yield temporary
        for new in sorted(temporary.parent.iterdir()):
            _check_replaceable(old := path.with_name(new.name), inputs)
            if (
                has_contents(old)
                and not overwrite
                and checksum_of([old]) not in {checksum_of([new]), *written}
            ):
                raise WouldOverwrite(old, "exists with other contents, and this would overwrite it")


def claim_file(path: Path, inputs: Collection[Any] = (), *, overwrite: bool = False) -> None:
    """Find out now, and not after hours, that `placing` will not refuse."""
    _make(path.parent)
    _check_replaceable(path, inputs)
    if has_contents(path) and not overwrite:
        raise WouldOverwrite(path, "exists, and this would overwrite it")


def headed(*words: str) -> Recogniser:
    """Knows a file by these words near its start."""

    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            head = file.read(_HEAD_CHARACTERS)
        return all(word in head for word in words)

    return recognises


def refuse_inputs(output: Path, inputs: Collection[Any]) -> None:
    """Refuse an output that is a file of the `inputs` under any name, or takes the place of a missing one."""
    if any(same_file(output, each) for given in inputs for each in _files_read(given)):
        raise InputError(f"{output}: is one of the inputs, and this would overwrite it; write elsewhere")


def same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return os.path.realpath(first) == os.path.realpath(second) or Path(first).samefile(second)
    except (OSError, ValueError):
        return False


def free_name(path: Path) -> Path:
    """The path, or else the first of 2_name, 3_name, ... that is not taken."""
    numbered = (path.with_name(f"{number}_{path.name}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))


def _listed(folder: Path, manifests: Sequence[Manifest]) -> set[str]:
    """Their files that are in the folder, and the manifest that has been moved into place."""
    names = {
        name for found in manifests for name in (found.names if found.path.parent == folder else found.files)
    }
    return {name for name in names if os.path.isfile(folder / name)}  # noqa: PTH113 (Path's raises on a long name)


def _files_read(given: Any) -> list[Path]:
    with suppress(OSError, ValueError):
        if isinstance(given, str | os.PathLike):
            path = Request.parse(given).path
            return files_of(path) if path.is_file() else [path]
    return []


def _check_replaceable(path: Path, inputs: Collection[Any]) -> None:
    refuse_inputs(path, inputs)
    if os.path.lexists(path) and not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{path}: is a folder, a device or a broken link, not a file; write elsewhere")


def _make(folder: Path) -> None:
    try:
        make_folder(folder)
    except OSError as error:
        raise unwritable(folder, error) from error


def _keep_drawn(output: Manifest, home: Path, unless_in: Path | None = None) -> None:
    """A drawing has no other copy, and is as true under any map. It moves to `home` if it would be lost."""
    for path in filter(Path.is_file, map(output.path.with_name, output.drawn)):
        again = unless_in and unless_in / path.name
        if not (again and again.is_file() and checksum_of([again]) == checksum_of([path])):
            path.rename(free_name(home / f"drawn_{path.name}"))


def _remove(output: Manifest) -> None:
    for name in output.names:
        output.path.with_name(name).unlink(missing_ok=True)
    with suppress(OSError):  # it holds other files
        output.path.parent.rmdir()
