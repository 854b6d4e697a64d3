"""What holds for every built-in expert."""

from dataclasses import replace

import numpy as np
import pytest

from fcombine.experts import EXPERTS
from fcombine.experts.history import Scale

pytestmark = pytest.mark.filterwarnings("ignore")
each = pytest.mark.parametrize("expert", EXPERTS.values(), ids=list(EXPERTS))
ROLES = {"holidays": "FR", "past_covariates": "temperature"}


def queries(history):
    known = np.repeat(np.arange(22 * history.slots, len(history.y) - 6, 3), 6)
    return known, known + np.resize(np.arange(1, 7), len(known))


@pytest.fixture(scope="module")
def history(load, history_of):
    return history_of(load[:880], **ROLES)


@each
def test_an_answer_does_not_depend_on_the_other_queries_or_on_later_cells(expert, history):
    known, target = queries(history)
    values = expert.answer(history, known, target).values
    awake = np.flatnonzero(np.isfinite(values))
    for query in awake[[0, len(awake) // 2, -1]]:
        later = np.arange(len(history.y)) > known[query]
        altered = replace(
            history,
            y=np.where(later, np.nan, history.y),
            filled=np.where(later, 3 * history.filled, history.filled),
            covariates=tuple(each._replace(values=each.values + 9 * later) for each in history.covariates),
        )
        assert expert.answer(altered, known[[query]], target[[query]]).values == pytest.approx(values[query], rel=1e-8)


@each
def test_units_do_not_matter(expert, history, load, history_of):
    other = load[:880].assign(y=load["y"] * 1e6, temperature=load["temperature"] * 1.8 + 32)
    usual = expert.answer(history, *queries(history)).values
    np.testing.assert_allclose(expert.answer(history_of(other, **ROLES), *queries(history)).values, 1e6 * usual, 1e-3)


@each
def test_a_sliding_window_bounds_every_fit(expert, history):
    fits = expert.fits(replace(history, window=40, refit=10), 300)
    assert max(map(len, fits)) == 40
    assert np.diff([rows.stop for rows in fits]).max() == 10


def test_the_scale_can_be_undone_far_below_the_values_it_was_made_from():
    scale, values = Scale.of(np.linspace(50, 100, 30), log=True), np.array([-40.0, 0.0, 10.0, 75.0, 1e4])
    assert scale.floor
    np.testing.assert_allclose(scale.back(scale.forward(values)), values, atol=1e-9)
