"""An adversary that sees each forecast and picks the worst outcome breaks no bound, except a wrong rule's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fcombine as fc
from fcombine.rules import resolve
from fcombine.rules.ranges import LOW, WIDTH

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")

ANY_SCALE = [
    ("aggregating", "square"),
    ("aggregating:range=envelope,eta=1", "square"),
    ("vee", "absolute"),
    ("vee:eta=3", "absolute"),
    ("wmc", "absolute"),
    ("wmc:budget=5", "absolute"),
    ("prod", "square"),
    ("prod:eta=0.5,gradient=false", "absolute"),
    ("ml-prod:eta=0:0.5/1:0.05", "pinball:0.8"),
    ("adapt-ml-prod", "square"),
    ("adapt-ml-prod:gradient=false,prior=0:5/1:1", "absolute"),
    ("ml-poly", "square"),
    ("ml-poly:gradient=false", "absolute"),
    ("ewa", "square"),
    ("ewa:gradient=false,prior=0:5/1:1", "absolute"),
    ("ewa:eta=0.5", "square"),
    ("fixed-share:eta=0.5,alpha=0.01,gradient=false", "square"),
    ("ftrl", "absolute"),
    ("ogd", "square"),
]
UNIT_SCALE = [
    ("aggregating:low=0,high=1", "square"),
    ("aggregating", "log"),
    ("aggregating:low=0,high=1,eta=0.5", "absolute"),
    ("aggregating:low=0,high=1", "absolute"),
    ("vee:low=0,high=1,eta=1", "absolute"),
    ("prod:eta=0.5,scale=1,gradient=false", "absolute"),
    ("ml-prod:eta=0:0.5/1:0.05,scale=2", "square"),
    ("adapt-ml-prod:scale=1,gradient=false", "square"),
    ("ftrl:regulariser=quadratic", "square"),
]


def worst_outcomes(rule, loss, x, confidence, candidates):
    """Round by round, the candidate that leaves the greatest regret against any expert."""
    rule, loss = resolve(rule, loss)
    y, regret = np.zeros(len(x)), np.zeros(x.shape[1])
    for t, outcomes in enumerate(candidates):
        f = fc.replay(y[: t + 1], x[: t + 1], rule, loss, confidence[: t + 1]).forecast[t]
        after = regret + confidence[t] * (loss.value(outcomes, f)[:, None] - loss.value(outcomes[:, None], x[t]))
        worst = after.max(axis=1).argmax()
        y[t], regret = outcomes[worst], after[worst]
    return y


@st.composite
def games(draw, rounds=40):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = rounds, draw(st.sampled_from([2, 3, 9]))
    x = rng.uniform(0.001, 0.999, shape) if draw(st.booleans()) else rng.choice([0.001, 0.999], shape)
    confidence = rng.choice([0, 0.01, 0.5, 1], shape) if draw(st.booleans()) else np.ones(shape)
    confidence[:, 0] = np.maximum(confidence[:, 0], 0.2)
    return x, confidence, rng


@pytest.mark.parametrize(("rule", "loss"), ANY_SCALE + UNIT_SCALE)
@settings(max_examples=6)
@given(games())
def test_no_bound_breaks_on_the_unit_interval(rule, loss, game):
    x, confidence, _ = game
    candidates = np.tile([0.0, 1.0], (len(x), 1))
    if not (rule.startswith("aggregating") and loss == "absolute"):
        candidates = np.hstack([candidates, x])
    y = worst_outcomes(rule, loss, x, confidence, candidates)
    assert fc.replay(y, x, rule, loss, confidence).certificate.status in ("holds", "vacuous")


@pytest.mark.parametrize(("rule", "loss"), ANY_SCALE)
@settings(max_examples=4)
@given(games())
def test_no_bound_breaks_as_the_scale_jumps_and_experts_join(rule, loss, game):
    x, confidence, rng = game
    scale = np.exp(np.cumsum(rng.choice([0, 0, 0, 2, -1], (len(x), 1)), axis=0))
    confidence[:, 1:] *= np.arange(len(x))[:, None] >= rng.integers(0, len(x), x.shape[1] - 1)
    y = worst_outcomes(rule, loss, x * scale, confidence, scale * [-1.0, 0.0, 0.5, 1.0, 2.0])
    columns = [pd.DataFrame(x * scale).rename(columns=str), pd.DataFrame(confidence).add_suffix("-confidence")]
    for result in (
        fc.replay(y, x * scale, rule, loss, confidence),
        fc.combine(pd.concat(columns, axis=1).assign(y=y), rule, loss),
    ):
        assert result.certificate.status in ("holds", "vacuous")


def test_the_adversary_leaves_the_log_loss_bound_no_slack():
    x, confidence = np.tile([0.01, 0.99], (20, 1)), np.ones((20, 2))
    y = worst_outcomes("aggregating", "log", x, confidence, np.tile([0.0, 1.0], (20, 1)))
    assert fc.replay(y, x, "aggregating", "log").certificate.slack == pytest.approx(0, abs=1e-9)


def spoilt(spec, forecast):
    """The rule, but issuing `forecast(memo, x)`: its theorem still claims to cover it."""
    rule = resolve(spec, None)[0]

    @dataclass(frozen=True, kw_only=True)
    class Wrong(type(rule)):
        def bind(self, tape, loss, state, memo):
            def run():
                rule.among(list(map(str, range(tape.x.shape[1])))).bind(tape, loss, state, memo)()
                memo["forecast"][:] = forecast(memo, tape.x)

            return run

    return Wrong(**vars(rule))


def never_learning(memo, x):
    memo["weights"][:] = 1 / x.shape[1]
    return x.mean(axis=1)


@pytest.mark.parametrize(("rule", "loss"), ANY_SCALE + UNIT_SCALE)
def test_a_rule_that_never_learns_breaks_its_bound(rule, loss):
    y, x = np.zeros(3000), np.tile([0.001, 0.999], (3000, 1))
    assert fc.replay(y, x, rule, loss).certificate.status in ("holds", "vacuous")
    assert fc.replay(y, x, spoilt(rule, never_learning), loss).certificate.status == "broken"


def test_the_weighted_mean_at_vovks_rate_breaks_his_bound():
    def weighted_mean(memo, x):
        assert (memo["notes"][:, [LOW, WIDTH]] == [0, 1]).all()
        return (memo["weights"] * x).sum(axis=1)

    x, confidence = np.tile([0.0, 0.5], (60, 1)), np.ones((60, 2))
    for rule, status in (
        ("aggregating:low=0,high=1", "holds"),
        (spoilt("aggregating:low=0,high=1", weighted_mean), "broken"),
    ):
        y = worst_outcomes(rule, "square", x, confidence, np.tile([0.0, 1.0], (60, 1)))
        assert fc.replay(y, x, rule).certificate.status == status
