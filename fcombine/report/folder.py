"""Writing a folder of results: all of it or none, and never over a file that is not ours.

A hidden manifest lists the files that were written, with their hashes. A file is ours only while it has that hash, so
one that the user has edited since is theirs.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from fcombine.errors import InputError, listing

DEFAULT_FOLDER = "fcombine-report"
MANIFEST = ".fcombine-files.json"
Content = str | bytes | Callable[[Path], object]
Files = Mapping[str, Content]


def write_folder(folder: str | os.PathLike[str], files: Files, meanwhile: Callable[[], Files] = dict) -> Path:
    """Put `files` in place of whatever was last written to the folder.

    Keys are relative paths with `/`. A value is text, bytes, or a function that writes to the path that it is given.
    `meanwhile` makes further files while those are written: large tables take one core, and figures another.
    """
    root = Path(folder).expanduser()
    check_folder(root, files)
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".fcombine-", dir=root) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        with ThreadPoolExecutor(1) as thread:
            writing, more = thread.submit(_stage, new, files), meanwhile()
        writing.result()
        _stage(new, more)
        files = {**files, **more}
        ours, written = check_folder(root, files), {name: [_digest(new / name)] for name in files}
        # Until the swap is over both versions count as ours, so a run that is killed does not lock the next one out.
        _record(root, Path(scratch), ours | {name: ours.get(name, []) + written[name] for name in files})
        with ExitStack() as undo:
            for name in dict.fromkeys([*ours, *files]):
                if name in ours:
                    _move(root / name, old / name, undo)
                if name in files:
                    _move(new / name, root / name, undo)
            _record(root, Path(scratch), written)
            undo.pop_all()
    return root


def check_folder(
    folder: str | os.PathLike[str], names: Iterable[str], inputs: Iterable[object] = ()
) -> dict[str, list[str]]:
    """Refuse a folder in which these names would replace something of the user's, or the run would replace any of its
    `inputs` that is a path. Returns our files and hashes.
    """
    root, names = Path(folder).expanduser(), list(names)
    for parent in {place for name in (MANIFEST, *names) for place in (root / name).parents}:
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is a file, and a folder is needed there; choose another place with --out.")
    ours = _ours(root)
    if taken := [name for name in names if name not in ours and os.path.lexists(root / name)]:
        raise InputError(
            f"{root} holds {listing(taken, 5)}, which fcombine did not write or which changed since. Nothing was "
            "replaced; move what you want to keep, or choose another folder with --out."
        )
    place = root.resolve()
    for path in (Path(one).expanduser().resolve() for one in inputs if isinstance(one, str | os.PathLike)):
        if path == place or (place in path.parents and any((place / name).is_relative_to(path) for name in ours)):
            raise InputError(f"writing to {folder} would replace the input; choose another folder with --out.")
    return ours


def _stage(place: Path, files: Files) -> None:
    for name, content in files.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        if callable(content):
            content(place / name)
        else:
            (place / name).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _ours(root: Path) -> dict[str, list[str]]:
    try:
        listed = {name: list(hashes) for name, hashes in json.loads((root / MANIFEST).read_bytes()).items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}
    inside = [name for name in listed if not Path(name).anchor and ".." not in Path(name).parts]
    found = {
        name: _digest(root / name) for name in inside if (root / name).is_file() and not (root / name).is_symlink()
    }
    return {name: [digest] for name, digest in found.items() if digest in listed[name]}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(root: Path, scratch: Path, hashes: dict[str, list[str]]) -> None:
    (scratch / MANIFEST).write_text(json.dumps(hashes, indent=0) + "\n", encoding="utf-8")
    (scratch / MANIFEST).replace(root / MANIFEST)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    undo.callback(target.replace, source)
