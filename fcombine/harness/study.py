"""A study: everything that decides a backtest's numbers."""

import datetime as dt
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_serializer, model_validator

from fcombine.data.datasets import DATASETS
from fcombine.data.durations import Duration, time_of_day
from fcombine.data.series import as_series
from fcombine.engine.plan import GROUPINGS
from fcombine.errors import InputError, listing, unknown
from fcombine.experts import EXPERTS
from fcombine.experts.custom import Forecaster, name_of
from fcombine.harness.calendar import holiday_calendar, period
from fcombine.losses import get_loss
from fcombine.rules import get_rule

READING = ("time", "y", "tz", "clock", "id", "series", "stamps", "dates", "decimal", "duplicates", "sheet", "encoding")
_SINGULARS = {key: f"{key}s" for key in ("covariate", "past_covariate", "forecast", "expert", "rule")}
_RESERVED = ("unique_id", "ds", "cutoff", "y", "combined")


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _text(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike | dt.date | dt.time | dt.tzinfo) else value


def _duration(value: Any) -> str | None:
    return None if value is None else str(Duration.parse(value, "the value"))


def _checked(check: Callable[[Any], object]) -> BeforeValidator:
    def validate(value: Any) -> Any:
        if value is not None:
            check(_text(value))
        return _text(value)

    return BeforeValidator(validate)


def _expert(value: Any) -> None:
    if isinstance(value, str):
        if value not in EXPERTS and value != "default":
            raise unknown("expert", value, [*EXPERTS, "default"])
    elif isinstance(value, type) or not isinstance(value, Forecaster):
        raise InputError(f"{value!r} is neither an expert's name nor an object with predict(history, future).")


def _moment(value: Any) -> None:
    if not re.fullmatch(r"\d+", str(value)):
        period(re.sub(r"(?<=:\d\d)(Z|[+-]\d\d:\d\d)$", "", str(value)))


Several = BeforeValidator(_several)
Text = Annotated[str | None, BeforeValidator(_text)]
Names = Annotated[tuple[str, ...], Several]
Length = Annotated[str | None, BeforeValidator(_duration)]
Clock = Annotated[str | None, _checked(lambda value: time_of_day(value, "the value"))]


