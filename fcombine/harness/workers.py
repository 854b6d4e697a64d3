"""Calling one function on many tasks: in this process, on joblib's processes, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from fcombine.errors import InputError, check_count, logger

T = TypeVar("T")
Call = tuple[Any, tuple[Any, ...]]  # a label, and the function's arguments
_AGAIN = "if it ran out of memory, run again with fewer of them at once"


@dataclass(frozen=True)
class Workers:
    """`jobs` processes on this machine, by default one per core; or a Dask `scheduler`: an address or a `Client`."""

    jobs: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_count("jobs", self.jobs, 1)

    def run(self, function: Callable[..., T], calls: Iterable[Call], most: int) -> Iterator[tuple[Any, T]]:
        """Each of at `most` calls' label and result, as they finish. Calls are drawn only as workers can take them."""
        if self.scheduler is not None:
            with connected(self.scheduler) as client:
                yield from _on_dask(client, function, iter(calls))
            return
        from joblib import Parallel, cpu_count, delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        # joblib's own processes do not import the main module, so a script needs no guard and a notebook works.
        jobs = max(min(self.jobs or cpu_count(), most), 1)
        parallel = Parallel(jobs, "loky", "generator_unordered", batch_size=1, max_nbytes=None)
        try:
            yield from parallel(delayed(_labelled)(function, label, arguments) for label, arguments in calls)
        except TerminatedWorkerError:
            raise ChildProcessError(f"a worker process was killed; {_AGAIN} (--jobs).") from None


def _labelled(function: Callable[..., T], label: Any, arguments: tuple[Any, ...]) -> tuple[Any, T]:
    return label, function(*arguments)


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Dask client. One that the user gave stays open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask; install it with: pip install 'fcombine[dask]'") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    # Given no address, Client would start a cluster of its own.
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"the scheduler must be an address such as tcp://HOST:8786, or a Client, not {scheduler!r}.")
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler!r}: {str(error).splitlines()[0]}") from None
    with client:
        yield client


def _on_dask(client: Any, function: Callable[..., T], calls: Iterator[Call]) -> Iterator[tuple[Any, T]]:
    """Arguments travel inside their task, never scattered, so the scheduler can redo whatever a lost worker held."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        logger.info("the scheduler has no workers yet; waiting for one.")
    running, finished = set[Any](), as_completed(loop=client.loop)
    try:
        while True:
            # Asked each time, as workers may join or leave.
            room = 2 * sum(client.nthreads().values()) + 2 - len(running)
            for label, arguments in islice(calls, max(room, 0)):
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    future = client.submit(_Task(function, label, arguments), key=f"fcombine-{os.urandom(12).hex()}")
                running.add(future)
                finished.add(future)
            if not running:
                return
            future = next(finished)
            yield future.result()
            running.remove(future)
    except KilledWorker:
        raise ChildProcessError(f"one task outlived several Dask workers; {_AGAIN} on each machine.") from None
    except CancelledError:
        raise ConnectionError("the Dask scheduler went away, or cancelled the run.") from None
    finally:
        for future in running:
            future.release()


@dataclass(frozen=True, eq=False, repr=False)
class _Task:
    """A call that Dask cannot look into: it would take apart the dataclasses and tuples among its arguments."""

    function: Callable[..., Any]
    label: Any
    arguments: tuple[Any, ...]

    def __call__(self) -> tuple[Any, Any]:
        return _labelled(self.function, self.label, self.arguments)
