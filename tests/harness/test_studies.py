import pickle
from pathlib import Path

import pandas as pd
import pytest

from fcombine.data.datasets import DATASETS
from fcombine.errors import InputError
from fcombine.harness.study import Study

SHIPPED = sorted((Path(__file__).parents[2] / "backtests").glob("*.toml"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_studies_use_the_projects_data_and_survive_saving(path, pool):
    study = Study.load(path)
    assert Study.from_json(study.to_json()) == study == pickle.loads(pickle.dumps(study))
    if not DATASETS[study.source].url:
        table = pool(study, experts="arx-recent").table.frame
        assert table["arx-recent"][table["ds"] >= study.score_from].notna().mean() == 1


def test_a_study_reads_its_series_from_beside_it_and_options_override_it(series, pool, tmp_path):
    series(24).rename(columns={"y": "MW"}).to_csv(tmp_path / "load.csv", index=False)
    study = tmp_path / "mine.toml"
    study.write_text('source = "load.csv"\ny = "MW"\ntz = "Europe/Paris"\norigin = 10:00:00\nexperts = ["arx"]\n')
    from_file, direct = pool(study, delay="2h"), pool(series(24), origin="10:00", delay="2h", experts="arx")
    pd.testing.assert_series_equal(from_file.table.frame["arx"], direct.table.frame["arx"])
    assert from_file.study.title == "mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('horizn = "1D"', "unknown setting 'horizn'; did you mean 'horizon'"),
        ('horizon = "soon"', "horizon: .*'soon' is not a length of time"),
        ("horizon = 0", "longer than zero"),
        ('origin = "25:00"', "not a time of day"),
        ('experts = ["thetta"]', "did you mean 'theta'"),
        ('rules = ["mlpoly"]', "did you mean 'ml-poly'"),
        ('holidays = "Narnia"', "ISO code"),
        ('holidays = "DE-XX"', "no region 'XX'"),
        ('exclude = ["2020-05-01/2020-04-01"]', "not a date"),
        ('score_from = "03/04/2020"', "not a date"),
        ('covariates = ["y"]', "is the actual"),
        ('covariates = ["t"]\nforecasts = ["t"]', "named twice"),
        ('forecasts = ["arx-confidence"]', "is taken"),
        ("level = [0.8]", "greater than or equal to 1"),
        ("level = [100]", "less than 100"),
        ("horizon = ", "not valid TOML"),
    ],
)
def test_a_faulty_study_is_refused_in_one_line(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(f'source = "portugal"\n{text}\n')
    with pytest.raises(InputError, match=rf"study\.toml.*{message}") as fault:
        Study.load(tmp_path / "study.toml")
    assert "\n" not in str(fault.value)


def test_a_mistyped_data_set_is_named():
    with pytest.raises(InputError, match="did you mean 'portugal'"):
        Study.load("portugl")
