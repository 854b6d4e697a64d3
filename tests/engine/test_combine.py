import pickle

import numpy as np
import pandas as pd
import pytest

import fcombine as fc
from fcombine.engine import contract, plan

EXPERTS = contract.EXPERTS


@pytest.mark.parametrize(
    ("pool", "opera"),
    [
        ("france", 809.938),
        ("france_lockdown_65", 1056.95),
        ("new_york", 533.438),
        ("texas", 1369.23),
        ("price_de", 5.80349),
        ("price_fr", 11.2295),
    ],
)
def test_ml_poly_has_the_rmse_of_operas_mlpol(real_data, pool, opera):
    table = pd.read_parquet(real_data / "pools" / f"{pool}.parquet")
    errors = (fc.combine(table, "ml-poly").forecast - table["y"]).to_numpy()
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(opera, rel=1e-4)


def test_results_keep_the_tables_index_and_explain_each_forecast():
    table = contract.sample().sample(frac=1, random_state=0).rename(index=lambda i: f"row {i % 100}")
    result = fc.combine(table, level=[95, 80])
    for output in (result.forecast, result.weights, result.table, result.explained, result.cutoff, result.lead):
        assert output.index.equals(table.index)
    assert list(result.table.columns[-5:]) == [
        "combined",
        *(f"combined-{s}-{n}" for n in (80, 95) for s in ("lo", "hi")),
    ]
    mixed = np.nansum(result.weights[EXPERTS].to_numpy() * table[EXPERTS].to_numpy(), axis=1)
    np.testing.assert_allclose(mixed + result.correction, result.forecast)
    assert result.summary().loc["a", "rmse"] == pytest.approx(np.sqrt(((table["a"] - table["y"]) ** 2).mean()))
    assert "160 rows, 5 experts" in repr(result)


def test_output_goes_back_in_without_becoming_an_expert():
    first = fc.combine(contract.sample(), "ml-poly", level=80)
    assert fc.combine(first.explained, "ml-poly").forecast.equals(first.forecast)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_panel_in_many_blocks_equals_its_series_alone(monkeypatch, shuffled):
    monkeypatch.setattr(plan, "BLOCK_VALUES", 2000)
    parts = [contract.sample(seed)[: 40 + 17 * seed].assign(unique_id=f"s{seed}") for seed in range(7)]
    panel = pd.concat(parts, ignore_index=True)
    result = fc.combine(panel.sample(frac=1, random_state=0) if shuffled else panel, "boa", level=80)
    assert len(result.plan.blocks()) > 2
    alone = pd.concat([fc.combine(part, "boa", level=80).explained for part in parts], ignore_index=True)
    pd.testing.assert_frame_equal(result.explained.sort_index(), alone)


def test_a_newcomer_earns_weight():
    weights = fc.combine(contract.sample(), "ml-poly", by="none").weights
    assert weights["e"][:80].eq(0).all()
    assert weights["e"][-40:].mean() > 0.3


def test_a_combiner_is_saved_and_goes_on(tmp_path):
    rounds = contract.sample().to_dict("records")
    straight, stopped = fc.Combiner(level=80), fc.Combiner(level=80)
    for count, row in enumerate(rounds):
        forecasts = {name: row[name] for name in EXPERTS if not np.isnan(row[name])}
        assert stopped.predict(forecasts) == straight.predict(forecasts)
        if count == 50:
            stopped.save(tmp_path / "combiner.npz")
            stopped = fc.Combiner.load(tmp_path / "combiner.npz")
        straight.update(row["y"])
        stopped.update(row["y"])
        if count == 100:
            stopped = pickle.loads(pickle.dumps(stopped))
    assert stopped.intervals == straight.intervals
    (tmp_path / "combiner.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(fc.InputError, match="damaged"):
        fc.Combiner.load(tmp_path / "combiner.npz")


def test_a_combiner_refuses_misuse_and_loses_nothing():
    combiner = fc.Combiner("ml-poly")
    with pytest.raises(fc.InputError, match="call predict first"):
        combiner.update(1.0)
    for bad in ([1.0, 2.0], {"a": "many"}):
        with pytest.raises(fc.InputError, match="a number for each"):
            combiner.predict(bad)
    for bad in ([1.0], {"a": "high"}, {"a": None}, {"a": 2.0}):
        with pytest.raises(fc.InputError, match="from 0 to 1"):
            combiner.predict({"a": 1.0}, bad)
    assert combiner.predict(pd.Series({"a": 1.0, "b": 3.0})) == 2.0
    with pytest.raises(fc.InputError, match="one number"):
        combiner.update("soon")
    combiner.update(1.0)
    assert combiner.predict({"a": 1.0, "b": 3.0, "c": None}) == 1.0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1, 2]), "shape"),
        (([1], [[1, 2], [3, 4]]), "shape"),
        (([1], [["a"]]), "numbers"),
        (([1], [[1]], "ml-poly", "square", [[2]]), "from 0 to 1"),
        (([2], [[0.5]], "ml-poly", "log"), "probabilities"),
        (([1], [[1]], "mlpoly"), "did you mean 'ml-poly'"),
    ],
)
def test_replay_refusals(arguments, message):
    with pytest.raises(fc.InputError, match=message):
        fc.replay(*arguments)


