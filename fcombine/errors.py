"""How fcombine speaks to its user: errors, warnings and notes."""

import difflib
import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import NamedTuple

logger = logging.getLogger("fcombine")


class InputError(ValueError):
    """The user's input is at fault. The message names the cause and the way out; the command line exits with 2."""


class DataWarning(UserWarning):
    """Something in the data was set aside or could not be used; the run went on."""


class Message(NamedTuple):
    """One thing that a run told its user."""

    warning: bool
    text: str


_MESSAGES_SHOWN = 12
_listeners: ContextVar[tuple[list[Message], ...]] = ContextVar("listeners", default=())
_quiet = ContextVar("quiet", default=False)


def note(text: str) -> None:
    """Say what the run chose. It goes to the `fcombine` logger, and from the command line to standard error."""
    if _record(Message(False, text)):
        logger.info(text)


def warn(text: str) -> None:
    """Say what the run set aside or could not do, as a `DataWarning`."""
    if _record(Message(True, text)):
        warnings.warn(text, DataWarning, stacklevel=3)


def _record(message: Message) -> bool:
    """Hand a message to every open `collect`, and tell whether it should also be said."""
    deaf = [heard for heard in _listeners.get() if message not in heard]
    for heard in deaf:
        heard.append(message)
    return len(deaf) == len(_listeners.get()) and not _quiet.get()


def tell(said: Iterable[tuple[object, Message]]) -> None:
    """Say each message once, with the series that it concerns; a lone series has None or "" for a name."""
    concerned: dict[Message, list[object]] = {}
    for name, message in said:
        concerned.setdefault(message, []).append(name)
    for message, names in sorted(concerned.items(), key=lambda item: not item[0].warning)[:_MESSAGES_SHOWN]:
        text = message.text if names in ([None], [""]) else f"series {listing(names, 5)}: {message.text}"
        (warn if message.warning else note)(text)
    if len(concerned) > _MESSAGES_SHOWN:
        warn(f"{len(concerned) - _MESSAGES_SHOWN:,} more messages about single series are not shown.")


@contextmanager
def collect(quiet: bool = False) -> Iterator[list[Message]]:
    """Keep the notes and warnings of a block, for a result to carry. Within the block each is said once.

    If `quiet`, they are only kept: not said, and not passed to an outer `collect`.
    """
    heard: list[Message] = []
    token = _listeners.set((heard,) if quiet else (*_listeners.get(), heard))
    hush = _quiet.set(quiet or _quiet.get())
    try:
        yield heard
    finally:
        _listeners.reset(token)
        _quiet.reset(hush)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def check_count(what: str, value: object, least: int) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number from {least} up, not {value!r}.")


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices."""
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {close[0]!r}? The" if close else "the"
    return InputError(f"unknown {kind} {str(name)!r}; {hint} choices are {listing(names, 40) or 'none'}.")
