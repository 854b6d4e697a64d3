"""Progress on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Tick = Callable[[int, int], None]
_LOG_EVERY = 15  # seconds


@contextmanager
def progress_bar(what: str, shown: bool) -> Iterator[Tick]:
    """Give a function `tick(done, total)`. A terminal gets a bar, and a log file a line now and then."""
    if not shown:
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console, logged = Console(stderr=True), time.monotonic()
    with Progress(what, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=console) as bar:
        task = bar.add_task(what, total=None)

        def tick(done: int, total: int) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and time.monotonic() > logged + _LOG_EVERY:
                logged = time.monotonic()
                console.print(f"{what} {done}/{total}")

        yield tick
