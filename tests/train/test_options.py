"""Every way of training hands every option on."""

import inspect

import dask.array as da
import numpy as np
import pytest

import elm_native as elm
import elm_native.dask
from elm_native._train.options import read_options
from elm_native.layers import Dense
from elm_native.sklearn import ELMClassifier, ELMRegressor, ELMTransformer

X, Y = np.eye(20), np.arange(20) % 2
LAYERS = {"base": Dense(2), "added": Dense(2), "reference": None}
WAYS = {
    elm.fit: lambda **given: elm.fit(X, Y, **given),
    elm.Trainer: elm.Trainer,
    elm.dask.fit: lambda **given: elm.dask.fit(da.from_array(X), Y, **given),
    elm.selection.grow: lambda **given: elm.selection.grow(X, Y, step=1, **{"hidden": 3} | given),
    elm.selection.prune: lambda **given: elm.selection.prune(
        elm.fit(X, Y, hidden=3), X, Y, **given
    ),
    elm.significance.error_curve: lambda **given: elm.significance.error_curve(
        X, Y, widths=[2], **{"hidden": 3} | given
    ),
    elm.significance.incremental: lambda **given: elm.significance.incremental(
        X, Y, **LAYERS, **given
    ),
    **{
        each: lambda cls=each, **given: cls(**given).fit(X, Y)
        for each in (ELMClassifier, ELMRegressor, ELMTransformer)
    },
}


@pytest.mark.parametrize("way", WAYS, ids=lambda way: f"{way.__module__}.{way.__name__}")
def test_a_bad_value_of_each_option_is_refused_by_name(way):
    names = inspect.signature(read_options).parameters.keys() & inspect.signature(way).parameters
    assert len(names) >= 5
    for name in names:
        with pytest.raises((ValueError, TypeError), match=name):
            WAYS[way](**{name: "nonsense"})


def test_class_weights_of_dates_and_of_absent_classes():
    dates = np.array(["2020-01-01", "2021-01-01"], "M8[D]")[Y]
    options = {"hidden": 5, "alpha": 1.0, "random_state": 0, "task": "classification"}
    expected = elm.fit(X, Y, class_weight={0: 3, 1: 1, 9: None}, **options).coef
    np.testing.assert_array_equal(
        elm.fit(X, dates, class_weight={dates[0]: 3}, **options).coef, expected
    )
