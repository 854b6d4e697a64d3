import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fcombine.errors import DataWarning, InputError
from fcombine.experts.base import Expert
from fcombine.harness import cache

FEW = ["naive-day", "arx"]


@pytest.fixture
def panel(series):
    parts = {"north": series(26), "east": series(26, "2021-03-04", seed=1), "west": series(25, seed=2)}
    return pd.concat(parts, names=["unique_id"]).reset_index(level=0).reset_index(drop=True)


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """The experts that really ran, starting from an empty cache."""
    names, answer = [], Expert.answer
    monkeypatch.setenv("FCOMBINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Expert, "answer", lambda self, *rest: names.append(self.name) or answer(self, *rest))
    return names


def test_a_series_is_forecast_and_scored_the_same_in_any_company(panel, pool):
    together = pool(panel, experts=FEW)
    assert together.study.score_from is None
    for name, frame in panel.groupby("unique_id"):
        alone, rows = pool(frame, experts=FEW), (together.table.frame["unique_id"] == name).to_numpy()
        mine = together.table.frame[rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(mine.drop(columns="unique_id"), alone.table.frame.drop(columns="unique_id"))
        assert (together.warmup[rows] == alone.warmup).all()
        assert alone.warmup.sum() in (20 * 24, 20 * 24 - 1)


def test_a_bad_series_is_reported_and_the_rest_go_on(panel, pool):
    panel.loc[panel["unique_id"] == "east", "y"] = np.nan
    with pytest.warns(DataWarning, match="series 'east': left out, because the series has 0 actuals"):
        result = pool(panel, experts=FEW)
    assert set(result.table.frame["unique_id"]) == {"north", "west"}
    assert list(result.skipped) == ["east"]
    with pytest.raises(InputError, match="none of the 3 series"):
        pool(panel.groupby("unique_id").head(3), experts=FEW)


def test_a_script_with_no_main_guard_runs_on_two_processes_with_progress(panel, pool, tmp_path):
    panel.to_parquet(tmp_path / "panel.parquet")
    (tmp_path / "script.py").write_text(
        "from fcombine.harness.pool import Study, build_pool\n"
        f"study = Study.load('panel.parquet', experts={FEW}, jobs=2, cache=False)\n"
        "build_pool(study, progress=True).table.frame.to_parquet('out.parquet')\n"
        "print('done')\n"
    )
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout == "done\n"
    assert "3/3" in run.stderr
    both, one = pd.read_parquet(tmp_path / "out.parquet"), pool(panel, experts=FEW).table.frame
    pd.testing.assert_frame_equal(both[FEW], one[FEW], check_exact=True)


def test_threads_change_nothing(series, pool):
    one, two = (pool(series(25), jobs=jobs).table.frame for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_an_interrupted_run_resumes(panel, pool, computed, monkeypatch):
    save = cache.save

    def interrupted(*arguments):
        save(*arguments)
        if len(computed) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(cache, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pool(panel, experts=FEW, cache=True)
    resumed = pool(panel, experts=FEW, cache=True)
    assert len(computed) == 6
    pd.testing.assert_frame_equal(resumed.table.frame, pool(panel, experts=FEW).table.frame)


def test_the_cache_goes_by_content(series, pool, computed):
    frame, base = series(24), {"experts": "arx", "cache": True}
    first = pool(frame, **base)
    again = pool(frame.copy(), rules="boa", loss="absolute", score_from="2021-03-23", **base)
    pd.testing.assert_frame_equal(first.table.frame, again.table.frame)
    assert len(computed) == 1
    changes = [{"delay": "1h"}, {"origin": "10:00"}, {"holidays": "FR"}, {"window": "22D"}, {"refit": "1D"}]
    changes += [{"covariates": "temperature"}, {"past_covariates": "temperature"}, {"exclude": "2021-03-05"}]
    for change in changes:
        pool(frame, **base, **change)
    frame.loc[100, "y"] += 1e-6
    pool(frame, **base)
    assert len(computed) == 2 + len(changes)


def test_a_damaged_or_unwritable_cache_costs_only_time(series, pool, computed, monkeypatch):
    first = pool(series(24), experts="arx", cache=True).table.frame
    (path,) = cache.folder().iterdir()
    path.write_bytes(path.read_bytes()[:-200])
    pd.testing.assert_frame_equal(pool(series(24), experts="arx", cache=True).table.frame, first)
    monkeypatch.setenv("FCOMBINE_CACHE", str(path))  # a file, so no folder can be made in it
    pd.testing.assert_frame_equal(pool(series(24), experts="arx", cache=True).table.frame, first)
    assert len(computed) == 3


def test_a_failure_is_not_kept(series, pool, computed, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(DataWarning, match="'arx' failed"):
        patch.setattr("fcombine.experts.regression.online_ridge", None)
        pool(series(24), experts=FEW, cache=True)
    assert pool(series(24), experts=FEW, cache=True).table.frame["arx"].count() == 72
    assert sorted(computed) == ["arx", "arx", "naive-day"]


def test_only_old_forecasts_are_pruned(computed, tmp_path):
    folder = tmp_path / "cache" / "experts"
    folder.mkdir(parents=True)
    old, recent, foreign = (folder / name for name in ("a" * 40 + "-arx.npz", "b" * 40 + "-arx.npz", "mine.npz"))
    for path in (old, recent, foreign):
        path.touch()
        os.utime(path, None if path == recent else (0, 0))
    assert set(cache.folder().iterdir()) == {recent, foreign}
