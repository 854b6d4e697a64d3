import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy.special import softmax

import fcombine as fc
from fcombine.analysis import streams
from fcombine.analysis.simulate import ADAPTIVE, SECOND_ORDER, TRACKING, WORST_CASE
from fcombine.cli import main
from fcombine.report.simulation.claims import claims

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def iid():
    return fc.simulate("iid", rounds=5000, runs=12, gap=0.2)


def curves(simulation, column="regret"):
    return simulation.table.pivot(index="rounds", columns="rule", values=column)


def test_second_order_regret_levels_off_where_the_worst_case_rate_grows_like_root_t(iid):
    regret = curves(iid)
    growth = regret.loc[5000] / regret.loc[500]
    assert growth[list(SECOND_ORDER)].between(0.95, 1.1).all()
    assert growth[WORST_CASE] == pytest.approx(math.sqrt(10), rel=0.15)
    # Once the others' weights are spent, exponential weights have paid (ln K)/η.
    assert regret.loc[5000, WORST_CASE] == pytest.approx(math.sqrt(5000 * math.log(10) / 8), rel=0.1)
    assert (curves(iid, "q95")[ADAPTIVE] < curves(iid, "bound_95")[ADAPTIVE]).all()
    assert [claim.shown for claim in iid.claims] == [True] * 4


def test_the_level_rises_with_log_k_and_falls_with_the_gap(iid):
    level = iid.scaling[iid.scaling["rule"] == ADAPTIVE]
    design = np.column_stack([np.log(np.log(level["experts"])), -np.log(level["gap"]), np.ones(len(level))])
    powers = np.linalg.lstsq(design, np.log(level["regret"]), rcond=None)[0]
    assert 0.75 < powers[0] < 1.25
    assert 0.45 < powers[1] < 1.25


def test_the_table_equals_exponential_weights_written_out(iid):
    regrets = []
    for run in range(12):
        losses = streams.iid(np.random.default_rng([0, run]), 200, 10, 0.2)
        weights = softmax(-math.sqrt(8 * math.log(10) / 200) * (losses.cumsum(axis=0) - losses), axis=1)
        regrets.append((weights * losses).sum() - losses[:, -1].sum())
    row = iid.table.set_index(["rule", "rounds"]).loc[WORST_CASE, 200]
    expected = [np.mean(regrets), np.std(regrets, ddof=1) / math.sqrt(12), max(regrets), math.sqrt(100 * math.log(10))]
    assert row[["regret", "error", "worst", "bound"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "options", "good", "bad"),
    [("switching", {"gap": 0.3}, TRACKING, ADAPTIVE), ("adversarial", {"experts": 3}, WORST_CASE, "ftl")],
)
def test_the_other_streams_part_the_rules_that_suit_them_from_those_that_do_not(kind, options, good, bad):
    simulation = fc.simulate(kind, rounds=5000, runs=4, **options)
    regret = curves(simulation)
    growth = regret.loc[5000] / regret.loc[500]
    assert 2 < growth[good] < 4
    assert growth[bad] > 8
    assert (curves(simulation, "worst")[good] <= curves(simulation, "bound")[good]).all()
    assert (simulation.summary()["error"] > 0).all()
    assert all(claim.shown for claim in simulation.claims)
    with pytest.raises(fc.InputError, match="only on the iid stream"):
        simulation.plot_scaling()


def test_each_claim_can_fail(iid):
    table = iid.table.assign(growth="linear", bound=iid.table["regret"] * 0.99)
    scaling = iid.scaling.assign(ratio=1 / iid.scaling["difficulty"])
    assert [claim.shown for claim in claims(iid.settings, table, scaling)] == [False] * 4
    short = fc.simulate("switching", rounds=200, runs=2, gap=0.01)
    assert "Not shown" in repr(short)
    assert "try more rounds" in short._repr_html_()


def test_a_seed_fixes_the_result_and_an_added_rule_changes_no_other():
    def table(**options):
        return fc.simulate("adversarial", rounds=101, runs=5, **options).table

    more = table(rules=["boa", "ml-poly:gradient=false"])
    assert list(more["rule"].unique()[-2:]) == ["boa (added)", "ml-poly:gradient=false"]
    pd.testing.assert_frame_equal(more[: len(table())], table())
    assert not table(seed=1).equals(table())


def test_the_streams_are_what_they_say():
    rng = np.random.default_rng(0)
    assert streams.iid(rng, 20_000, 3, 0.2).mean(axis=0) == pytest.approx([0.6, 0.6, 0.4], abs=0.015)
    assert streams.switching(rng, 8, 3, 1.0, 3).argmin(axis=1).tolist() == [0, 0, 1, 1, 2, 2, 0, 0]
    losses = streams.adversarial(rng, 9, 4)
    assert losses.shape == (9, 4)
    assert (losses[:8:2] + losses[1::2] == 1).all()


def test_the_plots_draw_the_tables_on_the_given_axes(iid):
    left, middle, right = Figure().subplots(1, 3)
    assert iid.plot_regret(left).lines[0].get_ydata().tolist() == curves(iid)[ADAPTIVE].tolist()
    assert iid.plot_bounds(middle).lines[1].get_ydata().tolist() == curves(iid, "bound")[ADAPTIVE].tolist()
    levels = iid.scaling.set_index("rule")["regret"]
    assert iid.plot_scaling(right).lines[0].get_ydata().tolist() == levels[ADAPTIVE].tolist()


def test_the_command_writes_what_python_returns_and_spares_the_users_files(tmp_path):
    words = ["simulate", "iid", "--rounds", "100", "--runs", "2", "--seed", "7", "--out", str(tmp_path)]
    (tmp_path / "regret.csv").write_text("mine")
    assert CliRunner().invoke(main, words).exit_code == 2
    assert (tmp_path / "regret.csv").rename(tmp_path / "mine.csv").read_text() == "mine"
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output
    assert "claims of the theory" in result.stdout
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "regret.csv"), fc.simulate(**settings).table)
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"regret.png", "bounds.png", "scaling.png"}
    assert (tmp_path / "mine.csv").exists()


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("swiching", {}, "did you mean 'switching'"),
        ("iid", {"rounds": 1e4}, "whole number"),
        ("iid", {"experts": 1}, "experts must be"),
        ("iid", {"gap": math.nan}, "gap must be"),
        ("iid", {"switches": 2}, "take none"),
        ("iid", {"rounds": 10**6, "experts": 100}, "rounds times experts"),
        ("iid", {"rules": "nope"}, "unknown rule"),
        ("switching", {"rounds": 100, "switches": 9}, "at least 200 rounds"),
        ("adversarial", {"gap": 0.1}, "no gap"),
    ],
)
def test_bad_settings_are_named(kind, options, cause):
    with pytest.raises(fc.InputError, match=cause):
        fc.simulate(kind, **options)
