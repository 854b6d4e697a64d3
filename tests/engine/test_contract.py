from dataclasses import dataclass

import pytest

from fcombine.engine import contract
from fcombine.rules import RULES, KernelRule, Layout, get_rule, kernel
from fcombine.rules.mixing import learn_nothing, mix

pytestmark = pytest.mark.filterwarnings("ignore::fcombine.errors.DataWarning")


@pytest.mark.parametrize("check", contract.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", list(RULES))
def test_every_rule_keeps_the_contract(name, check):
    check(get_rule(name), contract.sample())


@kernel
def careless(learner, this):
    learner.scalars[0] += 1.0
    for k in range(len(this.x)):
        this.weights[k] = this.confidence[k] * (k * learner.scalars[0] + len(this.x) + abs(this.x[k]))
    return mix(this)


@dataclass(frozen=True, kw_only=True)
class Careless(KernelRule):
    """Counts its forecasts, and cares about the columns' order, their number and the unit."""

    name = "careless"
    forecast = careless
    update = learn_nothing

    def layout(self):
        return Layout(scalars=1)


@pytest.mark.parametrize(
    "check",
    [
        contract.forecasting_changes_no_state,
        contract.permuting_permutes,
        contract.joining_changes_nothing_earlier,
        contract.unit_changes_no_weight,
        contract.stepping_equals_replaying,
    ],
)
def test_a_wrong_rule_fails_the_contract(check):
    with pytest.raises(AssertionError):
        check(Careless(), contract.sample())
