"""The data sets that fcombine knows by name, as `datasets/manifest.toml` lists them."""

import os
import tomllib
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import platformdirs

from fcombine.errors import InputError, note

_IN_WHEEL = Path(__file__).with_name("bundled")
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "datasets"


def cache_folder() -> Path:
    """Where downloads and experts' forecasts are kept: `$FCOMBINE_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("FCOMBINE_CACHE") or platformdirs.user_cache_dir("fcombine")).expanduser()


@dataclass(frozen=True)
class Dataset:
    """A series with its provenance, and the settings (`study`) that a backtest of it starts from.

    >>> DATASETS["portugal"].load().shape
    (26304, 2)
    """

    name: str
    summary: str
    format: str
    source: str
    licence: str
    credit: str
    study: dict[str, Any]
    cleaned: str = ""
    file: str = ""
    url: str = ""
    sha256: str = ""

    def load(self) -> pd.DataFrame:
        """The series as `ds`, `y` and, where there is one, the operator's forecast as `operator`."""
        frame = {"bundled": self._bundled, "eia": self._eia, "statsmodels": self._statsmodels}[self.format]()
        return frame.assign(ds=frame["ds"].dt.tz_convert(self.study["tz"])) if "tz" in self.study else frame

    def _bundled(self) -> pd.DataFrame:
        return pd.read_csv(FOLDER / self.file, parse_dates=["ds"])

    def _statsmodels(self) -> pd.DataFrame:
        data = import_module(self.source).load_pandas().data
        times = pd.to_datetime(data["YEAR"].astype(int).astype(str), format="%Y") if "YEAR" in data else data.index
        return pd.DataFrame({"ds": times.to_numpy(), "y": data.iloc[:, -1].to_numpy()})

    def _eia(self) -> pd.DataFrame:
        read = partial(pd.read_csv, na_values=["MISSING"])
        try:
            raw = read(self._download(cache_folder() / "datasets"))
        except OSError:
            with TemporaryDirectory() as spare:  # the cache cannot be written
                raw = read(self._download(Path(spare)))
        operator = raw["forecast demand (MW)"]
        return pd.DataFrame(
            {
                "ds": pd.to_datetime(raw["date_time"], utc=True) - pd.Timedelta(hours=1),
                "y": raw["cleaned demand (MW)"].astype(float),
                "operator": operator.where(operator > 0),
            }
        )

    def _download(self, folder: Path) -> str:
        import pooch
        from requests import RequestException

        target = folder / f"{self.name}.csv"

        def fetch(*arguments: Any) -> None:
            note(f"downloading {self.name} from {self.url}")
            pooch.HTTPDownloader(timeout=30)(*arguments)

        pooch.get_logger().setLevel("WARNING")
        try:
            return pooch.retrieve(self.url, f"sha256:{self.sha256}", target.name, folder, downloader=fetch)
        except RequestException as error:
            cause = error.response.status_code if error.response is not None else "no connection"
            raise InputError(
                f"could not download {self.name!r} ({cause}); try again when online, or save {self.url} as {target}. "
                "The data set 'portugal' needs no network."
            ) from error
        except ValueError as error:
            raise InputError(
                f"the download of {self.name!r} does not have the SHA-256 {self.sha256} and was discarded; "
                f"try again, or save {self.url} as {target}."
            ) from error


DATASETS = {
    name: Dataset(name, **entry)
    for name, entry in tomllib.loads((FOLDER / "manifest.toml").read_text(encoding="utf-8")).items()
}