class Study(BaseModel):
    """The validated settings of a backtest. Make one with `Study.load`; docs/backtesting.md explains each.

    >>> study = Study.load("portugal", origin="10:00", delay="120min")
    >>> study.delay, Study.from_json(study.to_json()) == study
    ('2h', True)
    """

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    source: Text = None  # a data set's name or a path; None for a frame
    data: Any = Field(default=None, exclude=True, repr=False)
    title: str = "Backtest"
    unit: str = ""

    time: str | None = None
    y: str | None = None
    tz: Text = None
    clock: Text = None
    id: str | None = None
    series: Names = ()
    stamps: str | None = None
    dates: str | None = None
    decimal: str | None = None
    duplicates: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    freq: Length = None

    holidays: Annotated[str | None, _checked(holiday_calendar)] = None
    covariates: Names = ()
    past_covariates: Names = ()
    weather: Annotated[Any, BeforeValidator(_text)] = None
    forecasts: Names = ()
    published: Clock = None
    exclude: Annotated[tuple[Annotated[str, _checked(period)], ...], Several] = ()

    horizon: Length = None
    origin: Clock = None
    stride: Length = None
    delay: Length = None
    window: Length = None
    refit: Length = None

    experts: Annotated[tuple[Annotated[Any, _checked(_expert)], ...], Several] = ()
    rules: Annotated[tuple[Annotated[Any, _checked(get_rule)], ...], Several] = ()
    loss: Annotated[Any, _checked(get_loss)] = "square"
    by: str = "lead"
    level: Annotated[tuple[Annotated[float, Field(ge=1, lt=100)], ...], Several] = ()
    score_from: Annotated[str | int | None, _checked(_moment)] = None

    jobs: int | None = Field(default=None, ge=1)
    cache: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in ("freq", "horizon", "stride", "window", "refit"):
            if getattr(self, name) and not Duration.parse(getattr(self, name)):
                raise InputError(f"{name} must be longer than zero.")
        columns = [*self.covariates, *self.past_covariates, *self.forecasts]
        own = [name_of(expert) for expert in self.own_experts]
        for name in (*columns, *self.carried):
            if name in ("y", self.y):
                raise InputError(f"{name!r} is the actual, so it cannot also be a covariate, a forecast or a key.")
            if columns.count(name) > 1:
                raise InputError(f"the column {name!r} is named twice; give it one role.")
        for name in (*self.forecasts, *own):
            reserved = name in _RESERVED or name.endswith("-confidence")
            if reserved or (name in own and [*own, *self.forecasts].count(name) > 1):
                raise InputError(f"the name {name!r} is taken; give the expert or forecast another one.")
        return self

    @field_serializer("rules")
    def _rule_specs(self, rules: tuple[Any, ...]) -> list[str]:
        return [str(rule) for rule in rules]

    @field_serializer("experts")
    def _expert_names(self, experts: tuple[Any, ...]) -> list[str]:
        return [expert if isinstance(expert, str) else name_of(expert) for expert in experts]

    @field_serializer("loss", "weather")
    def _spec(self, value: Any) -> str | None:
        return None if value is None else "a frame" if hasattr(value, "columns") else str(value)

    @classmethod
    def load(cls, source: Any, **overrides: Any) -> Self:
        """The study of a data set's name, a series file, a TOML file, a frame or a study; None overrides nothing."""
        given = {
            _SINGULARS.get(key, key): value
            for key, value in overrides.items()
            if value is not None and not (isinstance(value, tuple | list) and not value)
        }
        if isinstance(source, Study):
            return cls._validated(dict(source) | given)
        if not isinstance(source, str | os.PathLike):
            return cls._validated({"data": source} | given)
        if Path(source).suffix.lower() == ".toml":
            stated = _read_toml(Path(source))
            cls._validated(stated, f"{source}: ")
            given = {"title": Path(source).stem} | _defaults(stated["source"], title=False) | stated | given
            return cls._validated(given)
        return cls._validated({"source": source} | _defaults(source) | given)

    @classmethod
    def _validated(cls, settings: dict[str, Any], where: str = "") -> Self:
        try:
            return cls(**settings)
        except ValidationError as error:
            fault = error.errors()[0]
            key = "".join(f"{part}: " for part in fault["loc"][:1])
            if fault["type"] == "extra_forbidden":
                message = str(unknown("setting", fault["loc"][0], [key for key in cls.model_fields if key != "data"]))
            elif fault["type"] == "value_error":
                message = f"{key}{fault['ctx']['error']}"
            else:
                message = f"{key}{fault['msg'].lower()}, not {fault['input']!r}."
            raise InputError(where + message) from None

    def to_json(self) -> str:
        """The settings as text that `from_json` reads back. A source that is a frame is left out."""
        if self.own_experts or hasattr(self.weather, "columns"):
            held = listing(map(name_of, self.own_experts)) or "the frame of weather forecasts"
            raise InputError(f"a study cannot be saved with {held} in it; pass such forecasts as files.")
        return self.model_dump_json(exclude_defaults=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote."""
        return cls.model_validate_json(text)

    @property
    def own_experts(self) -> list[Forecaster]:
        """The experts that are the user's objects."""
        return [expert for expert in self.experts if not isinstance(expert, str)]

    @property
    def carried(self) -> list[str]:
        """The columns that `by` and the rules read, which go into the table beside the experts."""
        read = [name for rule in self.rules for name in get_rule(rule).columns]
        return list(dict.fromkeys(read if self.by in GROUPINGS else [*read, self.by]))

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that say how to read the series."""
        return {key: getattr(self, key) for key in READING if getattr(self, key)}

    def read(self) -> pd.DataFrame:
        """The series: `ds`, `y`, maybe `unique_id`, and its other columns."""
        source = DATASETS[self.source].load() if self.source in DATASETS else self.source or self.data
        needs = [*self.covariates, *self.past_covariates, *self.forecasts]
        return as_series(source, needs=needs, freq=self.freq, **self.reading)


def _defaults(source: Any, title: bool = True) -> dict[str, Any]:
    """The settings that a source brings with it."""
    if source in DATASETS:
        return DATASETS[source].study
    path = Path(source)
    if source != "-" and not path.suffix and not path.exists():
        raise InputError(f"there is no file {str(source)!r}, and it is an {unknown('data set', source, DATASETS)}")
    return {"title": path.name.partition(".")[0]} if title and source != "-" else {}


def _read_toml(path: Path) -> dict[str, Any]:
    """A study file's settings, with its paths taken from its own folder."""
    try:
        stated = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the study {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if not isinstance(stated.get("source"), str) or "data" in stated:
        raise InputError(f'{path} must name its series, as in: source = "portugal" or source = "load.csv".')
    for key in ("source", "weather"):
        if isinstance(stated.get(key), str) and stated[key] not in DATASETS:
            beside = path.parent / Path(stated[key]).expanduser()
            stated[key] = str(beside) if beside.suffix or beside.exists() else stated[key]
    return stated
