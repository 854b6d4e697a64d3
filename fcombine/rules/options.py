"""A rule's options as text: `eta=0.01,gradient=false,prior=a:3/b:1`."""

import dataclasses
import math
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fcombine.errors import InputError, unknown

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def parsed(rule: type, name: str, text: str) -> dict[str, Any]:
    """The keyword arguments that `text` gives for a rule's dataclass, read by the types of its fields."""
    hints = typing.get_type_hints(rule)
    known = [field.name for field in dataclasses.fields(rule)]
    given: dict[str, Any] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (piece.strip() for piece in item.partition("="))
        key = key.lower().replace("-", "_")
        if not equals or key in given:
            raise InputError(f"rule {name!r}: write each option once, as name=value, but got {item.strip()!r}.")
        if key not in known:
            raise unknown(f"{name} option", key, known)
        kinds = [typing.get_origin(kind) or kind for kind in typing.get_args(hints[key]) or [hints[key]]]
        try:
            given[key] = _read(value, kinds)
        except (ValueError, KeyError):
            expected = "true or false" if bool in kinds else "a whole number" if int in kinds else "a finite number"
            expected = "like 3/1 or a:3/b:1" if Mapping in kinds else expected
            raise InputError(f"rule {name!r}: {key} must be {expected}, but got {value!r}.") from None
    return given


def _read(text: str, kinds: list[Any]) -> Any:
    if bool in kinds:
        return _TRUTH[text.lower()]
    if Mapping in kinds:
        items = [item.rpartition(":") for item in text.split("/")]
        return {key: float(value) for key, _, value in items} if ":" in text else [float(item[2]) for item in items]
    if int in kinds:
        return int(text)
    if float in kinds:
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return number
        if str not in kinds:
            raise ValueError(text)
    return text


def spelled(name: str, rule: Any) -> str:
    """The shortest string that gives this rule back."""
    changed = [field.name for field in dataclasses.fields(rule) if getattr(rule, field.name) != field.default]
    return f"{name}:{','.join(f'{key}={_spell(getattr(rule, key))}' for key in changed)}".removesuffix(":")


def _spell(value: Any) -> str:
    if isinstance(value, Mapping):
        return "/".join(f"{key}:{_spell(item)}" for key, item in value.items())
    if isinstance(value, tuple):
        return "/".join(map(_spell, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
