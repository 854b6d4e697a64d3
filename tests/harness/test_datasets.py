import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from fcombine.data.datasets import DATASETS, FOLDER
from fcombine.errors import InputError

EIA = b"""date_time,raw demand (MW),cleaned demand (MW),forecast demand (MW)
2020-01-01 06:00:00,0,150,0
2020-01-01 07:00:00,140,140,141
2020-01-01 08:00:00,MISSING,130,MISSING
"""


@pytest.fixture
def served(tmp_path, monkeypatch):
    """`new-york`, pointed at a server on loopback that serves `tmp_path / "NYIS.csv"`, with an empty cache."""
    monkeypatch.setenv("FCOMBINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield replace(DATASETS["new-york"], url=f"http://127.0.0.1:{server.server_port}/NYIS.csv")
        server.shutdown()


def test_a_download_is_checked_kept_and_moved_to_the_start_of_the_hour(served, tmp_path):
    (tmp_path / "NYIS.csv").write_bytes(EIA)
    dataset = replace(served, sha256=hashlib.sha256(EIA).hexdigest())
    frame = dataset.load()
    assert frame["ds"][0] == pd.Timestamp("2020-01-01 00:00", tz="America/New_York")
    np.testing.assert_equal(frame[["y", "operator"]].to_numpy(), [[150, np.nan], [140, 141], [130, np.nan]])
    (tmp_path / "NYIS.csv").unlink()
    pd.testing.assert_frame_equal(dataset.load(), frame)


def test_a_missing_or_altered_download_is_refused(served, tmp_path):
    with pytest.raises(InputError, match=r"could not download 'new-york' \(404\)"):
        served.load()
    (tmp_path / "NYIS.csv").write_bytes(EIA)
    with pytest.raises(InputError, match="does not have the SHA-256"):
        served.load()
    assert not list((tmp_path / "cache" / "datasets").iterdir())


def test_offline_the_message_says_what_to_do(served):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"no connection.*save .* as .*new-york\.csv"):
            replace(served, url=f"http://127.0.0.1:{deaf.getsockname()[1]}/NYIS.csv").load()


@pytest.mark.parametrize(("name", "code", "copy"), [("new-york", "NYIS", "new_york"), ("texas", "ERCO", "texas")])
def test_the_pinned_hashes_are_those_of_the_publishers_files(name, code, copy, served, real_data, tmp_path):
    (tmp_path / "NYIS.csv").write_bytes((real_data / "raw" / f"eia_{code}.csv").read_bytes())
    load = replace(DATASETS[name], url=served.url).load().set_index("ds")["y"]
    reference = pd.read_csv(real_data / "load" / f"us_{copy}_hourly_2015_2020.csv.gz")
    np.testing.assert_equal(load[pd.to_datetime(reference["time"], utc=True)].to_numpy(), reference["load"].to_numpy())


def test_portugal_matches_its_manifest():
    dataset = DATASETS["portugal"]
    assert hashlib.sha256((FOLDER / dataset.file).read_bytes()).hexdigest() == dataset.sha256
    frame = dataset.load()
    assert (frame["ds"].diff()[1:] == pd.Timedelta(hours=1)).all()
    assert frame["y"].isna().sum() == 6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "freq"), [("co2", "7D"), ("elec_equip", "1mo"), ("sunspots", "12mo")])
def test_statsmodels_sets_run_quietly_and_most_experts_beat_the_naive_one(name, freq, pool):
    result = pool(name)
    frame = result.table.frame[~result.warmup]
    errors = frame[list(result.table.experts)].sub(frame["y"], axis=0).abs().mean()
    assert result.study.freq == freq
    assert frame[list(result.table.experts)].notna().all(axis=None)
    assert errors.median() < 0.9 * errors["naive"]


def test_the_strongest_experts_on_new_york(real_data, pool):
    settings = {"y": "load", "tz": "America/New_York", "holidays": "US", "experts": ["arx", "analog"]}
    frame = pool(real_data / "load" / "us_new_york_hourly_2015_2020.csv.gz", **settings).table.frame
    frame = frame[frame["ds"] >= "2019-07-02"]
    assert (frame[["arx", "analog"]].sub(frame["y"], axis=0).pow(2).mean() ** 0.5 < 760).all()
