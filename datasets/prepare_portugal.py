"""Make portugal.csv.gz from its source file, which manifest.toml names: python prepare_portugal.py SOURCE.csv"""

import sys
from pathlib import Path

import pandas as pd

source = pd.read_csv(sys.argv[1], parse_dates=["ts"], index_col="ts")["y"]
# The source has 24 rows on every day. An hour that the clock skipped or repeated holds nothing or a sum of two.
source.index = source.index.tz_localize("Europe/Lisbon", ambiguous="NaT", nonexistent="NaT")
load = source[source.index.notna()].tz_convert("UTC").asfreq("h").round(2)
load.rename("y").rename_axis("ds").to_csv(
    Path(__file__).with_name("portugal.csv.gz"),
    date_format="%Y-%m-%dT%H:%MZ",
    compression={"method": "gzip", "mtime": 0},
)
