"""The cost of an error curve: MNIST, 20 widths."""

from functools import partial

import pytest

import elm_native as elm


@pytest.mark.parametrize("alpha", [1.0, "auto"])
def test_a_curve_against_its_widest_fit(mnist, race, record, alpha):
    X, y, *validation = mnist
    options = {"hidden": 2000, "alpha": alpha, "random_state": 0}
    widths = range(100, 2001, 100)
    (curve_time, fit_time), (curve, model) = race(
        partial(
            elm.significance.error_curve, X, y, widths=widths, validation=validation, **options
        ),
        partial(elm.fit, X, y, **options),
        rounds=3,
    )
    assert curve.errors[-1] == pytest.approx(1 - model.score(*validation), abs=3e-4)
    record(
        f"a curve of 20 widths / its widest fit, alpha={alpha!r}",
        f"{curve_time / fit_time:5.2f}x the time",
    )
