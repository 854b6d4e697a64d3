"""The files that a command is given, and the one that it writes."""

from pathlib import Path

from fcombine.errors import InputError


def source_of(files: tuple[str, ...]) -> str | tuple[str, ...] | None:
    """No file, one, or several to be joined, as the library takes them."""
    return files if files[1:] else next(iter(files), None)


def check_out(out: str | None, inputs: tuple[str, ...] = ()) -> None:
    """Refuse a file to write that is a store or an input, or that would become part of a folder of inputs."""
    if out is None or out == "-":
        return
    target = Path(out).expanduser()
    for source in filter(Path.exists, (Path(file).expanduser() for file in inputs)):
        if target.exists() and source.samefile(target):
            raise InputError(f"--out {out} would replace the input; choose another file.")
        if source.resolve() in target.resolve().parents:
            raise InputError(f"--out {out} would become part of the input {source}; choose a place outside it.")
    if target.is_file():
        from fcombine.live import is_store

        if is_store(target):
            raise InputError(f"--out {out} would replace a store; choose another file.")
