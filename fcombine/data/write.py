"""Write tables and other files, whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block ends well."""
    target = Path(path)
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write CSV or Parquet, without the index; None is standard output."""
    if path is None:
        frame.to_csv(sys.stdout, index=False)
        return
    with atomic(path) as draft:
        if draft.suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        else:
            frame.to_csv(draft, index=False)
