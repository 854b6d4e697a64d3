"""Experts' forecasts on disk, found by the content of their inputs and code. A fault here costs only time."""

import contextlib
import hashlib
import time
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fcombine import experts
from fcombine.data.datasets import cache_folder
from fcombine.data.write import atomic
from fcombine.experts.base import Answers

KEEP_DAYS = 30


def folder() -> Path:
    """Where forecasts are kept."""
    _prune(path := cache_folder() / "experts")
    return path


@cache
def _code() -> tuple[str, ...]:
    sources = sorted(Path(experts.__file__).parent.glob("*.py"))
    return (*(path.read_text(encoding="utf-8") for path in sources), *map(version, ("numpy", "scipy", "statsmodels")))


def fingerprint(*inputs: Any) -> str:
    """A hash of arrays, scalars, and tuples or dataclasses of them, and of the experts' code."""
    digest = hashlib.sha256()

    def feed(value: Any) -> None:
        if is_dataclass(value) and not isinstance(value, type):
            value = tuple(vars(value).values())
        if isinstance(value, tuple):
            digest.update(f"({len(value)}".encode())
            for part in value:
                feed(part)
        elif isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        else:
            digest.update(f"{value!r},".encode())

    feed((_code(), inputs))
    return digest.hexdigest()[:40]


def load(path: Path) -> Answers | None:
    """What `save` wrote, or None if it is absent or fails the archive's checksums."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            answers = Answers(saved["values"], saved.get("confidence"), {})
    except Exception:  # damage shows as any of many errors, from zipfile, zlib and NumPy
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return answers


def save(path: Path, answers: Answers) -> None:
    """Keep answers, unless some failed: the cause, such as a lack of memory, may pass."""
    if answers.failed:
        return
    arrays: dict[str, Any] = {"values": answers.values}
    if answers.confidence is not None:
        arrays["confidence"] = answers.confidence
    # A full disk or a read-only folder may surface as either.
    with contextlib.suppress(OSError, ValueError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic(path) as draft:
            np.savez(draft, **arrays)


@cache
def _prune(kept: Path) -> None:
    """Once in a process, remove the forecasts that no run has used for `KEEP_DAYS`."""
    with contextlib.suppress(OSError):
        for path in kept.glob(f"{'[0-9a-f]' * 40}-*.npz"):
            if path.stat().st_mtime < time.time() - KEEP_DAYS * 86_400:
                path.unlink()