def panel_with_in_sample_rows(faulty):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(10, 1, (120, 3)), columns=["y", "a", "b"])
    table = table.assign(unique_id=list("pqrs") * 30, ds=table.index // 4, cutoff=table.index // 4 - 1)
    table.loc[table["unique_id"].isin(faulty) & (table["ds"] == 7), "cutoff"] = 7
    return table


@pytest.mark.parametrize("faulty", ["p", "q", "s"])
def test_one_bad_series_does_not_stop_the_rest(faulty):
    table = panel_with_in_sample_rows([faulty])
    with pytest.warns(fc.DataWarning, match=f"'{faulty}': no forecasts, because .* in-sample") as said:
        result = fc.combine(table, rule="ml-poly", level=80)
    sound = table["unique_id"] != faulty
    alone = fc.combine(table[sound], rule="ml-poly", level=80)
    pd.testing.assert_frame_equal(result.explained[sound], alone.explained)
    assert list(result.skipped) == [faulty]
    assert len(said) == 1 and result.forecast[~sound].isna().all() and not result.weights[~sound].any(axis=None)
    assert result.certificate.regret == pytest.approx(alone.certificate.regret)


def test_a_fault_in_most_series_is_the_tables():
    with pytest.raises(fc.InputError, match="in-sample"):
        fc.combine(panel_with_in_sample_rows(list("pqr")), rule="ml-poly")


def test_forgetting_follows_a_change_of_leader_sooner():
    rng = np.random.default_rng(0)
    y, first_half = rng.normal(10, 1, 1200), np.arange(1200)[:, None] < [[1000]]
    x = y[:, None] + np.where(first_half, [0.5, 3], [3, 0.5]) + rng.normal(0, 0.1, (1200, 2))
    keeping, fading = (
        fc.replay(y, x, "ml-poly" + option).weights[-150:, 1].mean() for option in ("", ":forgetting=0.9")
    )
    assert fading > 0.9 > keeping


def test_a_table_whose_actual_is_not_found_is_refused():
    with pytest.raises(fc.InputError, match="no column y"):
        fc.combine(pd.DataFrame({"north": [1.0, 2.0], "a": [1.0, 3.0], "b": [2.0, 2.0]}), rule="mean")


def test_actuals_outside_a_given_range_are_counted():
    table = pd.DataFrame({"y": [0.5, 1.5, -0.1, None], "a": 0.2, "b": 0.7})
    with pytest.warns(fc.DataWarning, match="^2 of the actuals fall outside"):
        fc.combine(table, "aggregating:low=0,high=1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "y"}, "give its actual away"),
        ({"rule": "vee:low=y,high=y"}, "cannot read y"),
        ({"rule": "auto:features=y"}, "cannot read y"),
        ({"rule": "auto:features=sky"}, "'sky', so each cell must be a number"),
        ({"rule": "vee:low=ds"}, "'ds', so each cell must be a number"),
        ({"jobs": "2"}, "whole number"),
    ],
)
def test_combine_refusals(options, message):
    table = pd.DataFrame({"ds": pd.date_range("2026", periods=3), "y": 1.0, "a": 0.0, "b": 3.0, "sky": "clear"})
    with pytest.raises(fc.InputError, match=message):
        fc.combine(table, **options)


def test_replay_takes_a_rules_columns_from_a_frame():
    ends = pd.DataFrame({"floor": [2.0, 5.0]})
    result = fc.replay([1.0, 1.0], [[1.0, 3.0]] * 2, "vee:low=floor,high=floor", columns=ends)
    assert result.forecast.tolist() == [2.0, 5.0]


def test_a_combiner_of_an_older_rule_is_refused_as_such(tmp_path, monkeypatch):
    combiner = fc.Combiner("mean")
    combiner.save(tmp_path / "saved.npz")
    monkeypatch.setattr(type(combiner.rule), "version", combiner.rule.version + 1)
    with pytest.raises(fc.InputError, match="older fcombine"):
        fc.Combiner.load(tmp_path / "saved.npz")


@pytest.mark.parametrize(
    ("function", "slip", "meant"), [("combine", "horizn", "horizon"), ("evaluate", "rule", "rules")]
)
def test_a_mistyped_keyword_is_answered_with_the_right_one(function, slip, meant):
    with pytest.raises(fc.InputError, match=f"unknown option '{slip}'; did you mean '{meant}'"):
        getattr(fc, function)("forecasts.csv", **{slip: "mean"})
