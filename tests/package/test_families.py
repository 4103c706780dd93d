"""Families and processes as a user would write them."""

import numpy as np
import pytest

from sdelab import OU, SDE, fit, simulate

pytestmark = pytest.mark.filterwarnings("error")
T = 5.0 * np.arange(200)
Y = simulate(OU(1 / 30, 5, 0.5), T, 5, rng=0)


def with_a_power(time_scale, mean, sd):
    return OU(1 / time_scale, mean, sd * (2 / time_scale) ** 0.5)


def with_an_assertion(time_scale, mean, sd):
    assert time_scale > 0 and sd > 0
    return OU(1 / time_scale, mean, sd * np.sqrt(2 / time_scale))


@pytest.mark.parametrize("family", [with_a_power, with_an_assertion])
def test_values_that_make_no_model_are_passed_over(family):
    found, plain = fit(family, T, Y), fit(OU, T, Y)
    assert found.loglik == pytest.approx(plain.loglik)
    assert found.params["time_scale"] == pytest.approx(1 / plain.params["rate"], rel=1e-3)
    assert found.diagnose().kurtosis == pytest.approx(plain.diagnose().kurtosis, rel=1e-3)


def test_a_power_of_a_negative_trial_value_never_turns_a_coefficient_complex():
    def family(power):
        return lambda k, m, v: SDE(lambda x: k * (m - x), lambda x: v**power * x)

    by_variance, by_sd = (fit(family(power), T, Y, method="euler") for power in (0.5, 1))
    assert by_variance.params["v"] == pytest.approx(by_sd.params["v"] ** 2, rel=1e-3)
